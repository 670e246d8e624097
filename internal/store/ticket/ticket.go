// Package ticket tells a spare keeper, which was started before its run existed, what run to keep.
//
// A ticket is a file that its issuer holds locked. The keeper waits for the lock and then reads the file. So it never
// outlives an issuer that has died: it finds the file empty, and exits.
package ticket

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/store/statedir"
)

// paneIDLength is how much of a ticket's name is the ID of its pane.
// The name is longer, because the run's path must later fit in its place on the keeper's command line.
const paneIDLength = 10

// A Ticket is held by its issuer until Assign or Cancel.
type Ticket struct{ file *flock.Lock }

// Issue makes a ticket in a state directory that exists.
func Issue(dir statedir.Dir) (Ticket, error) {
	if err := os.MkdirAll(dir.Tickets(), 0o700); err != nil {
		return Ticket{}, err
	}
	name := strings.ToLower(rand.Text() + rand.Text())
	file, err := flock.Try(filepath.Join(dir.Tickets(), name))
	return Ticket{file}, err
}

// Path is what the keeper passes to Await.
func (t Ticket) Path() string { return t.file.Name() }

// PaneID is the ID for the pane in which the keeper waits.
func (t Ticket) PaneID() string { return filepath.Base(t.Path())[:paneIDLength] }

// Assign gives the keeper its run. After an error the keeper exits.
func (t Ticket) Assign(run statedir.Run) error {
	_, err := t.file.WriteString(string(run))
	return errors.Join(err, t.file.Close())
}

// Cancel makes the keeper exit.
func (t Ticket) Cancel() {
	_ = os.Remove(t.Path())
	_ = t.file.Close()
}

// Await blocks until the ticket at path is assigned, and returns its run.
// It returns "" if the ticket is cancelled, or its issuer dies.
func Await(path string) statedir.Run {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	for errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX), unix.EINTR) {
	}
	run, _ := os.ReadFile(path)
	if len(run) > 0 { // an empty one stays, so that Sweep finds its pane
		_ = os.Remove(path)
	}
	return statedir.Run(run)
}

// settled is the age at which a ticket that nobody holds is neither being issued nor about to be read.
const settled = time.Minute

// Sweep deletes the tickets that killed processes have left. It returns the pane IDs of those that had no run.
func Sweep(dir statedir.Dir) (paneIDs []string) {
	entries, _ := os.ReadDir(dir.Tickets()) // what is not listed is tried again next time
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || time.Since(info.ModTime()) < settled || len(entry.Name()) < paneIDLength {
			continue
		}
		file, err := flock.Try(filepath.Join(dir.Tickets(), entry.Name()))
		if err != nil {
			continue
		}
		left := Ticket{file}
		if info.Size() == 0 {
			paneIDs = append(paneIDs, left.PaneID())
		}
		left.Cancel()
	}
	return paneIDs
}
