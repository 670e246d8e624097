package tui

import (
	"testing"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

func TestARowIsMarkedByItsOutcome(t *testing.T) {
	stopped := func(turn run.Turn) run.Status {
		return run.Status{State: lifecycle.Ended, EndReason: lifecycle.Stopped, ExitCode: new(0), Turn: &turn}
	}
	for want, st := range map[string]run.Status{
		"! idle (bad_key)":       {State: lifecycle.Idle, Detail: run.BadKey},
		"! working (rate_limit)": {State: lifecycle.Working, Detail: run.RateLimit},
		"! failed":               stopped(run.Turn{Outcome: run.Failed, Detail: run.APIError}),
		"! interrupted":          stopped(run.Turn{}),
		"  stopped":              stopped(run.Turn{Outcome: run.Done}),
	} {
		r := row{&host{}, &st}
		mark, _ := r.marker()
		if got := mark + " " + stateText(r); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
