package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/queue"
	"github.com/belay/belay/internal/daemon/runner"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/work"
)

// An itemLauncher runs the queue's items as agents of this state directory.
type itemLauncher struct{ runner *runner.Runner }

// Run implements queue.Launcher.
func (l itemLauncher) Run(ctx context.Context, job queue.Job, report func(queue.Progress)) (queue.End, error) {
	r, err := l.findOrStart(job)
	if errors.Is(err, api.ErrShuttingDown) || err != nil && ctx.Err() != nil {
		return queue.End{}, err
	}
	if err != nil {
		return queue.End{Outcome: run.Failed, Why: err.Error(), Hint: hint.Of(err)}, nil
	}
	if r == nil {
		return queue.End{Outcome: run.Interrupted, Why: "it was started, but the record of its run is lost"}, nil
	}
	refused := func(s runs.State) bool { return s.Facts.Detail == run.BadKey && s.Facts.Ended == nil }
	state, err := r.Until(ctx, func(s runs.State) bool {
		report(queue.ProgressOf(s.Status(), s.Facts.Spent()))
		return s.CleanedUp() || refused(s) && s.Facts.Created.EndWhenDone
	})
	if err == nil && !state.CleanedUp() { // the agent CLI would go on trying the same key
		_, _ = l.runner.Stop(ctx, api.StopParams{Target: r.Target(), Grace: lifecycle.DefaultGrace})
		state, err = r.Until(ctx, runs.State.CleanedUp)
	}
	if err != nil {
		return queue.End{}, err
	}
	f := state.Facts
	end := queue.EndOf(state.Status(), f.Spent(), state.NoRestart)
	if f.LastDetail == run.BadKey {
		end.Hint = "an item keeps the key that it was added with: belay discard " + job.Name + ", and add it again"
	}
	// The sender of a prompt is told that it did not go in, and may send it again. So the queue must not.
	forSend := job.Input != nil && !job.Repeat
	end.Untouched = !f.Launched && f.Ended != nil && f.Ended.Transient && !state.NoRestart && !forSend
	return end, nil
}

// findOrStart returns nil and no error if the job's run has vanished.
func (l itemLauncher) findOrStart(job queue.Job) (*runs.Run, error) {
	if r := l.runner.Runs.Current(job.Name); r != nil && r.Dir.Generation() > job.After {
		return r, nil
	}
	if job.Started {
		return nil, nil
	}
	if err := checkManagersBudget(l.runner, job); err != nil {
		return nil, err
	}
	start := runner.ItemStart{Request: job.Request, After: job.After, Automatic: job.Automatic}
	var err error
	if job.Input != nil {
		if err := json.Unmarshal(job.Input, &start.FollowUp); err != nil {
			return nil, fmt.Errorf("cannot read its prompt: %w", err)
		}
		if !job.Repeat {
			return l.runner.Resume(job.Name, job.Request, *start.FollowUp)
		}
	}
	start.Recipe, start.Secrets, err = api.UnpackItem(job.Payload)
	if err != nil {
		return nil, fmt.Errorf("cannot read its launch settings: %w", err)
	}
	if err := l.takeNeeds(start.Recipe.Clone, job); err != nil {
		return nil, err
	}
	return l.runner.StartItem(start)
}

// takeNeeds makes a new clone start from the work of the agents that its item needs.
func (l itemLauncher) takeNeeds(clone *spec.Clone, job queue.Job) error {
	if last := l.runner.Runs.Current(job.Name); last != nil && last.Recipe.Clone != nil {
		if f := last.Facts(); f.Launched || f.Created.Resume != "" || job.Input != nil {
			return nil // its clone has that work
		}
	}
	for _, name := range job.Needs {
		need := l.runner.Runs.Current(name)
		if need == nil || need.Recipe.Clone == nil || clone == nil {
			return fmt.Errorf("cannot start from the work of %s: that agent has been removed", name)
		}
		if need.Recipe.Clone.Common != clone.Common {
			return fmt.Errorf("cannot start from the work of %s: it is in another repository", name)
		}
		if judged := need.State().Status().Judge(); judged.Bad() {
			return fmt.Errorf("cannot start from the work of %s: its outcome is now %s", name, judged.Outcome)
		}
		latest, commits, err := work.Needed(need.Dir.Agent())
		if err == nil && latest.Error != "" {
			err = errors.New(latest.Error)
		}
		if err != nil {
			return fmt.Errorf("cannot start from the work of %s: %w", name, err)
		}
		clone.From = append(clone.From, commits...)
	}
	return nil
}
