package run

import "time"

// Landed says where an agent's work went.
type Landed struct {
	Branch string `json:"branch"`
	// Commit is the new commit on that branch, and Work the agent's commit that it brought in.
	Commit string    `json:"commit"`
	Work   string    `json:"work"`
	At     time.Time `json:"at"`
}

// A LandingOutcome says how an attempt to land ended.
type LandingOutcome string

// The outcomes of a landing. The branch has moved with LandingDone, and with a LandingFailed that has a Commit.
const (
	LandingDone LandingOutcome = "landed"
	// LandingAlready means that the branch has the work, and LandingEmpty that the work changes nothing there.
	LandingAlready LandingOutcome = "already_landed"
	LandingEmpty   LandingOutcome = "no_change"

	LandingConflict    LandingOutcome = "conflict"
	LandingCheckFailed LandingOutcome = "check_failed"
	// LandingRefused means that a policy, the agent's state or the user's work tree stands in the way.
	LandingRefused LandingOutcome = "refused"
	// LandingFailed is any other error.
	LandingFailed LandingOutcome = "error"
)

// ExitConflict is the exit code of `belay land` for work that does not merge.
const ExitConflict = 119

// ExitCode is the exit code of `belay land` for an outcome.
func (o LandingOutcome) ExitCode() int {
	switch o {
	case LandingDone, LandingAlready, LandingEmpty:
		return 0
	case LandingConflict:
		return ExitConflict
	case LandingCheckFailed:
		return ExitCheck
	case LandingRefused:
		return ExitRefused
	}
	return ExitFailure
}

// A Landing is the result of one attempt to land an agent's work.
type Landing struct {
	Name    string         `json:"name"`
	Outcome LandingOutcome `json:"outcome"`
	// Error and Hint say why the work did not land, and what to do.
	Error string `json:"error,omitempty"`
	Hint  string `json:"hint,omitempty"`

	Branch string `json:"branch,omitempty"`
	// Head is the commit that the branch was at, and Work the agent's commit.
	Head string `json:"head,omitempty"`
	Work string `json:"work,omitempty"`
	// Tree is the merged tree. Commit is set only if the branch has the work.
	Tree   string `json:"tree,omitempty"`
	Commit string `json:"commit,omitempty"`
	// Files counts the files in which Tree differs from Head.
	Files     int      `json:"files,omitempty"`
	Conflicts []string `json:"conflicts,omitempty"`
	// Check is nil if none ran.
	Check *TurnCheck `json:"check"`
	// WorkTree is the checkout that followed the branch.
	WorkTree string `json:"work_tree,omitempty"`
	// HandedBack means that the agent was sent the conflict or the failed check.
	HandedBack bool `json:"handed_back,omitempty"`
	// Notes are what the operator should know, whatever the outcome.
	Notes []string `json:"notes,omitempty"`
}
