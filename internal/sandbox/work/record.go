package work

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/statedir"
)

// A record is what belay knows of an agent's work. It outlasts the agent's runs.
type record struct {
	Work run.Work `json:"work"`
	// Tip and Heads are those of the parcel from which Work was made.
	Tip   string   `json:"tip,omitempty"`
	Heads []string `json:"heads,omitempty"`
	// Kept is an earlier commit of belay's that another branch has taken in, and KeptOn the heads that it was made on.
	Kept   string   `json:"kept,omitempty"`
	KeptOn []string `json:"kept_on,omitempty"`
	Aside  aside    `json:"aside,omitzero"`
	// Start is the commit that the clone began at, if that has other agents' work, and Parts are what it was made of.
	Start string   `json:"start,omitempty"`
	Parts []string `json:"parts,omitempty"`
	// Branches are those that belay has set for the agent, in the repository and in its submodules.
	Branches []*ownBranch `json:"branches,omitempty"`

	path string
}

// An ownBranch is belay's to move for as long as it holds Commit or Next. Next is written before the branch moves.
type ownBranch struct {
	GitDir string `json:"git_dir"`
	Name   string `json:"name"`
	Base   string `json:"base"`
	Commit string `json:"commit,omitempty"`
	Next   string `json:"next,omitempty"`
}

func (b *ownBranch) holds(commit string) bool {
	return commit != "" && (commit == b.Commit || commit == b.Next)
}

func loadRecord(path string) (*record, error) {
	r := &record{path: path}
	if err := atomicfile.ReadJSON(path, r); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return r, err
	}
	return r, nil
}

func (r *record) save() error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return atomicfile.WriteDurably(r.path, data)
}

// lockRecord waits until no other process is changing an agent's record, and reads it. The caller closes the lock.
func lockRecord(ctx context.Context, dir statedir.Agent) (*record, *flock.Lock, error) {
	lock, err := flock.Wait(ctx, dir.Work()+".lock")
	if err != nil {
		return nil, nil, err
	}
	r, err := loadRecord(dir.Work())
	if err != nil {
		return nil, nil, errors.Join(err, lock.Close())
	}
	return r, lock, nil
}

// Latest returns the work that last came back from an agent's clone, in any run or after one. It is zero if none has.
func Latest(dir statedir.Agent) (run.Work, error) {
	r, err := loadRecord(dir.Work())
	return r.Work, err
}

// Needed is Latest for an agent that another builds on, and also returns the commits to start that from. An agent that
// has changed nothing hands on those that it started from, since no branch keeps their merge from git gc.
func Needed(dir statedir.Agent) (run.Work, []string, error) {
	r, err := loadRecord(dir.Work())
	switch r.Work.Commit {
	case "":
		return r.Work, nil, err
	case r.Start:
		return r.Work, r.Parts, err
	}
	return r.Work, []string{r.Work.Commit}, err
}
