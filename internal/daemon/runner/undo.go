package runner

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/undo"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/trust"
)

// Undo takes an agent's files back, whether it is live or has ended. It is safe to repeat with the same request.
func (rn *Runner) Undo(ctx context.Context, p api.UndoParams) (run.Undone, error) {
	r, err := rn.Runs.Find(p.Target)
	if err != nil {
		return run.Undone{}, err
	}
	if p.Request == "" || len(p.Request) > 128 {
		return run.Undone{}, errors.New("an undo needs a request id of 1 to 128 bytes")
	}
	done, err := rn.undo(ctx, r, p)
	if err != nil && !errors.Is(err, rpc.ErrLost) {
		err = fmt.Errorf("cannot undo the work of %s: %w", p.Name, err)
	}
	if advice := hint.Of(err); advice != "" {
		err = hint.With(err, "%s", strings.ReplaceAll(advice, "NAME", p.Name))
	}
	return done, err
}

func (rn *Runner) undo(ctx context.Context, r *runs.Run, p api.UndoParams) (run.Undone, error) {
	if _, err := r.ReachKeeper(ctx, runs.KeeperTimeout); err != nil && !errors.Is(err, runs.ErrNoKeeper) {
		return run.Undone{}, r.Explain(err)
	}
	answer, err := runs.AskKeeper(ctx, r, api.KeeperUndo, func() api.UndoParams { return p })
	switch {
	case err == nil:
		r.Learn(answer.Facts)
		return answer.Undone, nil
	case errors.Is(err, rpc.ErrNoMethod):
		return run.Undone{}, errors.New("an earlier version of belay started it, and kept no snapshots")
	case !errors.Is(err, runs.ErrNoKeeper) && !errors.Is(err, api.ErrEnded):
		return run.Undone{}, err
	}
	if _, err := r.Until(ctx, runs.State.CleanedUp); err != nil {
		return run.Undone{}, err
	}
	return rn.undoEnded(r, func(c undo.Config) (run.Undone, error) { return undo.Do(c, p) })
}

// undoEnded calls do with the lock of a run that has ended, while no other can follow it.
func (rn *Runner) undoEnded(r *runs.Run, do func(undo.Config) (run.Undone, error)) (run.Undone, error) {
	release := rn.Runs.Claim(r.Name())
	defer release()
	switch {
	case rn.Runs.Current(r.Name()) != r:
		return run.Undone{}, hint.With(errors.New("it has just been started again, or removed"), "see belay status")
	case r.InPod():
		err := errors.New("its pod has gone, and its clone with it")
		return run.Undone{}, hint.With(err, "ask it to take the change back, with belay send NAME")
	case !r.Facts().TreeGone:
		return run.Undone{}, errors.New("its processes were not seen to end")
	}
	return rn.withLockedRun(r, do)
}

// withLockedRun calls do with the journal of a run that has ended. No other run may start meanwhile.
func (rn *Runner) withLockedRun(r *runs.Run, do func(undo.Config) (run.Undone, error)) (done run.Undone, err error) {
	resume := rn.Pruner.Pause(r.Name())
	defer resume()
	// An undo can put back what the agent wrote, which must not then pass for the operator's edit.
	began := time.Now()
	if err := trust.Of(rn.Dir).Begin(r.Dir, r.Recipe.View.MayWrite(), began); err != nil {
		return done, err
	}
	defer rn.endWrites(r.Dir)
	trust.AwaitClock(began)
	rn.Receipts.AmendTrace(r.Dir, func(j *runlog.Journal) {
		done, err = do(undo.Config{Dir: r.Dir, Recipe: r.Recipe, Journal: j, Executable: rn.Executable})
	})
	return done, err
}

// finishUndo completes an undo that a kill has cut off, so that the files are not left half way.
// Call it before the run counts as cleaned up, when nothing else can touch its files.
func (rn *Runner) finishUndo(r *runs.Run) {
	if f := r.Facts(); f.Undoing == nil || !f.TreeGone {
		return
	}
	if _, err := rn.withLockedRun(r, undo.Finish); err != nil {
		slog.Error("cannot finish an undo", "run", r.Dir, "err", err)
	}
}
