package turn

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/model/run"
)

// ownTurnsLimit is how many turns a minute go on record that belay did not prompt. An agent could fake any number.
const ownTurnsLimit = 60

// Config is what a Tracker works with.
type Config struct {
	Record func(run.Event)
	// Redact removes secrets from a prompt or an answer.
	Redact func(string) string
	// TurnsBefore is the number of the turn before the first.
	TurnsBefore int
	// Steps run around each turn, in this order.
	Steps []Step
	// Stopping is done once the run has been told to stop.
	Stopping context.Context
	// FollowUp queues a prompt ahead of all others. The function that it returns waits for the verdict.
	FollowUp func(Prompt) (wentIn func() bool)

	// ReportsAnswers means that a hook gives each answer.
	ReportsAnswers bool
	// InferAnswers means that the agent's output stands in for an answer that no hook gives.
	InferAnswers bool
	// Terminal means that the agent is on a PTY, which echoes its input.
	Terminal bool
}

// A Prompt is one that belay types.
type Prompt struct {
	ID string
	// Text is all that is typed. Asked is the part of it that is not belay's own briefing.
	Text, Asked string
	// Attempt is as in [run.TurnStarted].
	Attempt int
}

// A Tracker follows the turns of one run. It is safe for concurrent use, and never calls back into its callers.
type Tracker struct {
	config Config

	mu sync.Mutex
	// latest is nil until the first turn.
	latest *turn
	// typing is the prompt that belay is typing, until it has a verdict.
	typing *typing
	// seen is the agent's latest state.
	seen   run.Observed
	output transcript
	// settling ends the turn of a program that has only gone quiet, unless it is stopped first.
	settling *time.Timer
	// ending means that the run is ending, and finished that the tracker takes no more turns.
	ending, finished bool
	// steps is closed when all the steps that were started so far are over.
	steps chan struct{}
	// ownTurns counts the turns that the agent began by itself in the minute since minute.
	ownTurns int
	minute   time.Time
}

type typing struct {
	Prompt
	// turn is nil until the agent has taken the prompt.
	turn *turn
}

// turn is guarded by Tracker.mu.
type turn struct {
	run.TurnStarted
	// typed is what belay typed.
	typed string
	// reported means that a hook gave the prompt, and so one is to give the answer.
	reported bool
	// lastWord is the hook's idle state, once it has reported the end of its work.
	lastWord *run.Observed
	answer   *run.TurnAnswer
	// heard is closed when lastWord is first set.
	heard chan struct{}

	// end is nil while the turn is under way.
	end *run.TurnEnded
	// abandon ends the context of the steps after the turn.
	abandon context.CancelFunc
	closed  chan struct{}
}

func (u *turn) underWay() bool { return u != nil && u.end == nil }

// prompted reports whether a turn is under way, and has been started by more than the launch.
func (u *turn) prompted() bool { return u.underWay() && !u.Command }

// New returns a Tracker of a run that has had no turn.
func New(c Config) *Tracker {
	t := &Tracker{config: c, steps: make(chan struct{})}
	close(t.steps)
	return t
}

// StartCommand starts the turn of a program that needs no prompt to do its work. Call it before the program starts.
func (t *Tracker) StartCommand() {
	t.mu.Lock()
	ready := t.runBefore(false)
	t.start(run.TurnStarted{Command: true}, "")
	t.mu.Unlock()
	<-ready
}

// nextNumber is the number of the next turn. A first prompt takes over the turn of a command.
func (t *Tracker) nextNumber() int {
	switch {
	case t.latest == nil:
		return t.config.TurnsBefore + 1
	case t.latest.Command && t.latest.underWay():
		return t.latest.Turn
	}
	return t.latest.Turn + 1
}

// start records the start of the next turn. t.mu must be held.
func (t *Tracker) start(e run.TurnStarted, asked string) *turn {
	if t.latest.prompted() {
		t.endAsLastSeen()
	}
	e.Turn = t.nextNumber()
	t.latest = &turn{TurnStarted: e, heard: make(chan struct{}), closed: make(chan struct{})}
	t.recordPrompt(asked)
	t.config.Record(e)
	return t.latest
}

func (t *Tracker) recordPrompt(asked string) {
	if asked != "" {
		t.config.Record(run.TurnPrompt{TurnText: t.text(t.latest.Turn, asked)})
	}
}

// text redacts before it cuts, so that the cut leaves no half of a secret.
func (t *Tracker) text(turn int, text string) run.TurnText {
	text = t.config.Redact(strings.ToValidUTF8(text, "\uFFFD"))
	kept := text
	if len(text) > run.MaxTurnText {
		kept = strings.ToValidUTF8(text[:run.MaxTurnText], "")
	}
	return run.TurnText{Turn: turn, Text: kept, Cut: len(kept) < len(text), Salt: rand.Text()}
}

// runBefore starts the steps before the next turn, and returns a channel that is closed when they are over.
// late means that the agent is at work already.
func (t *Tracker) runBefore(late bool) <-chan struct{} {
	number := t.nextNumber()
	return t.inOrder(func() {
		for _, step := range t.config.Steps {
			if late && step.Late != nil {
				step.Late(t.config.Stopping, number)
			} else if step.Before != nil {
				step.Before(t.config.Stopping, number)
			}
		}
	})
}

// inOrder runs work after all earlier work, and returns a channel that is closed when it is over. t.mu must be held.
func (t *Tracker) inOrder(work func()) <-chan struct{} {
	earlier, done := t.steps, make(chan struct{})
	t.steps = done
	go func() {
		defer close(done)
		<-earlier
		work()
	}()
	return done
}

// mayStartOwn counts a turn, or an addition to one, that belay did not prompt, and reports whether it is to be kept.
func (t *Tracker) mayStartOwn() bool {
	if time.Since(t.minute) > time.Minute {
		t.minute = time.Now()
		t.ownTurns = 0
	}
	t.ownTurns++
	return t.ownTurns <= ownTurnsLimit && !t.ending
}
