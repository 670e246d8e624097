package resolve

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/trust"
)

// managerOf returns the version manager's folder that holds path, and the variable that names that folder.
func managerOf(ledger trust.Ledger, path string) (root, variable string) {
	for folder, variable := range spec.VersionManagers {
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
