package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/lifetime"
	"github.com/belay/belay/internal/daemon/notify"
	"github.com/belay/belay/internal/daemon/queue"
	"github.com/belay/belay/internal/daemon/runner"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

// items joins the queue to the runs of this state directory, so that an item is an agent like any other.
type items struct {
	*queue.Queue
	life   *lifetime.Lifetime
	runs   *runs.Registry
	runner *runner.Runner
	// release ends the keep-alive for a queue that has work. The queue's lock guards it.
	release func()
}

// openQueue reads the queue, and makes the runner and the registry aware of it.
func openQueue(rn *runner.Runner) *items {
	i := &items{life: rn.Life, runs: rn.Runs, runner: rn}
	var err error
	i.Queue, err = queue.Open(queue.Config{
		Dir: rn.Dir.Queue(), Launcher: itemLauncher{rn}, Changed: i.changed, Landed: i.landed,
		NeverRan: func(st run.Status) { notify.NeverRan(rn.Dir, rn.Life, st) },
	})
	if err != nil {
		slog.Error("cannot open the queue", "err", err)
	}
	rn.Items, rn.Slots = i, i
	rn.Runs.ExplainMissing(i.explainNoRun)
	return i
}

// start serves the queue. The runs that an earlier supervisor left must have been adopted.
func (i *items) start() {
	for _, s := range i.runs.Summaries() {
		i.Adopt(s.Name, s.Generation)
	}
	i.life.Go(func() { i.Serve(i.life.Context()) })
}

func (i *items) changed(busy bool) {
	switch {
	case busy && i.release == nil:
		i.life.LingerWhenIdle()
		i.release = i.life.KeepAlive()
	case !busy && i.release != nil:
		i.release()
		i.release = nil
	}
	i.runs.NoteChange()
}

func (i *items) landed(name string) *run.Landed {
	if r := i.runs.Current(name); r != nil {
		return r.State().Status().Landed
	}
	return nil
}

func (i *items) addHandlers(h rpc.Handlers) {
	i.Handle(h)
	api.QueueAdd.Handle(h, i.add)
	api.QueueNames.Handle(h, func(_ context.Context, wanted []api.QueueName) ([]api.QueueName, error) {
		return i.Names(wanted, i), nil
	})
	api.QueueRetry.Handle(h, func(_ context.Context, p api.QueueRetryParams) ([]api.QueueItem, error) {
		for _, name := range p.Names {
			i.settle(name)
		}
		return i.Retry(p)
	})
}

func (i *items) add(_ context.Context, p api.QueueAddParams) ([]api.QueueAdded, error) {
	if i.runs.ShuttingDown() {
		return nil, api.ErrShuttingDown.Errorf("cannot add to the queue: belay is shutting down")
	}
	var names []string
	for _, order := range p.Items {
		names = append(names, order.Name)
	}
	// The claims keep a spawn from taking a name meanwhile. Their order keeps two callers from waiting for each other.
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		defer i.runs.Claim(name)()
	}
	return i.Add(p, i)
}

// Exists implements queue.Outside.
func (i *items) Exists(name string) bool { return i.runs.Current(name) != nil }

// CheckNeed implements queue.Outside.
func (i *items) CheckNeed(name string) error {
	r := i.runs.Current(name)
	if r == nil {
		return hint.With(api.ErrNotFound.Errorf("there is no such agent"), "add that one first")
	}
	if r.Recipe.Clone == nil {
		return hint.With(errors.New("that agent has no clone"), "commit its work, and name that commit with --base")
	}
	if st := r.State().Status(); st.Outcome != run.Done {
		err := fmt.Errorf("that agent is not from the queue, and has not finished well (it is %s)", st.State)
		return hint.With(err, "wait for it with belay wait %s", name)
	}
	return nil
}

// CheckFree implements runner.Items.
func (i *items) CheckFree(name string) error {
	if _, isItem := i.Find(name); !isItem {
		return nil
	}
	return hint.With(api.ErrInUse.Errorf("the name %s belongs to an item of the queue", name),
		"choose another name, or end and forget that item with belay stop %s and belay rm %s", name, name)
}

// Forget implements runner.Items.
func (i *items) Forget(name string) error {
	i.settle(name)
	return i.Remove(name)
}

// Requeue implements runner.Slots.
func (i *items) Requeue(name string, f spec.FollowUp) (bool, error) {
	input, err := json.Marshal(f)
	if err != nil {
		return false, err
	}
	i.settle(name)
	request := f.ID + " " + run.PromptSum(f.Text) // another text under the same ID is no repeat
	return i.Queue.Requeue(name, request, input)
}

// settle waits for the queue to learn of the end of an item's run.
func (i *items) settle(name string) {
	i.Settle(name, func() bool {
		r := i.runs.Current(name)
		return r != nil && r.State().CleanedUp()
	})
}

// explainNoRun returns the error for a call that needs a run of an item that has none, or nil for any other name.
func (i *items) explainNoRun(name string) error {
	st, isItem := i.Status(name, nil)
	if !isItem {
		return nil
	}
	return api.CheckHasRun(st)
}
