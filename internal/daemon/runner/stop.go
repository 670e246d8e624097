package runner

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
)

// keeperPatience is how long past the grace a keeper may take before it is killed.
const keeperPatience = 15 * time.Second

// Stop ends a run, bars its restart, and returns when its tree is gone. The stop goes on if ctx ends first.
func (rn *Runner) Stop(ctx context.Context, p api.StopParams) (run.Status, error) {
	// The claim lets no restart slip in between finding the run and barring its restart.
	release := rn.Runs.Claim(p.Name)
	r, err := rn.Runs.Find(p.Target)
	if err == nil {
		r.BarRestart()
	}
	release()
	if err != nil {
		return run.Status{}, err
	}
	return rn.end(ctx, r, p)
}

// end is Stop for a run that has been found.
func (rn *Runner) end(ctx context.Context, r *runs.Run, p api.StopParams) (run.Status, error) {
	r.BarRestart()
	stopped := make(chan struct{})
	rn.Life.TryGo(func() {
		defer close(stopped)
		// This tells the next supervisor of the stop, if the trace cannot do so in time.
		_ = os.WriteFile(r.Dir.Held(), nil, 0o600)
		rn.enforceStop(r, p)
		if !r.Facts().Held {
			rn.Receipts.AmendTrace(r.Dir, func(j *runlog.Journal) { j.RecordOrLog(run.Held{}) })
		}
	})
	select {
	case <-stopped:
	case <-ctx.Done():
	case <-rn.Life.Context().Done():
	}
	state, err := r.Until(ctx, runs.State.CleanedUp)
	st := state.Status()
	if err == nil && !st.TreeGone {
		err = fmt.Errorf("cannot see %s end: a process of it has not died of SIGKILL", st.Name)
	}
	return st, err
}

// enforceStop asks the keeper, and kills it if it does not do as asked.
func (rn *Runner) enforceStop(r *runs.Run, p api.StopParams) {
	if rn.Pods != nil {
		rn.Pods.Stop(r, p)
		_, _ = r.Until(rn.Life.Context(), runs.State.CleanedUp)
		return
	}
	deadline := time.Now().Add(p.Grace)
	ctx, cancel := context.WithDeadline(rn.Life.Context(), deadline.Add(keeperPatience))
	defer cancel()
	_ = r.Facts().Keeper.Signal(syscall.SIGCONT)
	_, _ = runs.AskKeeper(ctx, r, api.KeeperStop, func() api.StopParams {
		return api.StopParams{Grace: time.Until(deadline), Why: p.Why}
	})
	_, err := r.Until(ctx, runs.State.CleanedUp)
	if err != nil && !rn.Life.Exiting() {
		_ = r.Facts().Keeper.Signal(syscall.SIGKILL)
		_, _ = r.Until(rn.Life.Context(), runs.State.CleanedUp)
	}
}

// StopAll refuses new runs, stops every run that is live or could be restarted, and returns those.
// A session whose end is still pending stays on disk, for the next supervisor.
func (rn *Runner) StopAll(ctx context.Context, p api.StopParams) ([]run.Status, error) {
	rn.Runs.BeginShutdown()
	var active []*runs.Run
	for _, s := range rn.Runs.States() {
		// A foreground run is restarted by its owner.
		mayRestart := !s.RestartAt.IsZero() || s.Facts.Created.Owner.Alive()
		if !s.CleanedUp() || mayRestart || rn.pendingEnds.has(s.Run.Name()) {
			active = append(active, s.Run)
		}
	}
	statuses := make([]run.Status, len(active))
	errs := make([]error, len(active))
	var stops sync.WaitGroup
	for i, r := range active {
		stops.Go(func() { statuses[i], errs[i] = rn.end(context.WithoutCancel(ctx), r, p) })
	}
	stops.Wait()
	return statuses, cmp.Or(errs...)
}
