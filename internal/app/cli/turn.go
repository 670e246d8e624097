package cli

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/supervisor"
)

// inferredTurnEnd is how long an idle that rests on silence must last to end a turn.
const inferredTurnEnd = 2 * time.Second

// turn ends a run when the agent has finished with its prompt.
type turn struct {
	client *supervisor.Client
	// attended means that a person is there to answer a dialog.
	attended bool
	// endless means that there is no prompt, so that only a dialog or a bad key ends the turn.
	endless bool

	// over means that the turn, not the agent, ended the run, at this status and screen.
	over   bool
	last   supervisor.Status
	screen adapters.Screen
}

// follow returns when the run has ended, or has been stopped because the turn is over.
func (t *turn) follow(ctx context.Context, target supervisor.Target) {
	last, err := t.await(ctx, target)
	if err != nil {
		return
	}
	t.last = last
	t.screen, _ = t.client.Read(ctx, target)
	st, err := t.client.Stop(ctx, target, lifecycle.DefaultGrace)
	t.over = err == nil && st.EndReason == lifecycle.Stopped
}

// await returns the status at which the turn is over or can get no further, or an error if the run ends first.
func (t *turn) await(ctx context.Context, target supervisor.Target) (supervisor.Status, error) {
	// Every wait also ends at what no waiting will mend.
	until := func(states ...lifecycle.State) supervisor.Condition {
		if !t.attended {
			states = append(states, lifecycle.Blocked)
		}
		return supervisor.Condition{Target: target, Until: states, BadKey: true, Any: true}
	}
	if t.endless {
		return t.client.Wait(ctx, until())
	}
	prompted := until()
	prompted.Prompted = true
	st, err := t.client.Wait(ctx, prompted)
	if err != nil || st.Prompt == nil || !st.Prompt.Verdict.OK() {
		return st, err
	}
	for {
		st, err = t.client.Wait(ctx, until(lifecycle.Idle))
		if err != nil || !st.Inferred {
			return st, err
		}
		quiet, cancel := context.WithTimeout(ctx, inferredTurnEnd)
		_, err = t.client.Wait(quiet, until(lifecycle.Working))
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			return st, nil
		}
	}
}
