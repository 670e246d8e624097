package keeper

import (
	"context"
	"time"

	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/keeper/turn"
	"github.com/belay/belay/internal/model/run"
)

// turnSteps are all that the keeper does before and after each turn, in order. The list is made before the launch,
// but no step is called until the sandbox and the door exist.
func (k *keeper) turnSteps() []turn.Step {
	return []turn.Step{
		{Before: func(_ context.Context, number int) { k.door.BeginTurn(number) }},
		{After: k.awaitUsage},
		{After: k.awaitReportedUsage},
		{After: k.checker.holdAgent},
		k.snapshotStep(),
		{After: k.courier.afterTurn},
		{After: k.checkWhileAlive},
	}
}

// checkWhileAlive runs the check of a turn. If the agent is paused for it, the check ends with the agent.
func (k *keeper) checkWhileAlive(ctx context.Context, ended *turn.Ended) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if k.checker.pause != nil {
		go k.checker.cancelAtDeath(ctx, cancel)
	}
	k.checker.check(ctx, ended)
}

func (k *keeper) newTracker(caps driver.Capabilities) *turn.Tracker {
	return turn.New(turn.Config{
		Record:         k.recordTurnEvent,
		TurnsBefore:    k.created.TurnsBefore,
		Redact:         k.secrets.Redact,
		Steps:          k.turnSteps(),
		Stopping:       k.stop.ordered,
		FollowUp:       func(p turn.Prompt) func() bool { return k.queue.FollowUp(p) },
		ReportsAnswers: k.harness.ReportsAnswers(),
		InferAnswers:   k.worksUnprompted(),
		Terminal:       caps.Terminal,
	})
}

// worksUnprompted reports whether the command is itself the work: a generic program, or an agent CLI that is given
// its prompt in its arguments or on a pipe.
func (k *keeper) worksUnprompted() bool {
	return k.recipe.Harness.Generic || k.recipe.Pipes || k.harness.OwnPrompt(k.recipe.Command).Headless != ""
}

// finishTurns closes the last turn, with the outcome that end gives the run.
func (k *keeper) finishTurns(end run.Ended) {
	facts := k.journal.Facts()
	_ = facts.Add(end, time.Now()) // a run can end in any state
	k.turns.Finish(facts.JudgeWork().Outcome)
	k.recordReportedUsage()
}
