package statedir

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/flock"
)

// A CI job has a state directory of its own inside the user's, so that jobs on one runner share no agent, name,
// supervisor or hub. It still uses the user's settings, keys, logins and trust ledger.
const (
	jobsFolder = "jobs.d"
	// jobKept is how long a job's directory is kept after its last use.
	jobKept = 24 * time.Hour
)

// ofThisJob returns the directory of the job that BELAY_JOB names, or d if it names none.
// A CI system's own variables do not count, since a job may be there to manage the user's agents.
func (d Dir) ofThisJob() Dir {
	identity := os.Getenv("BELAY_JOB")
	if identity == "" {
		return d
	}
	return d.OfJob(fmt.Sprintf("%.6x", sha256.Sum256([]byte(identity))))
}

// Job returns the name of the CI job whose directory this is, or "".
func (d Dir) Job() string {
	if filepath.Base(filepath.Dir(string(d))) != jobsFolder {
		return ""
	}
	return filepath.Base(string(d))
}

// Shared returns the user's own state directory, which is d unless d is a job's.
func (d Dir) Shared() Dir {
	if d.Job() == "" {
		return d
	}
	return Dir(filepath.Dir(filepath.Dir(string(d))))
}

// OfJob is the opposite of Job.
func (d Dir) OfJob(name string) Dir {
	if name == "" {
		return d.Shared()
	}
	return Dir(d.Shared().join(jobsFolder, name))
}

// InUse reports whether a supervisor or a keeper of the directory may be running.
func (d Dir) InUse() bool {
	if mayBeHeld(d.Lock()) {
		return true
	}
	agents, err := d.Agents()
	return err != nil || slices.ContainsFunc(agents, func(a Agent) bool {
		latest, err := a.Latest()
		return err != nil || latest != "" && mayBeHeld(latest.Lock())
	})
}

func mayBeHeld(path string) bool {
	lock, err := flock.Try(path)
	if err == nil {
		_ = lock.Close()
	}
	return err != nil && !errors.Is(err, fs.ErrNotExist)
}

// makeJob makes a job's directory. A new one encrypts as the user's does, and replaces those of old jobs.
func (d Dir) makeJob() error {
	if err := d.Shared().make(); err != nil {
		return err
	}
	if _, err := os.Lstat(d.join(mark)); err == nil {
		return d.make()
	}
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return err
	}
	// This is a copy, because changing the key converts the records of only one directory.
	keyring, err := os.ReadFile(string(d.Shared().Keyring()))
	if err == nil {
		err = atomicfile.Write(string(d.Keyring()), keyring)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	d.removeOldJobs()
	return d.make()
}

// removeOldJobs goes by the time of each directory, which changes when its supervisor starts or exits.
func (d Dir) removeOldJobs() {
	entries, _ := os.ReadDir(d.Shared().join(jobsFolder))
	for _, e := range entries {
		job := d.OfJob(e.Name())
		info, err := e.Info()
		if err == nil && time.Since(info.ModTime()) > jobKept && !job.InUse() {
			_ = RemoveAll(string(job)) // a later job tries again
		}
	}
}
