package turn

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

var (
	working = run.Observed{State: lifecycle.Working, Source: "hook"}
	idle    = run.Observed{State: lifecycle.Idle, Source: "hook"}
	moving  = run.Observed{State: lifecycle.Working, Source: "settle"}
	quiet   = run.Observed{State: lifecycle.Idle, Source: "settle", Inferred: true}
)

// A script drives a Tracker, and notes each event and step in a few words.
type script struct {
	*Tracker
	t *testing.T
	// after is the work of the step after a turn.
	after func(context.Context, *Ended)

	mu  sync.Mutex
	log []string
}

func (s *script) note(words ...any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = append(s.log, strings.TrimSpace(fmt.Sprintln(words...)))
}

func (s *script) record(event run.Event) {
	switch e := event.(type) {
	case run.TurnStarted:
		s.note("start", e.Turn)
	case run.TurnPrompt:
		s.note("asked", e.Text)
	case run.TurnEnded:
		s.note(e.Outcome, e.Detail)
	case run.TurnAnswer:
		s.note("answer", e.Text)
	case run.TurnClosed:
		s.note("closed", map[bool]string{true: "again"}[e.Again]+map[bool]string{true: "with run"}[e.WithRun])
	}
}

// expect compares what has been noted since it was last called.
func (s *script) expect(want string) {
	s.t.Helper()
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if got := strings.Join(s.log, ", "); got != want {
		s.t.Errorf("got  %s\nwant %s", got, want)
	}
	s.log = nil
}

func (s *script) prompted(text string) {
	s.Hooked(harness.Event{State: lifecycle.Working, Prompt: &text}, func(harness.Event) { s.Observed(working, false) })
}

func (s *script) answered(text string) {
	s.Hooked(harness.Event{State: lifecycle.Idle, Answer: &text}, func(harness.Event) {})
}

func play(t *testing.T, generic bool, test func(*script)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s := &script{t: t, after: func(context.Context, *Ended) {}}
		s.Tracker = New(Config{
			Record: s.record, Stopping: t.Context(), Terminal: true, InferAnswers: generic, ReportsAnswers: !generic,
			Redact: strings.NewReplacer("hunter2", "[secret]").Replace,
			Steps: []Step{{
				Before: func(_ context.Context, turn int) { s.note("before", turn) },
				After:  func(ctx context.Context, e *Ended) { s.after(ctx, e) },
			}},
			FollowUp: func(p Prompt) func() bool {
				s.note("follow-up", p.Attempt)
				return func() bool { return false }
			},
		})
		test(s)
	})
}

func TestATurnCanBeOverBeforeItsPromptHasAVerdict(t *testing.T) {
	play(t, false, func(s *script) {
		s.Typing(Prompt{ID: "a", Text: "briefing, then hi", Asked: "hi"})
		s.prompted("briefing, then hi")
		s.answered("it is hunter2")
		s.Observed(idle, false)
		if turn := s.Typed(true); turn != 1 {
			t.Errorf("the prompt started turn %d", turn)
		}
		s.expect("before 1, asked hi, start 1, done, answer it is [secret], closed")

		s.Typing(Prompt{ID: "b", Text: "lost", Asked: "lost"})
		s.Typed(false)
		s.expect("before 2")
	})
}

func TestAPersonsTurnWithALateAnswerAndALateError(t *testing.T) {
	play(t, false, func(s *script) {
		s.Observed(working, false) // the title shows it before the hook does
		synctest.Wait()
		s.log = nil
		s.prompted("hi")
		s.prompted("and more")
		s.Observed(idle, false)
		s.expect("asked hi, asked and more, done")
		s.answered("late")
		s.expect("answer late, closed")
		s.Observed(run.Observed{State: lifecycle.Idle, Detail: run.APIError}, false)
		s.expect("failed api_error")
	})
}

func TestTheNextTurnAbandonsTheStepsOfTheLast(t *testing.T) {
	play(t, false, func(s *script) {
		s.after = func(ctx context.Context, e *Ended) {
			select {
			case <-ctx.Done():
			case <-time.After(time.Minute):
			}
			e.FollowUp = "try again"
		}
		finishTurn := func() {
			s.answered("a")
			s.Observed(idle, false)
			synctest.Wait()
			s.log = nil
		}
		s.prompted("one")
		finishTurn()
		if s.Closing() == nil {
			t.Error("a prompt may be typed while the steps run")
		}
		s.prompted("two")
		s.expect("asked two, start 2, closed, before 2")

		finishTurn()
		<-s.Closing()
		s.expect("closed again, follow-up 2, closed") // the attempt did not go in
	})
}

func TestSilenceEndsATurnOnlyIfItLasts(t *testing.T) {
	play(t, true, func(s *script) {
		s.StartCommand()
		s.Wrote([]byte("banner\r\n> "))
		s.Observed(quiet, true)
		s.log = nil
		s.Typing(Prompt{ID: "a", Text: "hi", Asked: "hi"})
		s.Observed(moving, false)
		s.Typed(true)
		s.Wrote([]byte("hi\r\nfirst\r\n"))
		s.Observed(quiet, false)
		time.Sleep(quietTime / 2)
		s.Observed(moving, false)
		time.Sleep(quietTime)
		s.expect("before 1, asked hi, start 1")
		s.Wrote([]byte("second\r\n> "))
		s.Observed(quiet, false)
		time.Sleep(quietTime)
		s.expect("done, answer first\nsecond, closed")

		s.Typing(Prompt{ID: "b", Text: "more", Asked: "more"})
		s.Observed(moving, false)
		s.Typed(true)
		s.Wrote([]byte("more\r\nhal"))
		s.Ending()
		s.Finish(run.Interrupted)
		s.expect("before 2, asked more, start 2, interrupted, answer hal, closed with run")
	})
}

func TestAnAgentCannotFloodTheTraceWithTurns(t *testing.T) {
	play(t, false, func(s *script) {
		for range 3 * ownTurnsLimit {
			s.prompted("hi")
			s.answered("a")
			s.Observed(idle, false)
		}
		synctest.Wait()
		if starts := strings.Count(strings.Join(s.log, ","), "start"); starts != ownTurnsLimit {
			t.Errorf("%d turns were recorded", starts)
		}
	})
}
