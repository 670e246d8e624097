package render

import (
	"strings"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
)

// checkLines is how much of a failed check's output is shown.
const checkLines = 20

func checkedText(c run.TurnCheck) string {
	lines := []string{scrub.Line(c.Command, 400) + ": " + c.Verdict()}
	if note := EditedNote(c); note != "" {
		lines = append(lines, note)
	}
	if len(c.Wrote) > 0 {
		lines = append(lines, scrub.Line("the check wrote: "+strings.Join(c.Wrote, ", "), 2000))
	}
	if !c.Passed {
		for _, line := range scrub.LastLines(c.Output, checkLines) {
			lines = append(lines, "| "+line)
		}
	}
	return strings.Join(lines, "\n")
}

// EditedNote warns that the agent changed files that its check names, or is empty.
func EditedNote(c run.TurnCheck) string {
	if len(c.Edited) == 0 {
		return ""
	}
	return scrub.Line("the agent changed files that the check names: "+strings.Join(c.Edited, ", "), 2000)
}

// SayChecked tells of a check that passed. One that did not is the command's error.
func SayChecked(st run.Status) {
	if st.Check == nil {
		return
	}
	if st.Check.Passed {
		Say("%s: its check passed: %s", st.Name, scrub.Line(st.Check.Command, 200))
	}
	if note := EditedNote(*st.Check); note != "" {
		Say("%s: %s", st.Name, note)
	}
}
