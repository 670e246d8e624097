package clone

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
)

// maxLauncher bounds a file in which the project's path is replaced.
const maxLauncher = 1 << 20

// Dependencies names the folders of installed packages in a directory. Git ignores those, so a clone lacks them.
func Dependencies(dir string) (names []string) {
	for _, marker := range []string{"node_modules", ".venv/pyvenv.cfg", "venv/pyvenv.cfg"} {
		if name, _, _ := strings.Cut(marker, "/"); fspath.Exists(filepath.Join(dir, marker)) {
			names = append(names, name)
		}
	}
	return names
}

// MissingDependencies is Dependencies for those of a clone's directory that no copy or setup command provides.
func MissingDependencies(c spec.Clone) []string {
	if c.Setup != "" {
		return nil
	}
	return slices.DeleteFunc(Dependencies(c.Origin()), func(name string) bool {
		return spec.Under(filepath.Join(c.Sub, name), c.Copy)
	})
}

// isLauncher reports whether installers write the project's full path into such a file. They do so in the scripts of a
// virtual environment and of pnpm, and in the files of an editable install.
func isLauncher(path string) bool {
	name := filepath.Base(path)
	switch filepath.Base(filepath.Dir(path)) {
	case "bin", ".bin":
		return true
	case "site-packages":
		return filepath.Ext(name) == ".pth" || filepath.Ext(name) == ".egg-link" || strings.Contains(name, "editable")
	}
	return name == "pyvenv.cfg"
}

// relocate makes the copy of a launcher name the clone. It would otherwise fail there, or run the user's own code.
func relocate(c spec.Clone, root *os.Root, path string) error {
	file, err := root.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxLauncher))
	if err != nil || len(text) == maxLauncher || bytes.IndexByte(text, 0) >= 0 || !bytes.Contains(text, []byte(c.Repo)) {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	project, err := regexp.Compile(`(^|[\s"'=:!])` + regexp.QuoteMeta(c.Repo) + `($|[\r\n"'/:])`)
	if err != nil {
		return err
	}
	text = project.ReplaceAll(text, []byte("${1}"+strings.ReplaceAll(c.Path, "$", "$$")+"${2}"))
	if err := root.Remove(path); err != nil { // it may be read-only
		return err
	}
	return root.WriteFile(path, text, info.Mode().Perm())
}
