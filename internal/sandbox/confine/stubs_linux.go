package confine

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/model/spec"
)

// A stub is the file that was created for a spec.Guard, with a shared lock on it. Removing the file would free
// its name in every sandbox, so only the last run that uses it does that.
type stub struct {
	spec.Guard
	dir  *os.Root
	file *flock.Lock
}

// makeStubs makes each missing Guard. If one cannot be made, it marks the view Unguarded.
func makeStubs(v *spec.View) (stubs []stub) {
	for _, g := range v.Guards {
		if !g.Dir && g.Stub == "" {
			continue
		}
		s := stub{Guard: g}
		if err := s.make(spec.Nearest(g.Path, v.Write)); err != nil {
			v.Unguarded = true
		}
		stubs = append(stubs, s)
	}
	return stubs
}

func (s *stub) make(write string) error {
	root, err := openRoot(write)
	if err != nil {
		return err
	}
	defer root.Close()
	name := s.Path[len(write)+1:]
	if s.Dir {
		return root.MkdirAll(name, 0o755)
	}
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	s.dir, err = root.OpenRoot(filepath.Dir(name))
	if err != nil {
		return err
	}
	// Another run may be removing it just now.
	for range 50 {
		err = s.hold()
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, unix.EWOULDBLOCK) {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return err
}

// hold creates the file if it is missing, and takes a shared lock on it.
func (s *stub) hold() error {
	name := filepath.Base(s.Path)
	if _, err := s.dir.Lstat(name); err != nil {
		// Git must never see it half written.
		draft := name + ".belay-" + rand.Text()
		err = s.dir.WriteFile(draft, []byte(s.Stub), 0o644)
		if err == nil {
			err = s.dir.Link(draft, name)
		}
		_ = s.dir.Remove(draft)
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	_ = s.file.Close()
	s.file = nil
	file, err := s.dir.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	s.file = &flock.Lock{File: file}
	return s.lock(unix.LOCK_SH)
}

// lock fails unless the file that it locked is still the one at the path.
func (s *stub) lock(how int) error {
	if err := unix.Flock(int(s.file.Fd()), how|unix.LOCK_NB); err != nil {
		return err
	}
	held, _ := s.file.Stat()
	if named, _ := s.dir.Lstat(filepath.Base(s.Path)); !os.SameFile(held, named) {
		return fs.ErrNotExist
	}
	return nil
}

// release removes the file, if no other run holds it and its text is unchanged.
func (s *stub) release() {
	if s.file != nil && s.lock(unix.LOCK_EX) == nil {
		text, _ := io.ReadAll(io.LimitReader(s.file, int64(len(s.Stub))+1))
		if string(text) == s.Stub {
			_ = s.dir.Remove(filepath.Base(s.Path))
		}
	}
	_ = s.file.Close()
	if s.dir != nil {
		_ = s.dir.Close()
	}
}

// openRoot opens a directory that has no link in its path.
func openRoot(dir string) (*os.Root, error) {
	fd, err := openExact(dir, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return os.OpenRoot(fmt.Sprintf("/proc/self/fd/%d", fd))
}

// furnishHome writes the view's HomeFiles, replacing whatever the agent left under those names.
func furnishHome(home string, files map[string]string) error {
	root, err := os.OpenRoot(home)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, text := range files {
		if root.MkdirAll(filepath.Dir(name), 0o700) != nil || root.RemoveAll(name) != nil {
			continue // the agent has put something in the way
		}
		if err := root.WriteFile(name, []byte(text), 0o600); err != nil {
			return err
		}
	}
	return nil
}
