package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/hint"
	"github.com/belay/belay/internal/lifecycle"
	"github.com/belay/belay/supervisor"
)

// inferredTurnEnd is how long an idle that rests on silence must last to end a turn.
const inferredTurnEnd = 2 * time.Second

// turn ends a run when the agent has finished with its prompt.
type turn struct {
	client *supervisor.Client
	// attended means that a person is there to answer a dialog.
	attended bool
	// endless means that there is no prompt, so that only a dialog ends the turn.
	endless bool

	// over means that the turn, not the agent, ended the run, with this screen and result.
	over   bool
	screen adapters.Screen
	result error
}

// follow returns when the run has ended, or has been stopped because the turn is over.
func (t *turn) follow(ctx context.Context, target supervisor.Target) {
	st, err := t.await(ctx, target)
	if err != nil {
		return
	}
	switch {
	case st.State == lifecycle.Blocked:
		t.result = dialogError(st)
	case !st.Prompt.Verdict.OK():
		failed := sendError(st.Name, *st.Prompt)
		failed.code, failed.quoted = exitRefused, nil
		t.result = failed
	case st.Detail != "":
		t.result = failure{code: exitFailure, error: fmt.Errorf("the turn failed (%s)", st.Detail)}
	}
	t.screen, _ = t.client.Read(ctx, target)
	st, err = t.client.Stop(ctx, target, lifecycle.DefaultGrace)
	t.over = err == nil && st.EndReason == lifecycle.Stopped
}

func dialogError(st supervisor.Status) failure {
	return failure{code: exitBlocked, error: hint.With(fmt.Errorf("%s is blocked at a dialog (%s)", st.Name, st.Detail),
		"give the harness its own flag for running tools unasked; the sandbox still holds")}
}

// await returns the status at which the turn is over, or an error if the run ends first.
func (t *turn) await(ctx context.Context, target supervisor.Target) (supervisor.Status, error) {
	var dialog []lifecycle.State
	if !t.attended {
		dialog = []lifecycle.State{lifecycle.Blocked}
	}
	if t.endless {
		return t.client.Wait(ctx, supervisor.Condition{Target: target, Until: dialog})
	}
	st, err := t.client.Wait(ctx, supervisor.Condition{Target: target, Until: dialog, Prompted: true, Any: true})
	if err != nil || st.Prompt == nil || !st.Prompt.Verdict.OK() {
		return st, err
	}
	for {
		st, err = t.client.Wait(ctx, supervisor.Condition{Target: target, Until: append(dialog, lifecycle.Idle)})
		if err != nil || !st.Inferred {
			return st, err
		}
		quiet, cancel := context.WithTimeout(ctx, inferredTurnEnd)
		_, err = t.client.Wait(quiet, supervisor.Condition{Target: target, Until: append(dialog, lifecycle.Working)})
		cancel()
		if errors.Is(err, context.DeadlineExceeded) {
			return st, nil
		}
	}
}
