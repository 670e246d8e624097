package turn

import (
	"context"
	"fmt"
	"time"

	"github.com/belay/belay/internal/model/run"
)

// answerPatience is how long the hook with the answer may come after the screen has shown the turn's end.
const answerPatience = 2 * time.Second

// Ending says that the run has begun to end. A program that has gone quiet has finished its turn.
func (t *Tracker) Ending() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ending = true
	if t.settling != nil {
		t.endAsLastSeen()
	}
}

// Finish ends a turn that is still under way with the outcome of the run, and returns when every turn is closed.
// Call it when the agent is dead, and all its output has been written.
func (t *Tracker) Finish(outcome run.Outcome) {
	t.mu.Lock()
	t.finished = true
	if t.latest.underWay() {
		t.end(&run.TurnEnded{Turn: t.latest.Turn, Outcome: outcome, CutOff: true})
	}
	steps := t.steps
	t.mu.Unlock()
	<-steps
}

// end records the end of the turn under way, and starts to close it. t.mu must be held.
func (t *Tracker) end(e *run.TurnEnded) {
	u := t.latest
	u.end = e
	t.stopSettling()
	t.config.Record(*e)
	if t.config.InferAnswers && u.answer == nil {
		u.answer = t.inferAnswer(u)
	}
	u.typed = ""
	ctx, cancel := context.WithCancel(t.config.Stopping)
	u.abandon = cancel
	awaitAnswer := t.config.ReportsAnswers && u.reported && e.Outcome == run.Done && !t.ending
	t.inOrder(func() {
		defer cancel()
		if awaitAnswer {
			select {
			case <-u.heard:
			case <-time.After(answerPatience):
			case <-ctx.Done():
			}
		}
		t.close(ctx, u)
	})
}

func (t *Tracker) inferAnswer(u *turn) *run.TurnAnswer {
	var echoed string
	if t.config.Terminal {
		echoed = u.typed
	}
	text, cut := t.output.answer(echoed, t.config.Terminal && !u.Command && !u.end.CutOff)
	answer := &run.TurnAnswer{TurnText: t.text(u.Turn, text), Inferred: true}
	answer.Cut = answer.Cut || cut
	return answer
}

// close records a turn's answer, runs the steps after it, and lets those who wait for it go.
func (t *Tracker) close(ctx context.Context, u *turn) {
	t.mu.Lock()
	if u.answer != nil {
		t.config.Record(*u.answer)
		u.answer = nil
	}
	ended := Ended{Number: u.Turn, Outcome: u.end.Outcome, Attempt: max(u.Attempt, 1), Briefing: u.Briefing}
	ended.Last = t.runEnding()
	t.mu.Unlock()

	for _, step := range t.config.Steps {
		if step.After != nil {
			step.After(ctx, &ended)
		}
	}

	t.mu.Lock()
	closed := run.TurnClosed{Turn: u.Turn, WithRun: t.runEnding()}
	closed.Again = ended.FollowUp != "" && !closed.WithRun && ctx.Err() == nil
	t.config.Record(closed)
	t.mu.Unlock()
	if closed.Again {
		t.followUp(ended)
	}
	close(u.closed)
}

func (t *Tracker) runEnding() bool { return t.ending || t.config.Stopping.Err() != nil }

// followUp queues the next attempt. If that does not go in, the turn before it was the last.
func (t *Tracker) followUp(ended Ended) {
	wentIn := t.config.FollowUp(Prompt{
		ID:      fmt.Sprintf("attempt-%d-%d", ended.Number, time.Now().UnixNano()),
		Text:    ended.FollowUp,
		Asked:   ended.FollowUp,
		Attempt: ended.Attempt + 1,
	})
	go func() { // the queue gives every prompt a verdict, at the latest when the run ends
		if wentIn() {
			return
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		if !t.runEnding() {
			t.config.Record(run.TurnClosed{Turn: ended.Number})
		}
	}()
}
