package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// retryLaunch is the pause before a restart that could not be created is tried again.
const retryLaunch = 10 * time.Second

// Restart stops a run for the operator, starts the next one, and waits for that to boot.
func (rn *Runner) Restart(ctx context.Context, p api.RestartParams) (run.Status, error) {
	if current := rn.Runs.Current(p.Name); madeBy(current, p.Request) {
		return rn.awaitBoot(ctx, current, p.NoWait)
	}
	last, err := rn.Runs.Find(p.Target)
	if err != nil {
		return run.Status{}, err
	}
	if last.State().Foreground() {
		err := fmt.Errorf("cannot restart %s: it belongs to a foreground belay run", p.Name)
		return run.Status{}, hint.With(err, "run that command again")
	}
	if err := rn.checkNoInputWaits(p.Name); err != nil {
		return run.Status{}, err
	}
	if _, err := rn.end(ctx, last, p.StopParams); err != nil {
		return run.Status{}, err
	}
	next, err := rn.launchNext(p.Name, p.Request, func(current *runs.Run) (launchRequest, error) {
		if current != last {
			return launchRequest{}, fmt.Errorf("cannot restart %s: someone else has just restarted or removed it", p.Name)
		}
		if err := rn.checkNoInputWaits(p.Name); err != nil { // a prompt may have come during the stop
			return launchRequest{}, err
		}
		q, err := successorOf(last.State(), run.Created{Request: p.Request, Operator: true})
		if p.Recipe != nil {
			q.recipe = *p.Recipe
			q.secrets = p.Secrets
		}
		return q, err
	})
	if err != nil {
		return run.Status{}, err
	}
	return rn.awaitBoot(ctx, next, p.NoWait)
}

func (rn *Runner) checkNoInputWaits(name string) error {
	if rn.Slots == nil || !rn.Slots.InputWaits(name) {
		return nil
	}
	err := api.ErrInUse.Errorf("cannot restart %s: it is queued with a prompt, which would be lost", name)
	return hint.With(err, "wait for that with belay queue wait %s, or take it out with belay stop %s", name, name)
}

// restartWhenDue gives a run in Backoff its successor, and keeps trying while that cannot be created.
func (rn *Runner) restartWhenDue(r *runs.Run, streak int) {
	due := r.State().RestartAt
	for rn.awaitBackoff(r, due) {
		_, err := rn.launchNext(r.Name(), "", func(*runs.Run) (launchRequest, error) {
			state := r.State()
			if state.Phase != runs.Backoff {
				return launchRequest{}, errors.New("it is no longer wanted")
			}
			created := run.Created{Streak: streak}
			created.CarrySpending(state.Facts)
			return successorOf(state, created)
		})
		if err == nil {
			return
		}
		slog.Error("cannot restart an agent", "agent", r.Name(), "err", err)
		due = time.Now().Add(retryLaunch)
	}
}

// awaitBackoff reports whether the run is still to be restarted when the time has come.
func (rn *Runner) awaitBackoff(r *runs.Run, due time.Time) bool {
	ctx, cancel := context.WithDeadline(rn.Life.Context(), due)
	defer cancel()
	_, err := r.Until(ctx, func(s runs.State) bool { return s.Phase != runs.Backoff })
	return err != nil && !rn.Life.Exiting()
}
