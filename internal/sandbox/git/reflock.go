package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/hint"
)

// Git locks FILE by making FILE.lock, which a kill leaves behind. Each lock of belay's is a hard link to a marker in
// the git directory, and is held only under an flock of that directory. So whoever has the flock knows that a lock
// with a marker is stale, and never removes one of git's.

const (
	markerPrefix = "belay-lock-"
	// followPrefix marks the lock of an index whose work tree follows a landing. That lock is not stale until the work
	// tree has followed, whatever became of its process.
	followPrefix = "belay-follow-"
	// lockPatience is how long a running git may keep a lock.
	lockPatience = 3 * time.Second
	lockPoll     = 10 * time.Millisecond
)

// A locker makes lock files in a git directory.
type locker struct {
	dir  string
	root *os.Root
}

// ClearStaleLocks removes the lock files that a killed [Repo.UpdateRef] has left.
func (r *Repo) ClearStaleLocks(ctx context.Context) error {
	return r.withLocks(ctx, func(locker) error { return nil })
}

func (r *Repo) withLocks(ctx context.Context, act func(locker) error) error {
	root, err := os.OpenRoot(r.Common)
	if err != nil {
		return err
	}
	defer root.Close()
	dir, err := root.Open(".")
	if err != nil {
		return err
	}
	defer dir.Close()
	take := func() error { return unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB) }
	if err := retry(ctx, time.Minute, unix.EWOULDBLOCK, take); err != nil {
		return fmt.Errorf("cannot lock %s: %w", r.Common, err)
	}
	// A child that is being started shares the descriptor, so closing it may not be enough.
	defer func() { _ = unix.Flock(int(dir.Fd()), unix.LOCK_UN) }()
	l := locker{dir: r.Common, root: root}
	l.releaseAll(markerPrefix)
	return act(l)
}

// releaseAll releases each lock whose marker has a prefix.
func (l locker) releaseAll(prefix string) {
	paths, _ := listDir(l.dir, maxWalk)
	for _, path := range paths {
		marker := filepath.Base(path)
		if escaped, ok := strings.CutPrefix(marker, prefix); ok {
			name, _ := url.PathUnescape(escaped)
			(&lockFile{locker: l, name: name, marker: marker}).release()
		}
	}
}

// retry calls try again while it returns busy, for at most patience.
func retry(ctx context.Context, patience time.Duration, busy error, try func() error) error {
	for end := time.Now().Add(patience); ; time.Sleep(lockPoll) {
		if err := try(); !errors.Is(err, busy) || time.Now().After(end) {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// A lockFile is git's lock on the file name.
type lockFile struct {
	locker
	name, marker string
	// unlinked means that the lock is held but is no link to the marker, since the file system has no hard links.
	unlinked bool
}

// lock locks a file. The lock holds text, which commit makes the file's content.
func (l locker) lock(ctx context.Context, name, text string) (*lockFile, error) {
	return l.lockAs(ctx, markerPrefix, name, text)
}

// lockAs is lock with the prefix of the marker. It takes over the lock that an unfinished landing has left.
func (l locker) lockAs(ctx context.Context, prefix, name, text string) (*lockFile, error) {
	f := &lockFile{locker: l, name: name, marker: prefix + url.PathEscape(name)}
	if prefix == followPrefix && f.linked() {
		return f, nil
	}
	if err := l.writeNew(f.marker, text); err != nil {
		f.release()
		return nil, err
	}
	path := filepath.Join(l.dir, name+".lock")
	err := retry(ctx, lockPatience, fs.ErrExist, func() error {
		return confined(l.dir, path, func(root *os.Root, lock string) error {
			if err := root.MkdirAll(filepath.Dir(lock), 0o777); err != nil {
				return err
			}
			err := root.Link(f.marker, lock)
			if errors.Is(err, unix.EPERM) || errors.Is(err, errors.ErrUnsupported) {
				err = writeExclusive(root, lock, text)
				f.unlinked = err == nil
			}
			return err
		})
	})
	if errors.Is(err, fs.ErrExist) {
		err = hint.With(fmt.Errorf("git holds the lock %s", path), "if no git is running there, remove that file")
	}
	if err != nil {
		f.release()
		return nil, err
	}
	return f, nil
}

// writeNew replaces whatever has a name with a new file.
func (l locker) writeNew(name, text string) error {
	_ = l.root.Remove(name)
	return writeExclusive(l.root, name, text)
}

func writeExclusive(root *os.Root, name, text string) error {
	f, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Sync(), f.Close())
}

func (f *lockFile) commit() error {
	if err := f.root.Rename(f.name+".lock", f.name); err != nil {
		return err
	}
	f.unlinked = false
	dir, err := f.root.Open(filepath.Dir(f.name))
	if err == nil {
		_ = dir.Sync() // the ref has moved either way
		_ = dir.Close()
	}
	return nil
}

// linked reports whether the lock is a link to the marker.
func (f *lockFile) linked() bool {
	marker, markerErr := f.root.Lstat(f.marker)
	lock, lockErr := f.root.Lstat(f.name + ".lock")
	return markerErr == nil && lockErr == nil && os.SameFile(marker, lock)
}

// release removes the lock if it is still this one, and then the marker.
func (f *lockFile) release() {
	if f.unlinked || f.linked() {
		_ = f.root.Remove(f.name + ".lock")
	}
	_ = f.root.Remove(f.marker)
}
