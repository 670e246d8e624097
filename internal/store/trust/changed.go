package trust

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// times holds a file's inode and its times, in Unix nanoseconds. born is zero if the file system does not keep
// it.
type times struct {
	inode                   uint64
	born, changed, modified int64
}

// holds reports whether a file's time lies in the span.
func (s span) holds(t int64) bool {
	latest := t
	if t%int64(time.Second) == 0 {
		latest += int64(2 * time.Second) // some file systems round down to one or two seconds
	}
	return latest > s.from && t <= s.to
}

// Changed reports whether an agent could have written a file or link, or moved it to where it is.
// The folder part of the path must be real. If the ledger cannot be read, the answer is yes.
func (l Ledger) Changed(path string) bool {
	spans, err := l.spans(path)
	if err != nil {
		return true
	}
	if len(spans) == 0 {
		return false
	}
	t, err := timesOf(path)
	if err != nil {
		return true
	}
	info, err := os.Lstat(path)
	// A link cannot be edited, so it is still the agent's work after the operator moves it or changes its owner.
	isLink := err == nil && info.Mode()&fs.ModeSymlink != 0
	if slices.ContainsFunc(spans, func(s span) bool { return s.holds(t.changed) || isLink && s.holds(t.born) }) {
		return true
	}
	return l.folderMoved(filepath.Dir(path), t.changed)
}

// folderMoved reports whether an agent could have renamed dir, or a folder above it, after a given time.
// A rename sets a folder's change time alone, while adding an entry to it sets its modification time too.
func (l Ledger) folderMoved(dir string, after int64) bool {
	return l.anyFolderChanged(dir, func(t times) bool { return t.changed != t.modified && t.changed >= after })
}

// anyFolderChanged reports whether dir, or a folder above it, has times that
// match, and last changed while an agent could write its parent.
func (l Ledger) anyFolderChanged(dir string, matches func(times) bool) bool {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		t, err := timesOf(dir)
		if err != nil {
			return true
		}
		if !matches(t) {
			continue
		}
		spans, err := l.spans(filepath.Dir(dir))
		if err != nil || slices.ContainsFunc(spans, func(s span) bool { return s.holds(t.changed) }) {
			return true
		}
	}
	return false
}

// Writable reports whether a live run can write a real path. If the ledger cannot be read, the answer is yes.
func (l Ledger) Writable(path string) bool {
	spans, err := l.spans(path)
	now := time.Now().UnixNano()
	return err != nil || slices.ContainsFunc(spans, func(s span) bool { return s.to >= now })
}

// AwaitClock returns once every later change to a file gets a time after t.
// The kernel stamps files from a clock that lags by up to one tick, of 1 to 10 ms.
func AwaitClock(t time.Time) {
	const longest = 50 * time.Millisecond // in case the clock was set back
	for began := time.Now(); fileClock() <= t.UnixNano() && time.Since(began) < longest; {
		time.Sleep(500 * time.Microsecond)
	}
}
