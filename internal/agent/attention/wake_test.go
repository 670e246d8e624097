package attention

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func seen(state lifecycle.State, detail, transcript string) Observation {
	return Observation{Facts: run.Facts{Status: run.Status{State: state, Detail: detail, StartedAt: start}}, Now: start, Screen: transcript, Transcript: transcript}
}

func with(o Observation, change func(*Observation)) Observation {
	change(&o)
	return o
}

func ended(reason lifecycle.Reason, code int, transcript string) Observation {
	return with(seen(lifecycle.Ended, "", transcript), func(o *Observation) { o.EndReason, o.ExitCode = reason, &code })
}

func summary(s api.WakeState) string {
	return fmt.Sprint(s.State, " ", s.Wake, " ", s.Budget, " ", s.Reasons)
}

func TestOf(t *testing.T) {
	const busy, quiet = "WORKING 0 silent [ALL_CLEAR]", "IDLE 1 compact [STALE_HASH]"
	dirty := func(o *Observation) { o.Dirty = []string{"src/a", "src2/b"} }
	standing := func(o *Observation) { o.Standing = Standing("go\nQA_COMPLETE") }
	for i, c := range []struct {
		Observation
		want string
	}{
		{seen(lifecycle.Working, "", "1. a list\npanic: missing\nQA_COMPLETE"), busy},
		{seen(lifecycle.Idle, "", "1. a list\npanic: missing\nnothing is BLOCKED\nBLOCKED tasks are listed"), quiet},
		{seen(lifecycle.Idle, "", "> say QA_COMPLETE when done\n● Not yet."), quiet},
		{seen(lifecycle.Idle, "", "● QA_COMPLETE\n> now the next\n● Looked."), quiet},
		{with(seen(lifecycle.Idle, "", "> end with\n  QA_COMPLETE\n● No."), func(o *Observation) { o.Quoted = 1 }), quiet},
		{with(seen(lifecycle.Idle, "", "> end with\n  QA_COMPLETE\n● QA_COMPLETE"), func(o *Observation) { o.Quoted = 1 }), "QA_COMPLETE 1 compact [COMPLETION_MARKER]"},
		{seen(lifecycle.Idle, "", "• **DEV_COMPLETE_QA_PENDING**: 3 files\n\n✻ Worked for 3s"), "DEV_COMPLETE_QA_PENDING 1 compact [COMPLETION_MARKER]"},
		{seen(lifecycle.Idle, "", "BLOCKED: no database"), "BLOCKED 1 diagnostic [BLOCKER_MARKER]"},
		{seen(lifecycle.Idle, "rate_limit", ""), "BLOCKED 1 diagnostic [BLOCKER_MARKER rate_limit]"},
		{seen(lifecycle.Working, "bad_key", ""), "BLOCKED 1 diagnostic [BLOCKER_MARKER bad_key]"},
		{seen(lifecycle.Working, "rate_limit", ""), "BLOCKED 1 diagnostic [BLOCKER_MARKER rate_limit]"},
		{seen(lifecycle.Idle, "", "QA_COMPLETE\nbash-5.2$ true\nbash-5.2$"), quiet},
		{with(seen(lifecycle.Idle, "", "go\nQA_COMPLETE\nmore\nok"), standing), quiet},
		{with(seen(lifecycle.Idle, "", "go\nQA_COMPLETE\ngo\nQA_COMPLETE\nok"), standing), "QA_COMPLETE 1 compact [COMPLETION_MARKER]"},
		{seen(lifecycle.Blocked, "login", ""), "BLOCKED 1 diagnostic [BLOCKER_MARKER login]"},
		{seen(lifecycle.Blocked, "permission", ""), "WAITING_APPROVAL 1 diagnostic [APPROVAL_MARKER]"},
		{seen(lifecycle.Unknown, "", "Thinking..."), "UNKNOWN_NEEDS_READ 1 compact [AMBIGUOUS_STATE]"},
		{seen(lifecycle.Stalled, "silent", "Thinking..."), "UNKNOWN_NEEDS_READ 1 diagnostic [LIVENESS_MIMIC]"},
		{ended(lifecycle.Killed, 137, "QA_COMPLETE"), "CRASHED 1 forensic [CRASH_MARKER killed RUNNER_NOT_ALIVE]"},
		{ended(lifecycle.Exited, 0, "QA COMPLETE"), "QA_COMPLETE 1 compact [COMPLETION_MARKER RUNNER_NOT_ALIVE]"},
		{ended(lifecycle.Stopped, 143, "Thinking..."), "IDLE 1 compact [RUNNER_NOT_ALIVE]"},
		{with(seen(lifecycle.Working, "", ""), dirty), "BLOCKED 1 diagnostic [DIRTY_OUT_OF_SCOPE src2/b]"},
		{with(ended(lifecycle.Exited, 3, ""), dirty), "CRASHED 1 forensic [CRASH_MARKER exited RUNNER_NOT_ALIVE DIRTY_OUT_OF_SCOPE src2/b]"},
		{with(seen(lifecycle.Working, "", ""), func(o *Observation) { o.ScreenErr = errors.New("x") }), "UNKNOWN_NEEDS_READ 1 diagnostic [CAPTURE_FAILED x]"},
		{with(seen(lifecycle.Working, "", ""), func(o *Observation) { o.GitErr = errors.New("x") }), "UNKNOWN_NEEDS_READ 1 diagnostic [GIT_FAILED x]"},
	} {
		if got := summary(Of(c.Observation, api.Watch{Scope: []string{"./src/"}, Scoped: true, Audit: time.Hour}, nil)); got != c.want {
			t.Errorf("case %d: got %s, want %s", i, got, c.want)
		}
	}
}

func TestAnEmptyScopeAllowsNothing(t *testing.T) {
	o := with(seen(lifecycle.Working, "", ""), func(o *Observation) { o.Dirty = []string{"a"} })
	if scoped, free := Of(o, api.Watch{Scoped: true, Audit: time.Hour}, nil), Of(o, api.Watch{Audit: time.Hour}, nil); scoped.State != blocked || free.Wake != 0 {
		t.Errorf("got %s and, with no scope, %s", summary(scoped), summary(free))
	}
}

func TestTheAuditNeitherSlidesNorHides(t *testing.T) {
	w := api.Watch{Audit: 10 * time.Minute}
	var last *api.WakeState
	for _, c := range []struct {
		minute, due time.Duration
		Observation
		want string
	}{
		{1, 10, seen(lifecycle.Working, "", "a"), "WORKING 0 silent [ALL_CLEAR] false"},
		{9, 10, seen(lifecycle.Working, "", "a"), "WORKING 0 silent [ALL_CLEAR] false"},
		{11, 20, seen(lifecycle.Working, "", "b"), "WORKING 1 compact [MANDATORY_AUDIT interval elapsed] true"},
		{12, 20, seen(lifecycle.Working, "", "b"), "WORKING 0 silent [ALL_CLEAR] false"},
		{20, 30, ended(lifecycle.Killed, 137, "b"), "CRASHED 1 forensic [CRASH_MARKER killed RUNNER_NOT_ALIVE MANDATORY_AUDIT interval elapsed] false"},
	} {
		c.Now = start.Add(c.minute * time.Minute)
		last = new(Of(c.Observation, w, last))
		if got := fmt.Sprint(summary(*last), " ", last.ScreenChanged); got != c.want || last.NextAudit.Sub(start) != c.due*time.Minute {
			t.Errorf("at minute %d: got %s, due %s", c.minute, got, last.NextAudit)
		}
	}
}
