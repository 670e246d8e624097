package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/undo"
)

// undoPatience is how long an undo waits for an agent that is about to be idle.
const undoPatience = 10 * time.Second

var errMidTurn = hint.With(errors.New("it is in the middle of a turn"),
	"wait for it with belay wait NAME, or end it with belay stop NAME")

// hooked takes an event that the harness reports. It returns what belay has to tell the agent, if the hook can carry
// that. So the agent hears of an undo even if a person types its next prompt.
func (k *keeper) hooked(event string, payload []byte) string {
	e := k.harness.Hook(event, payload)
	k.turns.Hooked(e, k.observer.Hooked)
	if !e.Context {
		return ""
	}
	notice, told := k.notices.Take()
	told(true)
	return notice
}

// undo takes the agent's files back between two turns, while the agent is paused.
func (k *keeper) undo(ctx context.Context, p api.UndoParams) (answer api.UndoAnswer, err error) {
	ctx, cancel := context.WithTimeout(ctx, undoPatience)
	defer cancel()
	if err := k.awaitRunning(ctx); err != nil {
		return answer, err
	}
	if f := k.journal.Facts(); f.Turn.UnderWay() && f.State != lifecycle.Idle {
		return answer, errMidTurn
	}
	var undoErr error
	err = k.queue.Between(ctx, func() { answer.Undone, undoErr = k.undoNow(ctx, p) })
	answer.Facts = k.journal.Facts()
	return answer, cmp.Or(err, undoErr)
}

func (k *keeper) undoNow(ctx context.Context, p api.UndoParams) (run.Undone, error) {
	if !k.undoing.TryLock() {
		return run.Undone{}, api.ErrEnded.Errorf(run.RunEnding)
	}
	defer k.undoing.Unlock()
	if k.turns.UnderWay() || k.journal.Facts().ClosingTurn() {
		return run.Undone{}, errMidTurn
	}
	pause, err := k.box.Pause(ctx)
	if err != nil {
		return run.Undone{}, fmt.Errorf("cannot pause it: %w", err)
	}
	defer pause.Resume()
	defer k.observer.Calling()() // a paused agent has not stalled
	loosenGC()
	defer tightenGC()
	return undo.Do(undo.Config{Dir: k.dir, Recipe: k.recipe, Journal: k.journal, Executable: k.created.Executable}, p)
}
