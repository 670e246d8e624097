// Package filewatch reports edits to files, however an editor saves them.
package filewatch

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/belay/belay/internal/base/wait"
)

const (
	// An edit is reported once the file has been unchanged for quietTime, or after maxDelay if it keeps changing.
	quietTime = 100 * time.Millisecond
	maxDelay  = 2 * time.Second
	// retry is how often a file that cannot be watched is reported as edited.
	retry = 2 * time.Second
)

// Files watches any number of files with one of the kernel's watchers, which
// are scarce. The zero value is ready for use.
type Files struct {
	mu        sync.Mutex
	watcher   *fsnotify.Watcher
	followers map[chan struct{}][]string
}

// Follow calls edited at once, and then after each edit to one of the absolute
// paths or to what it links to, until ctx is done. A path need not exist.
func (f *Files) Follow(ctx context.Context, paths []string, edited func()) {
	events := make(chan struct{}, 1)
	defer func() { _ = f.subscribe(events, nil) }()
	for {
		// Resolve the paths each time, because a link may have changed or a directory may be new.
		names := slices.Clone(paths)
		for _, path := range paths {
			if target, err := filepath.EvalSymlinks(path); err == nil {
				names = append(names, target)
			}
		}
		var again <-chan time.Time
		if f.subscribe(events, names) != nil {
			again = time.After(retry)
		}
		edited()
		select {
		case <-ctx.Done():
			return
		case <-again:
		case <-events:
			awaitQuiet(events)
		}
	}
}

func awaitQuiet(events <-chan struct{}) {
	for deadline := time.Now().Add(maxDelay); time.Now().Before(deadline); {
		select {
		case <-events:
		case <-time.After(quietTime):
			return
		}
	}
}

// subscribe replaces a follower's paths. It watches their directories, since a save often replaces the file.
func (f *Files) subscribe(events chan struct{}, paths []string) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.watcher == nil {
		f.watcher, err = fsnotify.NewWatcher()
		if err != nil {
			return err
		}
		f.followers = map[chan struct{}][]string{}
		go f.dispatch(f.watcher)
	}
	old := f.followers[events]
	delete(f.followers, events)
	for _, path := range paths {
		// Use the directory's real name, so that its events have the same name for every follower.
		dir, missing := filepath.EvalSymlinks(filepath.Dir(path))
		err = errors.Join(err, missing)
		if missing == nil {
			f.followers[events] = append(f.followers[events], filepath.Join(dir, filepath.Base(path)), dir)
			err = errors.Join(err, f.watcher.Add(dir))
		}
	}
	for _, path := range old {
		if len(f.following(path)) == 0 {
			_ = f.watcher.Remove(path) // of which only the directories are watched
		}
	}
	return err
}

// following returns the followers of a path, or all followers if the path is empty.
func (f *Files) following(path string) (found []chan struct{}) {
	for events, paths := range f.followers {
		if path == "" || slices.Contains(paths, path) {
			found = append(found, events)
		}
	}
	return found
}

func (f *Files) dispatch(w *fsnotify.Watcher) {
	for open := true; open; {
		var e fsnotify.Event
		select {
		case e, open = <-w.Events:
		case _, open = <-w.Errors: // events were lost, so anything may have changed
		}
		f.mu.Lock()
		for _, events := range f.following(e.Name) {
			wait.Nudge(events)
		}
		f.mu.Unlock()
	}
}

// Close releases the watcher. Call it after every Follow has returned.
func (f *Files) Close() {
	if f.watcher != nil {
		_ = f.watcher.Close()
	}
}
