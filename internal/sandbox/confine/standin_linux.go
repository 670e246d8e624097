package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
)

// makeStandIns makes, in dir, what is mounted on each hidden folder and on each of the view's
// StandIns. A stand-in file has the size and time of its original, and no content. It returns them by path.
func (h *hidden) makeStandIns(dir string) (standIns map[string]string, err error) {
	standIns = map[string]string{}
	for _, path := range h.apply().Hide {
		info, statErr := os.Lstat(path)
		if statErr != nil || !slices.Contains(h.paths, path) || !info.IsDir() && !slices.Contains(h.view.StandIns, path) {
			continue
		}
		standIn := filepath.Join(dir, fmt.Sprint(len(standIns)))
		standIns[path] = standIn
		err = errors.Join(err, imitate(path, standIn))
		for _, tracked := range h.view.StandIns {
			rest, inside := strings.CutPrefix(tracked, path+"/")
			if inside && fspath.Real(filepath.Dir(tracked)) == filepath.Dir(tracked) {
				err = errors.Join(err, imitate(tracked, filepath.Join(standIn, rest)))
			}
		}
	}
	return standIns, err
}

// imitate makes a file that git cannot tell from the original without reading it, and that cannot be read.
func imitate(original, standIn string) error {
	info, err := os.Lstat(original)
	if err != nil {
		return nil //nolint:nilerr // git finds it deleted, as it is
	}
	if info.IsDir() {
		return os.MkdirAll(standIn, 0o755)
	}
	if err := os.MkdirAll(filepath.Dir(standIn), 0o755); err != nil {
		return err
	}
	if target, err := os.Readlink(original); err == nil {
		return os.Symlink(target, standIn)
	}
	return errors.Join(
		os.WriteFile(standIn, nil, 0o600), os.Truncate(standIn, info.Size()),
		os.Chtimes(standIn, info.ModTime(), info.ModTime()), os.Chmod(standIn, info.Mode()&0o100))
}
