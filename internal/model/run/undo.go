package run

import (
	"fmt"
	"time"
)

// Undoing is written before an undo changes a file, so that another process can finish it after a kill.
type Undoing struct {
	// Request is a random ID that makes the undo safe to repeat.
	Request string `json:"request"`
	// Turn is the turn to go back to the start of. It is 0 if the undo takes back the undo before it.
	Turn int `json:"turn,omitempty"`
	// From and To are the states of a clone before and after.
	From CloneState `json:"from,omitzero"`
	To   CloneState `json:"to,omitzero"`
}

// A CloneState is the work in a clone at one moment.
type CloneState struct {
	// Commit has all its files, committed or not, and Tree is that commit's tree.
	Commit string `json:"commit"`
	Tree   string `json:"tree,omitempty"`
	// Head is the agent's own last commit, and Branch is the branch that it had checked out, if any.
	Head   string `json:"head"`
	Branch string `json:"branch,omitempty"`
}

func (Undoing) kind() string { return "undoing" }

func (e Undoing) apply(f *Facts, _ time.Time) error {
	f.Undoing = &e
	return nil
}

// Undone says what an undo did, as `belay undo --json` shows it.
type Undone struct {
	Name    string `json:"name"`
	Request string `json:"request"`
	// Turn is the turn that the files are back to the start of. It is 0 if an undo was taken back.
	Turn int `json:"turn"`
	// Files are the first of those that the undo changed, and Total counts them all.
	Files []UndoneFile `json:"files"`
	Total int          `json:"total"`
	// Kept are the first of the files that did not go back, and TotalKept counts them all.
	Kept      []KeptFile `json:"kept"`
	TotalKept int        `json:"total_kept"`
	// Hosts are those that the agent has reached since. What it did there cannot be undone.
	Hosts []string `json:"hosts"`
	// Branch is the branch that has followed a clone's files, and Commit is where it is now.
	Branch string `json:"branch,omitempty"`
	Commit string `json:"commit,omitempty"`
	// Notes say what else is not undone. They are safe to print.
	Notes []string `json:"notes,omitempty"`
	// Error says why the undo stopped part of the way.
	Error string `json:"error,omitempty"`
}

// An UndoneFile is a file that an undo changed.
type UndoneFile struct {
	Path string `json:"path"`
	// How is "restored" or "removed".
	How string `json:"how"`
}

// A KeptFile is a file that an undo could not take back, or must not.
type KeptFile struct {
	Path string `json:"path"`
	Why  string `json:"why"`
}

// maxUndoneFiles bounds each list of an Undone.
const maxUndoneFiles = 200

// AddFile counts a file that the undo changed.
func (e *Undone) AddFile(path string, removed bool) {
	file := UndoneFile{Path: path, How: "restored"}
	if removed {
		file.How = "removed"
	}
	e.Total++
	if len(e.Files) < maxUndoneFiles {
		e.Files = append(e.Files, file)
	}
}

// Keep counts a file that did not go back.
func (e *Undone) Keep(path, why string) {
	e.TotalKept++
	if len(e.Kept) < maxUndoneFiles {
		e.Kept = append(e.Kept, KeptFile{Path: path, Why: why})
	}
}

// Goal says where the undo leads, as in "before turn 2".
func (e Undone) Goal() string {
	if e.Turn == 0 {
		return "before the last undo"
	}
	return fmt.Sprint("before turn ", e.Turn)
}

// String puts the event in words.
func (e Undone) String() string {
	if e.Error != "" {
		return fmt.Sprintf("cannot take the files back to %s: %s", e.Goal(), e.Error)
	}
	return fmt.Sprintf("back to %s (files changed: %d, kept: %d)", e.Goal(), e.Total, e.TotalKept)
}

func (Undone) kind() string { return "undone" }

func (Undone) apply(f *Facts, _ time.Time) error {
	f.Undoing = nil
	return nil
}

// Reached says that the agent has had a connection to a host. It is recorded once for each host in a turn.
type Reached struct {
	// Target is a host and a port.
	Target string `json:"target"`
	// Turn is the latest turn that had begun.
	Turn int `json:"turn,omitempty"`
}

func (Reached) kind() string { return "reached" }

func (Reached) apply(*Facts, time.Time) error { return nil }
