package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

// Pods is what a Runner needs in order to put runs in the pods of a cluster. Package controller implements it.
type Pods interface {
	// Place writes a new run's folder, and returns the run's first facts. It asks for no pod yet.
	Place(dir statedir.Run, placed api.PlacedRun) (run.Facts, error)
	// Load returns the settings and facts of a run that was placed earlier.
	Load(dir statedir.Run) (spec.Resolved, run.Facts, error)
	// Follow takes charge of a run. The function that it returns sees to it that the run has a pod, and waits until
	// the run's agent is known to be dead. It then finishes the run, and returns the last facts. It fails only if the
	// supervisor exits first.
	Follow(r *runs.Run) (finish func() (run.Facts, error))
	// Stop has a run ended. It may return before that has happened.
	Stop(r *runs.Run, p api.StopParams)
	// Read reads a run's screen afresh.
	Read(ctx context.Context, r *runs.Run) (api.ScreenUpdate, error)
}

// launchInPod is launch for a controller.
func (rn *Runner) launchInPod(agent statedir.Agent, last *runs.Run, q launchRequest) (*runs.Run, error) {
	if q.recipe.Pod == nil || q.client != nil {
		err := fmt.Errorf("cannot start %s here: this is a cluster's controller, which runs no agent itself", agent.Name())
		return nil, hint.With(err, "start it from your own machine, with belay --host k8s://NAMESPACE")
	}
	var rivals []runs.State
	if q.recipe.Origin.Singleton != "" {
		rivals = rn.Runs.States()
	} else if last != nil {
		rivals = []runs.State{last.State()}
	}
	if existing, err := q.findEquivalent(rivals); existing != nil || err != nil {
		return existing, err
	}
	dir := q.nextDir(agent, last)
	q.created.TurnsBefore = turnsBefore(last, q.recipe)
	facts, err := rn.Pods.Place(dir, api.PlacedRun{Recipe: q.recipe, First: q.created, FollowUp: q.followUp})
	if err == nil {
		err = rn.Hub.Enrol(rn.Life.Context(), agent)
	}
	if err != nil {
		err = fmt.Errorf("cannot create a run of %s: %w", q.recipe.Name, err)
		return nil, errors.Join(err, rn.discard(dir, last == nil))
	}
	admission, err := rn.Runs.Admit(dir, q.recipe, facts)
	if err != nil {
		return nil, errors.Join(err, rn.discard(dir, last == nil))
	}
	r := admission.Run
	r.Launched(facts)
	finish := rn.Pods.Follow(r)
	go func() {
		defer admission.Done()
		rn.trackPod(r, finish, admission.Release)
	}()
	return r, nil
}

// trackPod is track for a run in a pod.
func (rn *Runner) trackPod(r *runs.Run, finish func() (run.Facts, error), release func()) {
	f, err := finish()
	if err != nil {
		release()
		return
	}
	rn.publishEnd(r, f, release)
}

// recoverPods is Recover for a controller. No run is known to be dead yet, so there is nothing to wait for.
func (rn *Runner) recoverPods(agents []statedir.Agent) (recovered <-chan struct{}) {
	for _, agent := range agents {
		dir, err := agent.Latest()
		if dir != "" && !fspath.MayExist(dir.Placement()) { // it was cut off before it could get a pod
			err = statedir.RemoveAll(string(dir))
			dir, _ = agent.Latest()
		}
		if err != nil || dir == "" {
			continue
		}
		all, _ := agent.Runs() // Latest has just listed them
		for _, each := range all {
			rn.Receipts.FinishAmending(each)
		}
		recipe, facts, err := rn.Pods.Load(dir)
		if err != nil {
			slog.Error("cannot read all of a run", "run", dir, "err", err)
		}
		r := rn.Runs.Adopt(dir, recipe, facts, err != nil || fspath.MayExist(dir.Held()))
		finish := rn.Pods.Follow(r)
		release := rn.Life.KeepAlive()
		rn.Life.Go(func() { rn.trackPod(r, finish, release) })
	}
	done := make(chan struct{})
	close(done)
	return done
}

// restoreInPod finishes Restore for a controller, whose repository has kept the work.
func (rn *Runner) restoreInPod(ctx context.Context, name string) (run.Status, error) {
	rn.recoverPods([]statedir.Agent{rn.Dir.Agent(name)})
	r := rn.Runs.Current(name)
	if r == nil {
		return run.Status{}, fmt.Errorf("cannot restore %s: its runs cannot be read", name)
	}
	r.BarRestart()
	state, err := r.Until(ctx, runs.State.CleanedUp)
	return state.Status(), err
}

// LaunchPlaced starts the one run of a pod, for the supervisor in that pod. Its Recipe has been resolved there.
func (rn *Runner) LaunchPlaced(p api.PlacedRun, secrets spec.Secrets) (*runs.Run, error) {
	return rn.launchNext(p.Recipe.Name, p.First.Request, func(last *runs.Run) (launchRequest, error) {
		if last != nil {
			return launchRequest{}, errors.New("this pod has had its run")
		}
		return launchRequest{recipe: p.Recipe, secrets: &secrets, created: p.First, followUp: p.FollowUp}, nil
	})
}

// nextDir returns the folder of the run that follows last.
func (q *launchRequest) nextDir(agent statedir.Agent, last *runs.Run) statedir.Run {
	if last == nil {
		return agent.Run(max(q.created.Generation, 1))
	}
	return agent.Run(last.Dir.Generation() + 1)
}
