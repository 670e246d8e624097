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

// ciSystems lists, for each CI system, the variables that together identify a job. The first must be set.
var ciSystems = [][]string{
	// The jobs of a matrix have the same GITHUB_JOB. RUNNER_TRACKING_ID differs, but does not reach a container.
	{"GITHUB_RUN_ID", "GITHUB_RUN_ATTEMPT", "GITHUB_JOB", "RUNNER_NAME", "RUNNER_TRACKING_ID"},
	{"CI_JOB_ID"},              // GitLab
	{"BUILDKITE_JOB_ID"},       // Buildkite
	{"BUILD_TAG", "WORKSPACE"}, // Jenkins
}

// jobIdentity returns a text that identifies the CI job that this process is part of, or "".
func jobIdentity() string {
	if name, set := os.LookupEnv("BELAY_JOB"); set {
		return name
	}
	for _, variables := range ciSystems {
		if os.Getenv(variables[0]) == "" {
			continue
		}
		var identity string
		for _, name := range variables {
			identity += name + "=" + os.Getenv(name) + "\n"
		}
		return identity
	}
	return ""
}

// ofThisJob returns the directory of the current CI job, or d outside a job.
func (d Dir) ofThisJob() Dir {
	identity := jobIdentity()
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
