package turn

import (
	"context"

	"github.com/belay/belay/internal/model/run"
)

// A Step acts around each turn, and records its own events. Any function may be nil.
// No two calls overlap, and the steps are always called in their order.
type Step struct {
	// Before is called before the agent can act on a prompt. If that prompt does not go in, or a first prompt takes
	// over the turn of a command, it is called again with the same number.
	Before func(ctx context.Context, turn int)
	// Late is called in place of Before for a turn that the agent was seen to have begun.
	Late func(ctx context.Context, turn int)
	// After is called once the turn's end and answer are on record, even if the agent is dead by then.
	// ctx ends when the run is told to stop, or the agent starts another turn. A step that must finish ignores that.
	After func(ctx context.Context, turn *Ended)
}

// Ended is a turn as the steps after it see it.
type Ended struct {
	Number  int
	Outcome run.Outcome
	// Attempt is 1, unless the prompt was the FollowUp of the turn before.
	Attempt int
	// Briefing means that the prompt was only belay's own briefing.
	Briefing bool
	// Last means that the run is ending, so that no prompt can follow.
	Last bool

	// FollowUp, if a step sets it, is the agent's next prompt. It goes ahead of any that are queued, and whoever
	// waits for this turn waits for that one too.
	FollowUp string
}
