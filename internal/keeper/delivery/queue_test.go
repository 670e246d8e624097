package delivery

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

// busy is an agent that never stops working. Anything else that is asked of it panics.
type busy struct{ Agent }

func (busy) Glance() (View, <-chan struct{}) { return View{State: lifecycle.Working}, nil }

// withBusyAgent runs a test on a fake clock, with a queue whose first send waits for an hour.
func withBusyAgent(t *testing.T, test func(t *testing.T, q *Queue, first func() Answer)) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue(Config{
			Agent: busy{}, Locator: "pane",
			Record: func(run.Event) error { return nil }, History: func(func(run.Event)) error { return nil },
		})
		go q.Serve(t.Context())
		first := q.Add(Request{ID: "first", Text: "hi", Timeout: time.Hour})
		synctest.Wait()
		test(t, q, first)
	})
}

func refusedFor(t *testing.T, got Answer, reason string) {
	t.Helper()
	if got.Verdict != run.NotTyped || got.Reason != reason {
		t.Errorf("%s is %s: %q; want it refused with %q", got.ID, got.Verdict, got.Reason, reason)
	}
}

func TestAnExpiredSendFreesItsPlace(t *testing.T) {
	withBusyAgent(t, func(t *testing.T, q *Queue, _ func() Answer) {
		for i := range maxWaiting {
			q.Add(Request{ID: fmt.Sprint(i), Text: "hi", Timeout: time.Second})
		}
		extra := Request{ID: "extra", Text: "hi", Timeout: time.Second}
		refusedFor(t, q.Add(extra)(), "128 sends are already waiting for the agent")
		time.Sleep(2 * time.Second)
		refusedFor(t, q.Add(extra)(), "its time ran out behind earlier sends")
	})
}

func TestAWithdrawnSendSaysSo(t *testing.T) {
	withBusyAgent(t, func(t *testing.T, q *Queue, first func() Answer) {
		const reason = "it was withdrawn by its sender"
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		refusedFor(t, q.Send(ctx, Request{ID: "behind", Text: "hi", Timeout: time.Hour}), reason)
		refusedFor(t, q.Send(ctx, Request{ID: "late", Text: "hi", Timeout: time.Hour}), reason)
		q.Withdraw("first")
		refusedFor(t, first(), reason)
	})
}
