package lifecycle

import (
	"testing"
	"time"
)

func TestMoves(t *testing.T) {
	// One row for each state, one column for each next state, both in the order of States.
	for i, legal := range []string{
		"-yyyyyyy", "-yyyyyyy", "-yyyyyyy", "-yyyyyyy", "-yyyyyyy", "-yyyyyyy", "-------y", "--------",
	} {
		for j, next := range States {
			if err := States[i].Move(next); (err == nil) != (legal[j] == 'y') {
				t.Errorf("%s to %s: %v", States[i], next, err)
			}
		}
	}
	if Idle.Move("asleep") == nil || State("").Move(Idle) == nil {
		t.Error("a state that does not exist was accepted")
	}
}

func TestGenerations(t *testing.T) {
	for meant, ok := range map[int]bool{0: true, 2: true, 1: false, 3: false} {
		if err := CheckGeneration(meant, 2); (err == nil) != ok {
			t.Errorf("generation %d of 2: %v", meant, err)
		}
	}
}

func TestPresence(t *testing.T) {
	for _, c := range []struct {
		v                Vitals
		present, overdue bool
	}{
		{Vitals{Silent: StallWindow - 1}, true, false},
		{Vitals{Silent: StallWindow}, false, true},
		{Vitals{Silent: 24 * time.Hour, Waiting: true}, true, false},
		{Vitals{Suspended: true}, false, false},
		{Vitals{Suspended: true, Waiting: true, Silent: StallWindow}, false, true},
	} {
		if c.v.Present(StallWindow) != c.present || c.v.Overdue(StallWindow) != c.overdue {
			t.Errorf("%+v: want present %t and overdue %t", c.v, c.present, c.overdue)
		}
	}
}

func TestRestart(t *testing.T) {
	for _, c := range []struct {
		e                 Ending
		onFailure, always bool
	}{
		{Ending{Reason: Exited}, false, true},
		{Ending{Reason: Exited, ExitCode: 1}, true, true},
		{Ending{Reason: Killed}, true, true},
		{Ending{Reason: StalledOut}, true, true},
		{Ending{Reason: LaunchFailed, Transient: true}, true, true},
		{e: Ending{Reason: LaunchFailed}}, {e: Ending{Reason: Stopped, ExitCode: 137}}, {e: Ending{Reason: Timeout}},
		{e: Ending{Reason: BudgetExhausted}}, {e: Ending{Reason: StopRequested}}, {e: Ending{Reason: AgentRevoked}},
		{e: Ending{Reason: Restricted}}, {e: Ending{Reason: Superseded}},
	} {
		if Never.Decide(c.e).Restart || OnFailure.Decide(c.e).Restart != c.onFailure || Always.Decide(c.e).Restart != c.always {
			t.Errorf("%+v: want on-failure %t and always %t", c.e, c.onFailure, c.always)
		}
	}
}

func TestCrashLoop(t *testing.T) {
	e, last := Ending{Reason: Killed}, Decision{}
	for range CrashLoopLimit {
		d := Always.Decide(e)
		if !d.Restart || d.Delay <= last.Delay {
			t.Fatalf("after %+v came %+v", last, d)
		}
		e.Streak, last = d.Streak, d
	}
	if d := Always.Decide(e); d.Restart || !d.CrashLoop {
		t.Errorf("at the limit: %+v", d)
	}
	if e.Lasted = time.Minute; Always.Decide(e) != (Decision{Restart: true, Delay: firstDelay, Streak: 1}) {
		t.Errorf("after a healthy run: %+v", Always.Decide(e))
	}
}
