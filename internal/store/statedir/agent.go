package statedir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// Agent is an agent's folder.
type Agent string

// Name is the agent's name.
func (a Agent) Name() string { return filepath.Base(string(a)) }

// State is the directory that the agent belongs to.
func (a Agent) State() Dir { return Dir(filepath.Dir(filepath.Dir(string(a)))) }

// Home is the agent's private home.
func (a Agent) Home() string { return filepath.Join(string(a), "home") }

// Layers holds what the agent has written over the operator's caches.
func (a Agent) Layers() string { return filepath.Join(string(a), "layers") }

// Identity is the agent's participant home on the embedded hub.
func (a Agent) Identity() string { return filepath.Join(string(a), "identity") }

// Secrets holds the values of the agent's variables.
func (a Agent) Secrets() string { return filepath.Join(string(a), "secrets.json") }

// Cursor holds how far the agent's inbox is known to be free of stops.
func (a Agent) Cursor() string { return filepath.Join(string(a), "inbox.json") }

// Run returns the folder of one generation.
func (a Agent) Run(generation int) Run {
	return Run(filepath.Join(string(a), "runs", strconv.Itoa(generation)))
}

// Runs lists the agent's runs, oldest first.
func (a Agent) Runs() ([]Run, error) {
	entries, err := os.ReadDir(filepath.Join(string(a), "runs"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var all []Run
	for _, e := range entries {
		if n, err := strconv.Atoi(e.Name()); err == nil && n > 0 {
			all = append(all, a.Run(n))
		}
	}
	slices.SortFunc(all, func(a, b Run) int { return a.Generation() - b.Generation() })
	return all, err
}

// Latest returns the agent's last run, or "" if it has none.
func (a Agent) Latest() (Run, error) {
	runs, err := a.Runs()
	if len(runs) == 0 {
		return "", err
	}
	return runs[len(runs)-1], err
}

// HubFromIdentity is the embedded hub's URL in an Identity. It is relative, so
// that a state directory can be moved.
const HubFromIdentity = "unix:../../../hub.sock"
