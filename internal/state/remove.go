package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Remove deletes the agent's folder. The rename makes it vanish at once.
func (a Agent) Remove() error {
	trash, err := os.MkdirTemp(filepath.Dir(string(a)), ".removed-")
	if err != nil {
		trash = string(a) // a full disk must not stop what makes room
	} else if err := os.Rename(string(a), filepath.Join(trash, "agent")); err != nil {
		return errors.Join(err, os.Remove(trash))
	}
	return RemoveAll(trash)
}

// RemoveAll is os.RemoveAll for a tree in which an agent may have made folders read-only.
func RemoveAll(tree string) error {
	if os.RemoveAll(tree) == nil {
		return nil
	}
	_ = filepath.WalkDir(tree, func(path string, e fs.DirEntry, _ error) error {
		if e != nil && e.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(tree)
}
