package statedir

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
)

// Remove deletes the agent's folder. The rename makes it vanish at once.
func (a Agent) Remove() error {
	trash, err := os.MkdirTemp(filepath.Dir(string(a)), ".removed-")
	if err != nil {
		trash = string(a) // a full disk must not prevent a removal
	} else if err := os.Rename(string(a), filepath.Join(trash, "agent")); err != nil {
		return errors.Join(err, os.Remove(trash))
	}
	return RemoveAll(trash)
}

// RemoveAll is os.RemoveAll for a tree in which an agent may have made folders read-only, at any depth.
// No process may be changing the tree.
func RemoveAll(tree string) error {
	failure := os.RemoveAll(tree)
	if info, err := os.Lstat(tree); failure == nil || err != nil || !info.IsDir() {
		return failure
	}
	// Each folder is moved up to the top before it is emptied, so that no path grows too long to use.
	if err := os.Chmod(tree, 0o700); err != nil {
		return err
	}
	for todo := []string{tree}; len(todo) > 0; todo = todo[1:] {
		lifted, err := liftFolders(todo[0], tree)
		if err == nil && todo[0] != tree {
			err = os.RemoveAll(todo[0])
		}
		if err != nil {
			return err
		}
		todo = append(todo, lifted...)
	}
	return os.RemoveAll(tree)
}

// liftFolders makes each folder in dir writable and moves it into top, and returns their new paths.
func liftFolders(dir, top string) (lifted []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if !e.IsDir() {
			continue
		}
		from, to := filepath.Join(dir, e.Name()), filepath.Join(top, rand.Text())
		if err := errors.Join(os.Chmod(from, 0o700), os.Rename(from, to)); err != nil {
			return nil, err
		}
		lifted = append(lifted, to)
	}
	return lifted, nil
}
