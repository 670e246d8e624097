package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
)

const etc = "/etc"

// rootOnly lists what under dir only its owner or group may read. An agent that
// root started is that owner, whatever its uid inside, so these must be hidden.
func rootOnly(dir string) (found []string) {
	if os.Geteuid() != 0 {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err != nil || e.Type()&fs.ModeSymlink != 0 {
			return nil //nolint:nilerr // what has vanished needs no hiding
		}
		if info, err := e.Info(); err == nil && (info.Mode()&0o004 == 0 || e.IsDir() && info.Mode()&0o001 == 0) {
			found = append(found, path)
			if e.IsDir() {
				return filepath.SkipDir
			}
		}
		return nil
	})
	return found
}
