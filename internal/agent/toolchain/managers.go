package toolchain

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
)

const miseConfig = ".config/mise/config.toml"

// OwnsHomeFile reports whether a file in the private home is one that Needs.HomeFiles may hold.
func OwnsHomeFile(name string) bool { return name == miseConfig || filepath.Base(name) == userSiteFile }

// managerRoot returns the version manager's folder that holds a path, or "".
func (f *Finder) managerRoot(path string) string {
	for _, m := range spec.VersionManagers {
		if root := rootAbove(path, m); root != "" {
			return root
		}
	}
	return ""
}

func rootAbove(path string, m spec.VersionManager) string {
	if before, _, ok := strings.Cut(path+"/", "/"+m.Folder+"/"); ok {
		return before + "/" + m.Folder
	}
	return ""
}

// addManagers adds the folder of each version manager that PATH leads into, or whose own program is on PATH.
func (f *Finder) addManagers(n *Needs, path []string) {
	for _, m := range spec.VersionManagers {
		root := f.findManager(m, path)
		if root == "" || f.share(n, root) == "" {
			continue
		}
		if m.Variable != "" {
			n.Env[m.Variable] = root
		}
		if m.Program == "asdf" || m.Program == "mise" {
			f.addToolVersions(n)
		}
		if m.Program == "mise" {
			f.addMiseConfig(n)
		}
	}
}

// findManager returns the folder of a manager that is in use, or "".
func (f *Finder) findManager(m spec.VersionManager, path []string) string {
	named := os.Getenv(m.Variable)
	if !filepath.IsAbs(named) {
		named = ""
	}
	for _, dir := range path {
		if named != "" && fspath.Within(dir, filepath.Clean(named)) {
			return named
		}
		if root := rootAbove(dir, m); root != "" && named == "" {
			return root
		}
	}
	for _, dir := range path {
		if m.Program == "" || !f.marks(dir, m.Program) && (m.Program != "rustup" || !f.marks(dir, "cargo")) {
			continue
		}
		if named != "" {
			return named
		}
		if home, ok := strings.CutSuffix(dir, "/.cargo/bin"); ok && m.Program == "rustup" {
			return filepath.Join(home, m.Folder)
		}
		if rest, ok := strings.CutPrefix(m.Folder, ".local/share/"); ok && filepath.IsAbs(os.Getenv("XDG_DATA_HOME")) {
			return filepath.Join(os.Getenv("XDG_DATA_HOME"), rest)
		}
		return filepath.Join(f.home, m.Folder)
	}
	return ""
}

// addToolVersions adds the file in which asdf and mise look up the default version of each tool.
func (f *Finder) addToolVersions(n *Needs) {
	path := filepath.Join(f.home, ".tool-versions")
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && f.share(n, path) != "" {
		n.InHome = append(n.InHome, path)
	}
}

// addMiseConfig copies the default versions from mise's config. The rest of that file may set secret variables.
func (f *Finder) addMiseConfig(n *Needs) {
	// mise looks in each folder above the project, and at level landlock it would stop at a file that it may not read.
	n.Env["MISE_CEILING_PATHS"] = f.realHome
	path := filepath.Join(f.home, miseConfig)
	if config := os.Getenv("XDG_CONFIG_HOME"); filepath.IsAbs(config) {
		path = filepath.Join(config, "mise/config.toml")
	}
	real, _, _ := f.resolve(path)
	var config struct {
		// Tools only passes through.
		Tools map[string]any `toml:"tools"`
	}
	if toml.Unmarshal([]byte(readStart(real)), &config) != nil || len(config.Tools) == 0 {
		return
	}
	if text, err := toml.Marshal(config); err == nil {
		n.HomeFiles[miseConfig] = string(text)
	}
}

// addGems lets Ruby find the gems whose programs are on PATH, which it would look for under HOME.
func (f *Finder) addGems(n *Needs, path []string) {
	var folders []string
	for _, dir := range path {
		folder := filepath.Dir(dir)
		if !isSystem(folder) && !slices.Contains(folders, folder) && f.marks(folder, "specifications") {
			folders = append(folders, folder)
		}
	}
	if len(folders) > 0 {
		n.Env["GEM_PATH"] = strings.Join(folders, ":") + ":" // the empty entry keeps Ruby's own
	}
}
