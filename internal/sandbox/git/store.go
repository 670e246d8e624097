package git

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/model/spec"
)

// A Store is a folder that no agent can write. It records where agents could write, and what repositories held when
// none could. The zero value records nothing.
type Store string

// make does not make the folders above the Store, since a state directory that was deleted must stay so.
func (s Store) make() error {
	if err := os.Mkdir(string(s), 0o700); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// file names one of the Store's files about a path.
func (s Store) file(path, kind string) string {
	return filepath.Join(string(s), fmt.Sprintf("%.12x.%s", sha256.Sum256([]byte(path)), kind))
}

// Admit records that an agent is about to get a view's write paths. Call end once its processes are gone. If
// end is never called, every change in those repositories until the next Admit counts as the agent's work.
func (s Store) Admit(v spec.View) (end func(), err error) {
	s.update(v)
	marks, err := s.mark(v.Write)
	if err != nil {
		closeAll(marks)
		return nil, fmt.Errorf("cannot record the agent's write paths: %w", err)
	}
	return func() {
		// The Store may have been deleted meanwhile. Mark the paths again, so that the agent's work is not taken for
		// the operator's work.
		again, err := s.mark(v.Write)
		closeAll(append(again, marks...))
		if err == nil {
			s.update(v)
		}
	}, nil
}

// mark adds a byte to the file of each write path, and returns those files with a shared lock on each.
func (s Store) mark(paths []string) (marks []*flock.Lock, err error) {
	if err := s.make(); err != nil {
		return nil, err
	}
	for _, path := range paths {
		f, err := os.OpenFile(s.file(path, "runs"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return marks, err
		}
		marks = append(marks, &flock.Lock{File: f})
		if err := unix.Flock(int(f.Fd()), unix.LOCK_SH); err != nil {
			return marks, err
		}
		if _, err := f.WriteString("."); err != nil {
			return marks, err
		}
	}
	return marks, nil
}

func closeAll(files []*flock.Lock) {
	for _, f := range files {
		_ = f.Close()
	}
}

// activity says whether agents could write a path.
type activity struct {
	// Marks grows whenever an agent that can write the path starts or ends.
	Marks int64
	// Live means that such an agent is running.
	Live bool
}

func (s Store) activity(path string) (a activity) {
	// Probes take turns, since one's lock would look like a live agent to another, in any process.
	if folder, err := os.Open(string(s)); err == nil {
		defer (&flock.Lock{File: folder}).Close()
		_ = unix.Flock(int(folder.Fd()), unix.LOCK_EX)
	}
	for ; s != "" && path != "/"; path = filepath.Dir(path) {
		f, err := os.Open(s.file(path, "runs"))
		if err != nil {
			a.Live = a.Live || !errors.Is(err, fs.ErrNotExist)
			continue
		}
		if info, err := f.Stat(); err == nil {
			a.Marks += info.Size()
		}
		a.Live = a.Live || unix.Flock(int(f.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil
		_ = (&flock.Lock{File: f}).Close()
	}
	return a
}

// everWritable reports whether any agent could have written a path.
func (s Store) everWritable(path string) bool { return s.activity(path) != activity{} }
