package toolchain

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// userSiteFile is the name of the file that leads Python from the agent's user site to the operator's.
const userSiteFile = "belay-operator.pth"

// addProjectPython adds the interpreter of each virtual environment that a project keeps under a usual name.
func (f *Finder) addProjectPython(n *Needs, project string) {
	isPython := func(info os.FileInfo) bool {
		return isExecutable(info) && (strings.HasPrefix(info.Name(), "python") || strings.HasPrefix(info.Name(), "pypy"))
	}
	for _, name := range []string{".venv", "venv", "env"} {
		python := filepath.Join(project, name, "bin/python")
		if _, err := os.Lstat(python); err == nil {
			f.newTrace(n, python).file(python, isPython)
		}
	}
}

// basePython adds the installation that a virtual environment with a copy of python was made from.
func (t *trace) basePython(venv string) {
	if !t.marks(venv, "pyvenv.cfg") {
		return
	}
	for line := range strings.Lines(readStart(venv + "/pyvenv.cfg")) {
		key, value, _ := strings.Cut(line, "=")
		if value = strings.TrimSpace(value); strings.TrimSpace(key) == "home" && filepath.IsAbs(value) {
			t.program(value + "/python3")
		}
	}
}

// addUserSites lets Python find what pip install --user installed. The agent keeps a user site of its own.
func (f *Finder) addUserSites(n *Needs, path []string) {
	if !slices.Contains(path, f.home+"/.local/bin") {
		return
	}
	for _, version := range list(f.home + "/.local/lib") {
		site := filepath.Join(".local/lib", version, "site-packages")
		if !strings.HasPrefix(version, "python") {
			continue
		}
		if real, _, _ := f.resolve(filepath.Join(f.home, site)); real != "" && n.shows(real) {
			n.HomeFiles[filepath.Join(site, userSiteFile)] = fmt.Sprintf("import site; site.addsitedir(%+q)\n", real)
		}
	}
}
