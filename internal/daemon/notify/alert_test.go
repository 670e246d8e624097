package notify

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/internal/model/run"
)

func TestWhoNeedsAPerson(t *testing.T) {
	for name, c := range map[string]struct {
		st    run.Status
		kind  Kind
		needs bool
	}{
		"idle":        {run.Status{State: "idle"}, "", false},
		"wider":       {run.Status{State: "idle", Policy: &run.Edits{Error: "x"}}, "", true},
		"blocked":     {run.Status{State: "blocked"}, Blocked, true},
		"stalled":     {run.Status{State: "stalled"}, Stalled, true},
		"restarting":  {run.Status{State: "ended", EndReason: "killed", RestartAt: time.Now()}, "", false},
		"crash loop":  {run.Status{State: "ended", EndReason: "exited", ExitCode: new(0), CrashLoop: true}, CrashLoop, true},
		"finished":    {run.Status{State: "ended", EndReason: "exited", ExitCode: new(0)}, Stopped, false},
		"failed":      {run.Status{State: "ended", EndReason: "exited", ExitCode: new(1)}, Stopped, true},
		"by operator": {run.Status{State: "ended", EndReason: "stopped"}, Stopped, false},
		"hook edited": {run.Status{State: "ended", EndReason: "stopped", GitChanged: []string{"x"}}, Stopped, true},
		"by the hub":  {run.Status{State: "ended", EndReason: "STOP_REQUESTED"}, Stopped, true},
	} {
		if kind, needs := Of(c.st), NeedsPerson(c.st); kind != c.kind || needs != c.needs {
			t.Errorf("%s: %q, %v", name, kind, needs)
		}
	}
}

func TestAWebhookIsTriedAgainOnlyIfThatMayHelp(t *testing.T) {
	for _, c := range []struct {
		codes []int
		ok    bool
	}{{[]int{503, 204}, true}, {[]int{404}, false}, {[]int{307}, false}} {
		var calls atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.codes[min(int(calls.Add(1)), len(c.codes))-1])
		}))
		err := Settings{Webhook: server.URL + "/hush"}.Deliver(t.Context(), NewTest())
		if server.Close(); (err == nil) != c.ok || int(calls.Load()) != len(c.codes) || err != nil && strings.Contains(err.Error(), "hush") {
			t.Errorf("%v: %d calls, %v", c.codes, calls.Load(), err)
		}
	}
}

func TestBadRequestsAreRefusedWithoutTheirSecrets(t *testing.T) {
	for want, r := range map[string]Request{
		"name a command":    {},
		"not one of":        {On: []string{"idle"}, Command: []string{"true"}},
		"not found":         {Command: []string{"true --flag"}},
		"starts with https": {Webhook: "example.test/hush"},
		"cannot pass":       {Command: []string{"true"}, Env: []string{"KEY=hush"}},
	} {
		if _, err := Capture(r); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
