package check

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
)

// How much of the output goes back to the agent.
const (
	promptLines = 80
	promptWidth = 300
)

// Prompt hands a failed check back to the agent, for the attempt with this number. The text has no control characters.
func Prompt(c run.TurnCheck, attempt, attempts int) string {
	return fmt.Sprintf("The check of your work %s. This is attempt %d of %d.\n\n", c.Verdict(), attempt, attempts) +
		Details(c) +
		"Fix the cause, and do not weaken the check. It runs again when you finish, with a new home directory."
}

// Details are the paragraphs of a prompt that give a check's command and the end of its output.
func Details(c run.TurnCheck) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Command: %s\n\n", scrub.Text(c.Command))
	lines := strings.Split(strings.TrimSpace(scrub.Text(c.Output)), "\n")
	if lines[0] != "" {
		b.WriteString("The end of its output:\n\n")
		for _, line := range lines[max(0, len(lines)-promptLines):] {
			fmt.Fprintf(&b, "| %.*s\n", promptWidth, strings.ReplaceAll(line, "\t", "    "))
		}
		b.WriteString("\n")
	}
	return b.String()
}
