package resolve

import (
	"fmt"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
)

func (s Spec) turnCheck() spec.Check {
	return spec.Check{Command: s.Check, Attempts: s.Attempts, Timeout: policies.Duration{Duration: s.CheckTimeout}}
}

// checkAttempts refuses further attempts for an agent that takes no further prompt. Starting it again would not do:
// its input has been read, and its arguments have no place for the failure.
func (c *capture) checkAttempts() error {
	if c.Check.Attempts < 2 {
		return nil
	}
	h, err := harness.New(c.Harness)
	if err != nil {
		return err
	}
	const refusal = "cannot make more than one attempt: "
	if headless := h.OwnPrompt(c.Command).Headless; headless != "" {
		return hint.With(fmt.Errorf(refusal+"with %s, %s takes no second prompt", headless, c.Harness.Name),
			"leave out %s and its text, and give belay the text with --prompt", headless)
	}
	if c.Pipes {
		return hint.With(fmt.Errorf(refusal+"on pipes, %.60s takes no second prompt", c.Command[0]),
			"give belay the prompt with --prompt, so that the agent runs in a pane, or leave out --attempts")
	}
	return nil
}
