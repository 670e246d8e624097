package keeper

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

// idlePatience is how long a run whose work is done waits for its agent to be idle, so that it can be asked to quit.
const idlePatience = time.Second

// resumePatience is how long a resumed agent CLI may take to show its conversation, which may have scrolled away.
const resumePatience = 10 * time.Second

// loadFollowUp reads the prompt that the run was started for, if there is one. From here on the trace has it.
func (k *keeper) loadFollowUp() error {
	if k.created.FollowUp == "" {
		return nil
	}
	k.followUp = &spec.FollowUp{}
	if err := atomicfile.ReadJSON(k.dir.FollowUp(), k.followUp); err != nil {
		return fmt.Errorf("cannot read the prompt that it was resumed for: %w", err)
	}
	return os.Remove(k.dir.FollowUp())
}

// awaitResumed holds a run's first prompt back while the agent CLI loads its conversation, if its profile says so.
func (k *keeper) awaitResumed(ctx context.Context) {
	if k.created.Resume == "" || k.harness.ShowsResumed("") || k.driver.Ready(ctx) != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, resumePatience)
	defer cancel()
	for {
		view, changed := k.observer.Glance()
		if k.harness.ShowsResumed(view.Screen.Text()) {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

// recordTurnEvent records an event of the turn tracker.
func (k *keeper) recordTurnEvent(e run.Event) {
	k.journal.RecordOrLog(e)
	wait.Nudge(k.progress)
}

// endWhenDone stops the run once its prompts have had their turns and checks. A run with no prompt ends by itself.
func (k *keeper) endWhenDone(ctx context.Context) {
	for {
		select {
		case <-k.progress:
		case <-ctx.Done():
			return
		}
		if k.queue.CloseIfIdle(func() bool { return workIsDone(k.journal.Facts()) }) {
			break
		}
	}
	ctx, cancel := context.WithTimeout(ctx, idlePatience)
	defer cancel()
	_ = k.driver.Ready(ctx)
	grace := lifecycle.DefaultGrace
	if k.recipe.Harness.Generic { // a shell ignores SIGTERM, and would hold its slot for all of the grace
		grace = limitGrace
	}
	select {
	case <-k.box.Ended(): // its exit is the reason
	default:
		k.stop.order(stopOrder{reason: lifecycle.Stopped, grace: grace, unhurried: true})
	}
}

func workIsDone(f run.Facts) bool {
	if f.Turn != nil {
		return f.TurnsFinished >= f.Turn.Number && !f.Turn.Briefing
	}
	return f.Prompt != nil && !f.Prompt.Verdict.OK()
}
