package keeper

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/keeper/delivery"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

// maxActions is how many declared actions may wait for one agent.
const maxActions = 16

// control does a declared action. Prompts take their turn among the sends, and
// keys and signals go at once, since they are how a busy agent is interrupted.
func (k *keeper) control(ctx context.Context, p api.ControlParams) (run.Controlled, error) {
	action, err := k.declared(p)
	if err != nil {
		return run.Controlled{}, err
	}
	e := run.Controlled{Action: p.Action, Outcome: run.NotTyped}
	if k.actions.Add(1) > maxActions {
		e.Reason = fmt.Sprintf("%d actions are already waiting for the agent", maxActions)
	} else if err := k.act(ctx, action, p, &e); err != nil {
		e.Reason = err.Error()
	}
	k.actions.Add(-1)
	k.journal.Note(e)
	return e, nil
}

func (k *keeper) declared(p api.ControlParams) (spec.Action, error) {
	action, declared := k.recipe.Actions[p.Action]
	switch names := slices.Sorted(maps.Keys(k.recipe.Actions)); {
	case len(names) == 0:
		return action, hint.With(fmt.Errorf("%s declares no actions", k.recipe.Name), "declare them under [actions] in its recipe")
	case !declared:
		return action, hint.With(fmt.Errorf("%s does not declare the action %.40q", k.recipe.Name, p.Action), "it declares %s", strings.Join(names, ", "))
	case action.TakesInput() && p.Input == "":
		return action, fmt.Errorf("the action %s needs an input", p.Action)
	case !action.TakesInput() && p.Input != "":
		return action, fmt.Errorf("the action %s takes no input", p.Action)
	}
	return action, nil
}

func (k *keeper) act(ctx context.Context, action spec.Action, p api.ControlParams, e *run.Controlled) (err error) {
	limited, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	select {
	case <-k.running:
	case <-limited.Done():
		return errors.New("the agent is not running yet")
	}
	switch {
	case action.Prompt != "":
		text := strings.ReplaceAll(k.expand(action.Prompt), spec.InputMark, p.Input)
		deadline, _ := limited.Deadline()
		result := k.deliver(ctx, delivery.Request{ID: rand.Text(), Text: text, Timeout: time.Until(deadline)})
		e.Outcome, e.ID, e.Reason = result.Verdict, result.ID, result.Reason
		return nil
	case action.Signal != "":
		k.box.Signal(spec.Signals[action.Signal])
	default:
		_, err = k.keys(ctx, api.KeysParams{Keys: action.Keys})
	}
	if err == nil {
		e.Outcome = run.Sent
	}
	return err
}
