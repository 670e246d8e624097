package prompt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/hub/inbox"
	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/keeper/turn"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/profile"
	"github.com/belay/belay/internal/model/run"
)

// fakeDriver lists what is asked of it, and what the queue records. It is its own slot.
type fakeDriver struct {
	driver.Driver
	// busy makes the agent never ready, and full makes the trace refuse every event.
	busy, full bool
	outcome    driver.Outcome
	// earlier are the events of the agent's earlier runs.
	earlier []run.Event

	mu    sync.Mutex
	text  string
	steps []string
}

func (d *fakeDriver) step(name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.steps = append(d.steps, name)
}

func (d *fakeDriver) Capabilities() driver.Capabilities { return driver.Capabilities{Screen: true} }

func (d *fakeDriver) Reserve(ctx context.Context) (driver.Slot, driver.Seen, error) {
	if d.busy {
		<-ctx.Done()
		return nil, driver.Seen{State: lifecycle.Working}, errors.New("the agent is still working")
	}
	return d, driver.Seen{State: lifecycle.Idle}, nil
}

func (d *fakeDriver) Prepare(text string, _ bool) error {
	d.text = text
	return nil
}

func (d *fakeDriver) Send(context.Context, time.Duration) driver.Outcome {
	d.step("type " + d.text)
	time.Sleep(time.Second)
	return d.outcome
}

func (d *fakeDriver) Release() { d.step("release") }

func (d *fakeDriver) record(e run.Event) error {
	if d.full {
		return errors.New("the disk is full")
	}
	d.step(run.KindOf(e))
	return nil
}

func (d *fakeDriver) expect(t *testing.T, want ...string) {
	t.Helper()
	synctest.Wait()
	if !slices.Equal(d.steps, want) {
		t.Errorf("the steps were %q, want %q", d.steps, want)
	}
}

func findHarness(t *testing.T, name string) (profile.Profile, *harness.Harness) {
	t.Helper()
	p, findErr := harness.Find(name, "", "")
	h, err := harness.New(p)
	if err := errors.Join(findErr, err); err != nil {
		t.Fatal(err)
	}
	return p, h
}

func (d *fakeDriver) queue(t *testing.T) *Queue {
	_, h := findHarness(t, "generic")
	history := func(each func(run.Event)) error {
		for _, e := range d.earlier {
			each(e)
		}
		return nil
	}
	turns := turn.New(turn.Config{Record: func(run.Event) {}, Redact: strings.Clone, Stopping: t.Context()})
	return NewQueue(Config{Driver: d, Harness: h, Turns: turns, Pane: "pane", Record: d.record, History: history})
}

// withQueue runs a test on a fake clock, with a queue that is being served.
func withQueue(t *testing.T, d *fakeDriver, test func(t *testing.T, q *Queue)) {
	synctest.Test(t, func(t *testing.T) {
		q := d.queue(t)
		go q.Serve(t.Context())
		test(t, q)
	})
}

var (
	submitted = driver.Outcome{Verdict: run.Submitted}
	sending   = run.KindOf(run.Sending{})
	delivered = run.KindOf(run.Delivered{})
)

func request(id string) Request { return Request{ID: id, Text: "text " + id, Timeout: time.Minute} }

// withBusyAgent runs a test on a fake clock, with a queue whose first send waits for an hour.
func withBusyAgent(t *testing.T, test func(t *testing.T, q *Queue, first func() Answer)) {
	withQueue(t, &fakeDriver{busy: true}, func(t *testing.T, q *Queue) {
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

func TestPromptsAreRecordedAndThenTypedInOrderAndOnce(t *testing.T) {
	d := &fakeDriver{outcome: submitted}
	withQueue(t, d, func(t *testing.T, q *Queue) {
		for _, answer := range []func() Answer{q.Add(request("a")), q.Add(request("b")), q.Add(request("a"))} {
			if got := answer(); got.Verdict != run.Submitted {
				t.Errorf("the answer was %+v", got)
			}
		}
		d.expect(t, sending, "type text a", "release", delivered,
			"release", // while the first turn is being closed
			sending, "type text b", "release", delivered)
	})
}

func TestAPromptThatCannotBeRecordedIsNotTyped(t *testing.T) {
	d := &fakeDriver{outcome: submitted, full: true}
	withQueue(t, d, func(t *testing.T, q *Queue) {
		refusedFor(t, q.Send(t.Context(), request("a")), "the disk is full")
		d.expect(t, "release")
		d.full = false
		if got := q.Send(t.Context(), request("a")); got.Verdict != run.Submitted {
			t.Errorf("sent again, it is %+v", got)
		}
	})
}

func TestAPromptThatAnEarlierRunBeganIsNotTyped(t *testing.T) {
	r := request("a")
	d := &fakeDriver{outcome: submitted, earlier: []run.Event{&run.Sending{ID: r.ID, SHA256: run.PromptSum(r.Text)}}}
	withQueue(t, d, func(t *testing.T, q *Queue) {
		if got := q.Send(t.Context(), r); got.Verdict.OK() {
			t.Errorf("the answer was %+v", got)
		}
		d.expect(t)
	})
}

func TestARunThatNeverStartsRefusesItsPrompts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &fakeDriver{}
		q := d.queue(t)
		queued := q.Add(request("a"))
		ended, end := context.WithCancel(t.Context())
		end()
		q.Serve(ended)
		refusedFor(t, queued(), "the run is ending")
		refusedFor(t, q.Add(request("b"))(), "the run is ending")
		d.expect(t, delivered, delivered)
	})
}

func TestOnlyACancelledCallWithdrawsItsPrompt(t *testing.T) {
	for cause, want := range map[error]run.Verdict{rpc.ErrCancelled: run.NotTyped, rpc.ErrLost: run.Submitted} {
		withQueue(t, &fakeDriver{outcome: submitted}, func(t *testing.T, q *Queue) {
			call, end := context.WithCancelCause(t.Context())
			end(cause)
			if got := q.SendForCall(call, request("a")); got.Verdict != want {
				t.Errorf("after %v, the prompt is %s", cause, got.Verdict)
			}
		})
	}
}

func TestTheInboxLearnsWhetherItMayRepeatAPrompt(t *testing.T) {
	failed := driver.Failed(errors.New("no"))
	unread := failed
	unread.Unread = true
	for want, outcome := range map[error]driver.Outcome{nil: submitted, inbox.ErrUnproved: failed, inbox.ErrUnread: unread} {
		withQueue(t, &fakeDriver{outcome: outcome}, func(t *testing.T, q *Queue) {
			if err := (InboxPrompter{Queue: q}).Prompt(t.Context(), "mail"); !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		})
	}
}
