package prompt

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

// maxActions is how many declared actions may wait for one agent.
const maxActions = 16

// Actions does what an agent's recipe declares under [actions]. Set its fields before the first call.
type Actions struct {
	// Agent is the agent's name.
	Agent    string
	Declared map[string]spec.Action
	Queue    *Queue
	Record   func(run.Event)
	// AwaitRunning returns once the agent runs. The functions below it are called only after that.
	AwaitRunning func(context.Context) error
	// Expand fills in the values that the runtime owns.
	Expand func(string) string
	Signal func(syscall.Signal)
	Press  func(ctx context.Context, keys []string) error

	underWay atomic.Int32
}

// Do does a declared action, and records its outcome. Prompts take their turn among the sends.
// Keys and signals go at once, since they are how a busy agent is interrupted.
func (a *Actions) Do(ctx context.Context, p api.ControlParams) (run.Controlled, error) {
	action, err := a.find(p)
	if err != nil {
		return run.Controlled{}, err
	}
	e := run.Controlled{Action: p.Action, Outcome: run.NotTyped}
	underWay := a.underWay.Add(1)
	if underWay > maxActions {
		err = fmt.Errorf("%d actions are already waiting for the agent", maxActions)
	} else {
		err = a.perform(ctx, action, p, &e)
	}
	a.underWay.Add(-1)
	if err != nil {
		e.Reason = err.Error()
	}
	a.Record(e)
	return e, nil
}

func (a *Actions) find(p api.ControlParams) (spec.Action, error) {
	action, declared := a.Declared[p.Action]
	switch {
	case len(a.Declared) == 0:
		err := fmt.Errorf("%s declares no actions", a.Agent)
		return action, hint.With(err, "declare them under [actions] in its recipe")
	case !declared:
		err := fmt.Errorf("%s does not declare the action %.40q", a.Agent, p.Action)
		return action, hint.With(err, "it declares %s", strings.Join(slices.Sorted(maps.Keys(a.Declared)), ", "))
	case action.TakesInput() && p.Input == "":
		return action, fmt.Errorf("the action %s needs an input", p.Action)
	case !action.TakesInput() && p.Input != "":
		return action, fmt.Errorf("the action %s takes no input", p.Action)
	}
	return action, nil
}

func (a *Actions) perform(ctx context.Context, action spec.Action, p api.ControlParams, e *run.Controlled) error {
	limited, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	if err := a.AwaitRunning(limited); err != nil {
		return err
	}
	switch {
	case action.Prompt != "":
		text := strings.ReplaceAll(a.Expand(action.Prompt), spec.InputMark, p.Input)
		deadline, _ := limited.Deadline()
		result := a.Queue.SendForCall(ctx, Request{ID: rand.Text(), Text: text, Timeout: time.Until(deadline)})
		e.Outcome, e.ID, e.Reason = result.Verdict, result.ID, result.Reason
		return nil
	case action.Signal != "":
		a.Signal(spec.Signals[action.Signal])
	default:
		if err := a.Press(ctx, action.Keys); err != nil {
			return err
		}
	}
	e.Outcome = run.Sent
	return nil
}
