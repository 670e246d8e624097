package observe

import (
	"errors"
	"testing"
	"time"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/model/lifecycle"
)

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// script feeds an assessor evidence, and moves its time as the timer of an Observer would.
type script struct {
	*testing.T
	assessor
	now time.Time
}

func config(t *testing.T, name string, screen bool) Config {
	p, findErr := harness.Find(name, "", "")
	h, err := harness.New(p)
	if err := errors.Join(findErr, err); err != nil {
		t.Fatal(err)
	}
	return Config{Harness: h, Profile: p, Capabilities: driver.Capabilities{Screen: screen}}
}

func launch(t *testing.T, name string, screen bool) *script {
	c := config(t, name, screen)
	s := &script{T: t, assessor: newAssessor(c.Harness, c.Profile, c.Capabilities), now: epoch}
	s.launched, s.lastLife, s.view.LastOutput = epoch, epoch, epoch
	return s
}

// after assesses now, and then only at the times that the assessor asks for, until d has passed.
func (s *script) after(d time.Duration, want lifecycle.State) {
	s.Helper()
	end := s.now.Add(d)
	s.assess(s.now)
	for !s.next.After(end) {
		s.assess(s.next)
	}
	s.now = end
	if s.view.State != want {
		s.Fatalf("at %s it is %s (%+v), want %s", end.Sub(epoch), s.view.State, s.observed, want)
	}
}

func (s *script) report(state string) {
	s.evidence.Report = harness.Report{State: state, At: s.now}
	s.lastLife, s.view.LastOutput = s.now, s.now
}

func TestAGenericAgentBootsWhenAsleepOrAfterAWhile(t *testing.T) {
	busy := launch(t, "generic", true)
	busy.after(genericBoot-time.Millisecond, lifecycle.Starting)
	busy.after(time.Millisecond, lifecycle.Idle)

	asleep := launch(t, "generic", true)
	asleep.asleep = true
	asleep.after(settleTime-time.Millisecond, lifecycle.Starting)
	asleep.after(time.Millisecond, lifecycle.Idle)
	asleep.after(24*time.Hour, lifecycle.Idle)
}

func TestWithNoScreenSilenceIsNeverIdle(t *testing.T) {
	s := launch(t, "generic", false)
	s.after(genericBoot, lifecycle.Unknown)
	s.after(lifecycle.CallerDeadline, lifecycle.Stalled)
}

func TestACallToTheHubShowsLife(t *testing.T) {
	s := launch(t, "generic", false)
	s.stallLimit = time.Minute
	s.calls = 1
	s.after(time.Hour, lifecycle.Unknown)
	if s.overStallLimit(s.now) {
		t.Error("it is over its stall limit during a call")
	}
	s.suspended = true
	s.after(2*time.Minute, lifecycle.Stalled)
	if !s.overStallLimit(s.now) {
		t.Error("a call kept a suspended agent under its stall limit")
	}
}

func TestAfterAPromptAGenericAgentIsIdleOnlyWhenItReads(t *testing.T) {
	s := launch(t, "generic", true)
	s.after(genericBoot, lifecycle.Idle)
	s.tookPrompt(s.now)
	s.probed(s.now.Add(-time.Second), OnlyReading) // it began before the prompt
	s.after(time.Minute, lifecycle.Working)
	s.probed(s.now, NotReading)
	s.after(time.Minute, lifecycle.Working)
	s.probed(s.now, OnlyReading)
	s.after(0, lifecycle.Idle)
}

func TestAnInterruptKeyMarksTheTurnThatItEnds(t *testing.T) {
	for delay, want := range map[time.Duration]bool{time.Second: true, interruptWindow: false} {
		s := launch(t, "generic", true)
		s.after(genericBoot, lifecycle.Idle)
		s.tookPrompt(s.now)
		s.after(time.Minute, lifecycle.Working)
		s.pressed(s.now, []byte{'\x03'})
		s.after(delay, lifecycle.Working)
		s.probed(s.now, OnlyReading)
		if found := s.assess(s.now); !found.state || s.observed.Interrupted != want {
			t.Errorf("%s after the key it is %+v", delay, s.observed)
		}
	}
}

func TestAReportedDialogBlocksOnlyWhenItHasHadTimeToAppear(t *testing.T) {
	s := launch(t, "claude", true)
	s.report("working")
	s.after(time.Second, lifecycle.Working)
	s.report("blocked")
	s.after(dialogPatience-time.Millisecond, lifecycle.Working)
	if !s.view.DialogComing {
		t.Error("the view does not say that a dialog is coming")
	}
	s.after(time.Millisecond, lifecycle.Blocked)
}
