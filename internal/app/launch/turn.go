package launch

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/supervisor"
)

// inferredTurnEnd is how long an agent must stay idle to end a turn, if silence is the only evidence.
const inferredTurnEnd = 2 * time.Second

// Turn ends a run when the agent has finished with its prompt.
type Turn struct {
	Client *supervisor.Client
	// Attended means that a person is there to answer a dialog.
	Attended bool
	// Endless means that there is no prompt, so that only a dialog or a bad key ends the turn.
	Endless bool

	// Over means that the turn ended the run, not the agent. Last and Screen are from that moment.
	Over   bool
	Last   supervisor.Status
	Screen adapters.Screen
}

// Follow returns when the run has ended, or has been stopped because the turn is over.
func (t *Turn) Follow(ctx context.Context, target supervisor.Target) {
	last, err := t.await(ctx, target)
	if err != nil {
		return
	}
	t.Last = last
	t.Screen, _ = t.Client.Read(ctx, target)
	st, err := t.Client.Stop(ctx, target, lifecycle.DefaultGrace)
	t.Over = err == nil && st.EndReason == lifecycle.Stopped
}

// await returns the status at which the turn is over or can get no further, or an error if the run ends first.
func (t *Turn) await(ctx context.Context, target supervisor.Target) (supervisor.Status, error) {
	// Every wait also ends at a state that more waiting cannot fix.
	until := func(states ...lifecycle.State) supervisor.Condition {
		if !t.Attended {
			states = append(states, lifecycle.Blocked)
		}
		return supervisor.Condition{Target: target, Until: states, BadKey: true, Any: true}
	}
	if t.Endless {
		return t.Client.Wait(ctx, until())
	}
	prompted := until()
	prompted.Prompted = true
	st, err := t.Client.Wait(ctx, prompted)
	if err != nil || st.Prompt == nil || !st.Prompt.Verdict.OK() {
		return st, err
	}
	for {
		st, err = t.Client.Wait(ctx, until(lifecycle.Idle))
		if err != nil || !st.Inferred {
			return st, err
		}
		quiet, cancel := context.WithTimeout(ctx, inferredTurnEnd)
		_, err = t.Client.Wait(quiet, until(lifecycle.Working))
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			return st, nil
		}
	}
}
