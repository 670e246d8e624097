package runner

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"

	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// Recover adopts every live run from its trace, and starts to finish every dead one.
// It leaves the settled runs unread. The channel is closed once those have been finished, or the supervisor exits.
func (rn *Runner) Recover() (recovered <-chan struct{}, err error) {
	agents, err := rn.Dir.Agents()
	if err != nil {
		return nil, err
	}
	if rn.Pods != nil {
		return rn.recoverPods(agents), nil
	}
	// Without the key no run can be judged. Even so, it must be possible to stop a live one.
	if err := rn.Dir.Keyring().Check(); err != nil && !slices.ContainsFunc(agents, hasKeeper) {
		return nil, err
	}
	var found, dead []*runs.Run
	var executables []string
	for _, agent := range rn.postponeSettled(agents) {
		r := rn.recoverAgent(agent)
		if r == nil {
			continue
		}
		found = append(found, r)
		if f := r.Facts(); f.Keeper.Alive() || f.Created.PaneID == "" && hasKeeper(agent) {
			executables = append(executables, f.Created.Executable)
		} else {
			dead = append(dead, r)
		}
	}
	rn.recoverLedger(found)
	if err := rn.Dir.SetCurrent(rn.Executable, executables); err != nil {
		slog.Error("cannot record the current executable", "err", err)
	}
	rn.resume(found)
	done := make(chan struct{})
	rn.Life.Go(func() {
		defer close(done)
		for _, r := range dead {
			_, _ = r.Until(context.Background(), runs.State.CleanedUp)
		}
	})
	return done, nil
}

// resume tracks the runs that were found. All take their keep-alives before any can release one.
func (rn *Runner) resume(found []*runs.Run) {
	release := rn.Life.KeepAlive()
	defer release()
	for _, r := range found {
		f := r.Facts()
		if f.Ended == nil && f.Created.Background() {
			rn.Life.LingerWhenIdle()
		}
		releaseRun := rn.Life.KeepAlive()
		rn.Life.Go(func() {
			if fspath.MayExist(r.Dir.Cleared()) && f.Ended != nil && !fspath.MayExist(r.Dir.Session()) {
				r.KeeperGone()
				rn.publishEnd(r, f, releaseRun)
			} else {
				rn.track(r, releaseRun)
			}
		})
	}
}

// hasKeeper reports whether a process holds the lock of an agent's latest run.
func hasKeeper(agent statedir.Agent) bool {
	last, _ := agent.Latest()
	if last == "" {
		return false
	}
	lock, err := flock.Try(last.Lock())
	if err == nil {
		_ = lock.Close()
	}
	return errors.Is(err, flock.ErrHeld)
}

// unknownFacts stand for a run of whose trace nothing can be read.
func unknownFacts(dir statedir.Run) run.Facts {
	st := run.Status{Name: dir.Agent().Name(), Generation: dir.Generation(), State: lifecycle.Starting}
	return run.Facts{Status: st, Events: 1}
}

// recoverAgent adopts an agent's latest run, or removes an agent that never got one.
func (rn *Runner) recoverAgent(agent statedir.Agent) *runs.Run {
	dirs, err := agent.Runs()
	if err != nil {
		slog.Error("cannot list an agent's runs", "agent", agent.Name(), "err", err)
		return nil
	}
	for i, dir := range slices.Backward(dirs) {
		f, err := runlog.Read(dir)
		if f.Events == 0 && err == nil && !fspath.MayExist(dir.Session()) && !fspath.MayExist(dir.Log()) {
			_ = os.RemoveAll(string(dir)) // it was cut off before its first event
			continue
		}
		mayHideStop := f.Events == 0 && err != nil
		if f.Events == 0 {
			f = unknownFacts(dir)
		}
		recipe, recipeErr := runlog.LoadRecipe(dir)
		if err := errors.Join(err, recipeErr); err != nil {
			slog.Error("cannot read all of a run", "run", dir, "err", err)
		}
		r := rn.Runs.Adopt(dir, recipe, f, mayHideStop || fspath.MayExist(dir.Held()))
		for _, earlier := range dirs[:i] {
			rn.Receipts.FinishAmending(earlier)
			rn.retryEnd(earlier)
		}
		return r
	}
	if err := agent.Remove(); err != nil {
		slog.Error("cannot remove an agent that has no run", "agent", agent.Name(), "err", err)
	}
	return nil
}
