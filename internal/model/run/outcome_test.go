package run

import (
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/lifecycle"
)

func factsOf(t *testing.T, events ...Event) Facts {
	t.Helper()
	var f Facts
	if _, created := events[0].(Created); !created {
		events = append([]Event{Created{}}, events...)
	}
	for _, e := range events {
		if err := f.Add(e, time.Unix(1, 0)); err != nil {
			t.Fatal(err)
		}
	}
	return f
}

func TestJudge(t *testing.T) {
	end := func(reason lifecycle.Reason, code int, why string) Event {
		return Ended{Reason: reason, ExitCode: &code, Error: why, TreeGone: true}
	}
	var (
		foreground  = Created{Owner: proc.ID{PID: 1}}
		idle        = Observed{State: lifecycle.Idle, Source: "osc7501"}
		working     = Observed{State: lifecycle.Working, Source: "hook"}
		printing    = Observed{State: lifecycle.Working, Source: "settle"}
		loading     = Observed{State: lifecycle.Working, Source: "title", Loading: true}
		unknown     = Observed{State: lifecycle.Unknown}
		dialog      = Observed{State: lifecycle.Blocked, Detail: "permission"}
		failed      = Observed{State: lifecycle.Idle, Detail: APIError}
		cancelled   = Observed{State: lifecycle.Idle, Interrupted: true}
		badKey      = Observed{State: lifecycle.Working, Detail: BadKey, Source: "screen"}
		limited     = Observed{State: lifecycle.Working, Detail: RateLimit, Source: "screen"}
		acked       = Delivered{Result: Result{ID: BootPrompt, Verdict: Acknowledged}}
		submitted   = Delivered{Result: Result{ID: "2", Verdict: Submitted}}
		undelivered = Delivered{Result: Result{ID: BootPrompt, Verdict: NotTyped}}
		unproven    = Delivered{Result: Result{ID: BootPrompt, Verdict: NotSubmitted}}
		stopping    = Stopping{Reason: lifecycle.Stopped}
		quit        = end(lifecycle.Stopped, 0, "")
		terminated  = end(lifecycle.Stopped, 143, "")
		exited      = end(lifecycle.Exited, 0, "")
	)
	for name, c := range map[string]struct {
		events []Event
		want   Outcome
		code   int
		says   string
	}{
		"at work":                     {[]Event{working, acked}, "", 0, ""},
		"never given work":            {[]Event{idle}, "", 0, ""},
		"retrying at a rate limit":    {[]Event{limited, acked}, "", 0, ""},
		"retrying with a bad key":     {[]Event{badKey, acked}, Failed, 1, "bad_key"},
		"idle after a turn":           {[]Event{working, acked, idle}, Done, 0, ""},
		"idle before the delivery":    {[]Event{working, failed, acked, idle, quit}, Failed, 1, "api_error"},
		"stopped after a turn":        {[]Event{foreground, working, acked, idle, stopping, terminated}, Done, 0, ""},
		"stopped with no turn":        {[]Event{idle, printing, stopping, terminated}, Done, 0, ""},
		"stopped as it loads":         {[]Event{idle, loading, stopping, terminated}, Done, 0, ""},
		"prompted as it loads":        {[]Event{loading, working, stopping, quit}, Interrupted, 1, "cut off"},
		"stopped after a failure":     {[]Event{working, acked, failed, stopping, quit}, Failed, 1, "api_error"},
		"a failure leaves the screen": {[]Event{working, acked, failed, idle, exited}, Failed, 1, "api_error"},
		"a later turn mends it":       {[]Event{working, acked, failed, working, submitted, idle, quit}, Done, 0, ""},
		"stopped with a bad key":      {[]Event{badKey, acked, stopping, terminated}, Failed, 1, "refused the key"},
		"stopped in a turn":           {[]Event{working, acked, stopping, quit}, Interrupted, 1, "cut off"},
		"stopped with no grace":       {[]Event{printing, submitted, terminated}, Interrupted, 143, "cut off"},
		"stopped in a typed turn":     {[]Event{idle, working, stopping, quit}, Interrupted, 1, "cut off"},
		"stopped with no end in view": {[]Event{working, acked, unknown, quit}, Interrupted, 1, "cut off"},
		"stopped at a dialog":         {[]Event{working, acked, dialog, stopping, quit}, Blocked, 121, "permission"},
		"cancelled":                   {[]Event{working, acked, cancelled, idle, quit}, Interrupted, 1, "interrupted"},
		"cancelled, as shows later":   {[]Event{working, acked, idle, cancelled, quit}, Interrupted, 1, "interrupted"},
		"a command stopped":           {[]Event{foreground, unknown, quit}, Interrupted, 1, ""},
		"aborted":                     {[]Event{idle, end(lifecycle.Stopped, 0, "a signal")}, Interrupted, 1, ""},
		"its manager has ended":       {[]Event{Created{Manager: "m"}, idle, end(lifecycle.Stopped, 0, "gone")}, Done, 0, ""},
		"its team is done":            {[]Event{idle, end(lifecycle.Stopped, 143, TeamDone)}, Done, 0, ""},
		"never prompted":              {[]Event{idle, undelivered, quit}, Failed, 125, "did not go in"},
		"prompt without proof":        {[]Event{idle, unproven, quit}, Failed, 125, "not seen to go in"},
		"exited unprompted":           {[]Event{undelivered, exited}, Failed, 125, "did not go in"},
		"exited as its answer":        {[]Event{printing, submitted, exited}, Done, 0, ""},
		"exited past a dialog":        {[]Event{dialog, exited}, Done, 0, ""},
		"exited in a turn":            {[]Event{working, acked, exited}, Interrupted, 1, "middle"},
		"exited with a code":          {[]Event{idle, end(lifecycle.Exited, 7, "")}, Failed, 7, ""},
		"killed":                      {[]Event{idle, end(lifecycle.Killed, 0, "a reboot")}, Failed, 1, ""},
		"out of time":                 {[]Event{limited, acked, end(lifecycle.Timeout, 0, "")}, Failed, 124, "rate_limit"},
		"out of budget":               {[]Event{idle, end(lifecycle.BudgetExhausted, 0, "")}, Failed, 122, ""},
		"stopped by the hub":          {[]Event{idle, end(lifecycle.StopRequested, 0, "")}, Interrupted, 123, ""},
		"not launched":                {[]Event{Ended{Reason: lifecycle.LaunchFailed}}, Failed, 125, ""},
	} {
		got := factsOf(t, c.events...).Judge()
		if got.Outcome != c.want || got.ExitCode != c.code || !strings.Contains(got.Why, c.says) {
			t.Errorf("%s: got %+v, want %q, code %d and %q", name, got, c.want, c.code, c.says)
		}
	}
}

func TestNoRunFollowsOneWhoseTreeMayLive(t *testing.T) {
	for _, gone := range []bool{true, false} {
		f := factsOf(t, Ended{Reason: lifecycle.Exited, ExitCode: new(1), TreeGone: gone})
		if got := f.Next(lifecycle.Always).Restart; got != gone {
			t.Errorf("with the tree gone: %t, a restart: %t", gone, got)
		}
	}
}
