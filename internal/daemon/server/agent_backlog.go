package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/agent/backlog"
	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/landing"
	"github.com/belay/belay/internal/daemon/local"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

const (
	// maxManagersItems is how many items of one manager the queue holds.
	maxManagersItems = 100
	// maxManagersPatch is how many bytes of a diff a manager gets.
	maxManagersPatch = 256 << 10
)

func (a agentCaller) addBacklogHandlers(h rpc.Handlers) {
	api.DelegateItem.Handle(h, a.addItem)
	api.QueueList.Handle(h, a.listItems)
	api.QueueNext.Handle(h, a.awaitItems)
	api.ResultOf.Handle(h, a.result)
	api.DiffOf.Handle(h, a.diff)
	api.Undo.Handle(h, a.undo)
	api.LandFor.Handle(h, a.land)
	api.Discard.Handle(h, a.discard)
}

func (a agentCaller) ownsItem(name string) bool {
	it, isItem := a.server.items.Find(name)
	return isItem && it.Manager == a.run.Name()
}

// authorizeItem is authorize, and also admits an item of the agent's that has had no run.
func (a agentCaller) authorizeItem(tool string, target *api.Target) error {
	if a.runs.Current(target.Name) == nil && a.ownsItem(target.Name) {
		return a.checkGranted(tool)
	}
	return a.authorize(tool, target)
}

// ownItems is the queue as the agent sees it. Of other items it learns nothing, not even their number.
func (a agentCaller) ownItems() api.QueueListing {
	all := a.server.items.List()
	own := api.QueueListing{
		QueueSummary: api.QueueSummary{Limit: all.Limit, Paused: all.Paused, ResumesAt: all.ResumesAt},
		Items:        slices.DeleteFunc(all.Items, func(it api.QueueItem) bool { return it.Manager != a.run.Name() }),
	}
	for _, it := range own.Items {
		own.SpentUSD += *cmp.Or(it.CostUSD, new(0.0))
		switch {
		case it.Detail == api.ItemHeld:
			own.Held++
			own.Queued++
		case it.State == api.ItemQueued:
			own.Queued++
		case it.State == api.ItemRunning:
			own.Running++
		case it.Outcome == run.Done:
			own.Done++
		case it.Detail == api.ItemTakenOut:
			own.TakenOut++
		default:
			own.Failed++
		}
	}
	return own
}

func (a agentCaller) checkOwnItems(names []string) error {
	for _, name := range names {
		if !a.ownsItem(name) {
			return fmt.Errorf("you have no item named %.60q", name)
		}
	}
	return nil
}

func (a agentCaller) addItem(ctx context.Context, p api.DelegateItemParams) (added api.QueueAdded, err error) {
	if err := cmp.Or(a.checkGranted("queue_add"), a.checkOwnItems(p.Needs)); err != nil {
		return added, err
	}
	if _, err := overBudget(a.runner, a.run.Name()); err != nil {
		return added, fmt.Errorf("cannot add to the queue: %w", err)
	}
	recipe, secrets, err := a.runner.DelegatedItem(ctx, a.run, a.policy, p.Order)
	if err == nil {
		err = local.CheckUnattended(recipe)
	}
	if err != nil {
		return added, err
	}
	var batch api.QueueBatch
	batch.Request = a.run.Name() + ":" + p.Request
	title := backlog.Title(spec.Request{Prompt: p.Order.Prompt, Command: p.Order.Command})
	if err := batch.Append(api.QueueOrder{Title: title, Needs: p.Needs}, recipe, secrets); err != nil {
		return added, err
	}
	defer a.runs.Claim("items of " + a.run.Name())() // which is no agent's name
	// The queue would let a new item take the place of one that has never run.
	if _, isItem := a.server.items.Find(recipe.Name); isItem && !a.ownsItem(recipe.Name) {
		return added, hint.With(api.ErrInUse.Errorf("the name %s is taken", recipe.Name), "choose another")
	}
	if len(a.ownItems().Items) >= maxManagersItems {
		return added, hint.With(fmt.Errorf("you have %d items, which is the limit", maxManagersItems),
			"discard those that have landed")
	}
	all, err := a.server.items.add(ctx, batch.QueueAddParams)
	if err != nil {
		return added, err
	}
	return all[0], nil
}

// listItems also serves queue_wait, whose answer is a list.
func (a agentCaller) listItems(context.Context, rpc.None) (api.QueueListing, error) {
	if err := a.checkGranted("queue_list"); err != nil && a.checkGranted("queue_wait") != nil {
		return api.QueueListing{}, err
	}
	return a.ownItems(), nil
}

// awaitItems answers only once the items are settled.
func (a agentCaller) awaitItems(ctx context.Context, p api.QueueNextParams) (api.QueueChange, error) {
	if err := cmp.Or(a.checkGranted("queue_wait"), a.checkOwnItems(p.Names)); err != nil {
		return api.QueueChange{}, err
	}
	if len(p.Names) == 0 {
		for _, it := range a.ownItems().Items {
			p.Names = append(p.Names, it.Name)
		}
	}
	for settled := len(p.Names) == 0; !settled; {
		now, err := a.server.items.Next(ctx, p)
		if err != nil {
			return api.QueueChange{}, err
		}
		settled, p.Revision = now.Settled, now.Revision
	}
	return api.QueueChange{Settled: true}, nil
}

func (a agentCaller) result(ctx context.Context, q api.TurnQuery) (run.TurnResult, error) {
	if err := a.authorizeRun("result", &q.Target, q.Turn); err != nil {
		return run.TurnResult{}, err
	}
	dir := a.dir.Agent(q.Name).Run(q.Generation)
	if q.Turn > 0 {
		dir = runlog.RunOfTurn(dir, q.Turn)
	}
	files := local.New(a.dir, a.server.executable)
	defer files.Close()
	return files.ResultIn(ctx, dir, q)
}

func (a agentCaller) diff(ctx context.Context, q api.DiffRequest) (run.Diff, error) {
	if err := a.authorizeRun("diff", &q.Target, q.Turn); err != nil {
		return run.Diff{}, err
	}
	r, err := a.runs.Find(q.Target)
	if err != nil {
		return run.Diff{}, err
	}
	q.Redacted, q.TextOnly = true, true
	if q.MaxBytes <= 0 || q.MaxBytes > maxManagersPatch {
		q.MaxBytes = maxManagersPatch
	}
	files := local.New(a.dir, a.server.executable)
	defer files.Close()
	return files.DiffOf(ctx, r.State().Status(), q)
}

// authorizeRun is authorize for a tool that needs a run, and may name one of its turns.
func (a agentCaller) authorizeRun(tool string, target *api.Target, turn int) error {
	if err := a.authorizeItem(tool, target); err != nil {
		return err
	}
	if target.Generation == 0 {
		return fmt.Errorf("%s has not started", target.Name)
	}
	if turn < 0 {
		return errors.New("turns count from 1")
	}
	return nil
}

// authorizeClone also refuses an agent that works in the operator's own files.
func (a agentCaller) authorizeClone(tool string, target *api.Target, turn int) (spec.Resolved, run.Status, error) {
	if err := a.authorizeRun(tool, target, turn); err != nil {
		return spec.Resolved{}, run.Status{}, err
	}
	r, err := a.runs.Find(*target)
	if err != nil {
		return spec.Resolved{}, run.Status{}, err
	}
	if r.Recipe.Clone == nil {
		return spec.Resolved{}, run.Status{}, fmt.Errorf("cannot %s the work of %s: it has no clone", tool, target.Name)
	}
	return r.Recipe, r.State().Status(), nil
}

func (a agentCaller) undo(ctx context.Context, p api.UndoParams) (run.Undone, error) {
	if _, _, err := a.authorizeClone("undo", &p.Target, p.Turn); err != nil {
		return run.Undone{}, err
	}
	p.Request = a.run.Name() + ":" + p.Request
	return a.runner.Undo(ctx, p)
}

// discard is only for the agents that the manager has started. The operator's own it may merely stop.
func (a agentCaller) discard(ctx context.Context, p api.DiscardParams) (api.Discarded, error) {
	if err := a.authorizeItem("discard", &p.Target); err != nil {
		return api.Discarded{}, err
	}
	if r := a.runs.Current(p.Name); r != nil && r.Recipe.Origin.Manager != a.run.Name() {
		return api.Discarded{}, fmt.Errorf("cannot discard %s: you did not start it", p.Name)
	}
	return a.server.discard(ctx, p)
}

// land goes through the same gate as the operator's landing, with none of the options that loosen it.
func (a agentCaller) land(ctx context.Context, p api.LandRequest) (run.Landing, error) {
	recipe, st, err := a.authorizeClone("land", &api.Target{Name: p.Name}, 0)
	switch {
	case err != nil:
		return run.Landing{}, err
	case p.Check != "" || p.Accept || p.Onto != "":
		return run.Landing{}, errors.New("only the operator can land with check, accept or onto")
	case p.HandBack:
		err = a.checkGranted("send")
	}
	if err := cmp.Or(err, landing.CheckOptions(p.LandOptions), resolve.CheckLandsFor(recipe, a.run.Recipe)); err != nil {
		return run.Landing{}, err
	}
	s := a.server
	return s.landings.Await(ctx, st, p.LandOptions, func() run.Landing {
		release, done, ok := s.life.TryBegin()
		if !ok {
			return landing.Failure(run.Landing{Name: st.Name}, api.ErrShuttingDown.Errorf("belay is shutting down"))
		}
		defer done()
		defer release()
		lander := s.lander()
		lander.Dir, lander.Manager = statedir.Dir(fspath.Real(string(s.dir))), a.run.Name()
		result := lander.LandAgent(s.life.Context(), st, p.LandOptions, a.send)
		if r := a.runs.Current(st.Name); r != nil {
			r.ReloadLanded()
		}
		return result
	})
}
