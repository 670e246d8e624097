package run

import (
	"fmt"
	"time"
)

// Work is what an agent has made in its clone, as belay has brought it to the operator's repository.
type Work struct {
	// Branch is belay/NAME, or another name if that branch is not belay's to move. It is empty until the agent has
	// changed something.
	Branch string `json:"branch,omitempty"`
	// Base is the operator's commit that the clone was made from.
	Base string `json:"base,omitempty"`
	// Commit has all of the work, and Tree is its tree. They are empty if nothing has come back yet.
	Commit string `json:"commit,omitempty"`
	Tree   string `json:"tree,omitempty"`
	// Head is the agent's own last commit. If it is not Commit, belay has committed what the agent had not.
	Head string `json:"head,omitempty"`
	// HeadBranch is the branch that the agent was on in its clone, if any. The agent may have named it.
	HeadBranch string `json:"head_branch,omitempty"`
	// Changed counts the agent's whole change, over all its runs. It is nil if that is not known.
	Changed *ChangeCount `json:"changed,omitempty"`
	// LeftBehind is work that only the clone has, such as a stash. Notes are other things to tell the operator.
	// Both are safe to print.
	LeftBehind []string `json:"left_behind,omitempty"`
	Notes      []string `json:"notes,omitempty"`
	// Error says why the latest work has not come back. The other fields then describe earlier work.
	Error string `json:"error,omitempty"`
}

// Brought reports whether the commit has the agent's latest work. It may be called on nil.
func (w *Work) Brought() bool { return w != nil && w.Commit != "" && w.Error == "" }

// String is as in "belay/cart at 0123456789ab".
func (w Work) String() string {
	if w.Error != "" {
		return "not brought back: " + w.Error
	}
	if w.Branch == "" {
		return "no branch, since it has changed nothing"
	}
	return fmt.Sprintf("%s at %.12s", w.Branch, w.Commit)
}

// WorkBrought records the work at the end of a turn. With no Turn, it records the work at the end of the run.
type WorkBrought struct {
	Turn int `json:"turn,omitempty"`
	Work
}

// String puts the event in words.
func (e WorkBrought) String() string {
	if e.Error != "" {
		return "the work was " + e.Work.String()
	}
	return "the work is on " + e.Work.String()
}

func (WorkBrought) kind() string { return "work" }

func (e WorkBrought) apply(f *Facts, _ time.Time) error {
	f.Work = &e.Work
	return nil
}
