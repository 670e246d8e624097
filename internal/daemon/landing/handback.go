package landing

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/check"
)

// HandBackID starts the id of each prompt that hands work back.
const HandBackID = "hand-back-"

const maxConflicts = 30

// CanHandBack reports whether the agent can do something about a landing's outcome.
func CanHandBack(l run.Landing) bool {
	return l.Outcome == run.LandingConflict || l.Outcome == run.LandingCheckFailed
}

// Prompt tells an agent why its work did not land. Its clone must be able to read l.Head.
func Prompt(l run.Landing) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Your work could not land on the branch %s.\n\n", l.Branch)
	fmt.Fprintf(&b, "Your repository now has the head of that branch. Commit what you have, and then run:\n\n")
	fmt.Fprintf(&b, "git merge --no-edit %s\n\n", l.Head)
	if l.Outcome == run.LandingCheckFailed {
		fmt.Fprintf(&b, "On the result of that merge, the check %s.\n\n", scrub.Text(l.Check.Verdict()))
		b.WriteString(check.Details(*l.Check))
		b.WriteString("Fix the cause, and do not weaken the check. Keep what the branch has gained.")
		return b.String()
	}
	b.WriteString("That merge has conflicts in:\n\n")
	for _, path := range l.Conflicts[:min(len(l.Conflicts), maxConflicts)] {
		fmt.Fprintf(&b, "| %s\n", scrub.Line(path, 300))
	}
	b.WriteString("\nResolve every conflict so that both changes keep their purpose, and commit the merge.")
	return b.String()
}
