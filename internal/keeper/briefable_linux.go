package keeper

import (
	"fmt"

	"github.com/belay/belay/internal/base/hint"
)

// instructed reports whether the agent has skills or a role's instructions, which it must get before any work.
func (k *keeper) instructed() bool {
	return k.recipe.Seat.Instructions != "" || len(k.recipe.Skills) > 0
}

// checkBootPrompt refuses a command whose harness would call the model before the boot prompt could be typed.
func (k *keeper) checkBootPrompt() error {
	name, own := k.recipe.Harness.Name, k.harness.OwnPrompt(k.recipe.Command)
	what := "its prompt"
	if k.instructed() {
		what = "its skills and instructions"
	}
	switch {
	case !k.instructed() && k.recipe.Prompt == "":
		return nil
	case own.Headless != "":
		err := fmt.Errorf("cannot give the agent %s: with %s, %s takes nothing that is typed", what, own.Headless, name)
		return hint.With(err, "leave out %s and its text, and give belay the text with --prompt", own.Headless)
	case k.instructed() && own.Given:
		err := fmt.Errorf("cannot give the agent %s first: %s would start on the prompt in its arguments", what, name)
		return hint.With(err, "take that text out of the command, and give it to belay with --prompt")
	case k.instructed() && k.recipe.Pipes && !k.recipe.Harness.Generic:
		err := fmt.Errorf("cannot give the agent %s: on pipes, %s takes nothing that is typed", what, name)
		return hint.With(err, "give belay the text with --prompt or --stdin, so that it runs in a pane")
	}
	return nil
}
