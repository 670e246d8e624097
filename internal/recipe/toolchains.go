package recipe

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/trust"
)

// managers are the folders in which version managers keep toolchains and no
// credentials, each with the variable that finds it from another home.
var managers = map[string]string{
	".asdf": "ASDF_DATA_DIR", ".bun/bin": "", ".cargo/bin": "", ".deno/bin": "", ".goenv": "GOENV_ROOT",
	".linuxbrew": "", ".local/share/fnm": "", ".local/share/mise": "MISE_DATA_DIR", ".local/share/uv/python": "",
	".nodenv": "NODENV_ROOT", ".nvm/versions": "", ".pyenv": "PYENV_ROOT", ".rbenv": "RBENV_ROOT",
	".rustup": "RUSTUP_HOME", ".sdkman/candidates": "", ".volta": "VOLTA_HOME",
}

func isManagerVariable(name string) bool {
	return slices.Contains(slices.Collect(maps.Values(managers)), name)
}

// managerOf returns the manager's folder that holds path, and its variable.
func managerOf(ledger trust.Ledger, path string) (root, variable string) {
	for folder, variable := range managers {
		if before, _, ok := strings.Cut(path+"/", "/"+folder+"/"); ok {
			return before + "/" + folder, variable
		}
	}
	// A Go distribution, wherever it was unpacked.
	for dir := filepath.Dir(path); len(dir) > 1 && strings.Count(path[len(dir):], "/") <= 2; dir = filepath.Dir(dir) {
		mark, err := ledger.Resolve(filepath.Join(dir, "src", "runtime", "runtime.go"))
		if err == nil && exists(mark) && !ledger.Changed(mark) {
			return dir, ""
		}
	}
	return "", ""
}

// toolchains returns the version managers' folders that PATH leads into, and
// adds to env what those managers need. It follows no link that an agent could have made.
func toolchains(ledger trust.Ledger, env map[string]string) (paths []string) {
	for _, entry := range filepath.SplitList(env["PATH"]) {
		if !filepath.IsAbs(entry) {
			continue
		}
		entry = filepath.Clean(entry)
		if ledger.Check(entry) != nil {
			continue
		}
		dirs := []string{entry}
		if resolved, err := filepath.EvalSymlinks(entry); err == nil && resolved != entry {
			dirs = append(dirs, resolved)
		}
		if home, ok := strings.CutSuffix(entry, "/.cargo/bin"); ok {
			dirs = append(dirs, home+"/.rustup")
		}
		for _, dir := range dirs {
			root, variable := managerOf(ledger, dir)
			if _, err := os.Stat(root); err != nil || ledger.Check(root) != nil {
				continue
			}
			paths = append(paths, root, entry)
			if variable != "" && env[variable] == "" {
				env[variable] = root
			}
		}
	}
	return paths
}
