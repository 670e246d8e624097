package launch

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/supervisor"
)

// unnumberedQuiet is how long an agent must stay idle to end a turn with no number, if silence is the only evidence.
const unnumberedQuiet = 2 * time.Second

// A Waiter waits for a condition, as [supervisor.Client] does.
type Waiter interface {
	Wait(context.Context, supervisor.Condition) (supervisor.Status, error)
}

// A TurnWait is how every command and tool waits for an agent to finish a turn.
type TurnWait struct {
	Agents Waiter
	Target supervisor.Target
	// Attended means that a person is there to answer a dialog.
	Attended bool
}

// Await returns when the keeper has closed a turn and its further attempts, when the agent can get no further, or
// when the run has ended. Judge says which. Turn 0 is whatever the agent is working on.
func (w TurnWait) Await(ctx context.Context, turn int) (supervisor.Status, error) {
	if turn == 0 {
		st, err := w.awaitIdle(ctx)
		if err != nil || st.State != lifecycle.Idle || st.Turn.Latest() == 0 {
			return st, err
		}
		turn = st.Turn.Latest()
	}
	until := w.orStuck()
	until.Turn = turn
	return w.Agents.Wait(ctx, until)
}

// awaitIdle is all that can be done for the keeper of an earlier belay, which numbers no turns.
func (w TurnWait) awaitIdle(ctx context.Context) (supervisor.Status, error) {
	for {
		st, err := w.Agents.Wait(ctx, w.orStuck(lifecycle.Idle))
		if err != nil || !st.Inferred || st.Turn.Latest() > 0 {
			return st, err
		}
		quiet, cancel := context.WithTimeout(ctx, unnumberedQuiet-max(time.Since(st.Since), 0))
		later, err := w.Agents.Wait(quiet, w.orStuck(lifecycle.Working))
		cancel()
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			return st, nil
		}
		if err != nil || later.State != lifecycle.Working {
			return later, err
		}
	}
}

// orStuck is a condition that holds in these states, and in any that more waiting cannot fix.
func (w TurnWait) orStuck(states ...lifecycle.State) supervisor.Condition {
	states = append(states, lifecycle.Ended)
	if !w.Attended {
		states = append(states, lifecycle.Blocked)
	}
	return supervisor.Condition{Target: w.Target, Until: states, BadKey: true, Any: true}
}
