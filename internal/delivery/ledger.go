package delivery

import (
	"cmp"
	"fmt"
	"time"

	"github.com/belay/belay/internal/lifecycle"
	"github.com/belay/belay/internal/run"
)

// A Ledger holds, by ID, the result of each send that typed something.
type Ledger map[string]run.Result

// ReadLedger builds a Ledger from an agent's traces.
func ReadLedger(history func(each func(run.Event)) error) (Ledger, error) {
	l := Ledger{}
	err := history(func(e run.Event) {
		switch e := e.(type) {
		case *run.Sending:
			l[e.ID] = run.Result{
				Verdict: run.NotSubmitted, SHA256: e.SHA256, ID: e.ID,
				Reason: "the run ended while the prompt was being delivered, so the agent may or may not have taken it",
			}
		case *run.Delivered:
			if e.Verdict != run.NotTyped {
				l[e.ID] = e.Result
			}
		}
	})
	if err != nil {
		return nil, fmt.Errorf("cannot tell whether the prompt was sent before: %w", err)
	}
	return l, nil
}

// Repeat returns the answer to a send whose ID is in the ledger.
func (l Ledger) Repeat(id, sum string) (run.Result, bool) {
	first, ok := l[id]
	return repeat(first, sum), ok
}

func repeat(first run.Result, sum string) run.Result {
	if first.SHA256 != sum {
		return run.Result{
			Verdict: run.NotTyped, SHA256: sum, ID: first.ID,
			Reason: "the id was already used for another text", Hint: "give each prompt an --id of its own",
		}
	}
	first.Repeated = true
	return first
}

// proof states an outcome in the Sentinel Coordination Protocol's terms.
func proof(o outcome, locator, sender, sum string) *run.Proof {
	p := &run.Proof{
		RecordKind: "send_refusal", Locator: locator, Method: cmp.Or(o.method, "read_screen"),
		Timestamp: time.Now().UTC(), Sender: cmp.Or(sender, "operator"), Hash: sum,
	}
	switch {
	case o.verdict == run.Acknowledged:
		p.RecordKind, p.Submitted, p.Observed = "delivery", true, "DELIVERED_ACKED"
	case o.verdict == run.Submitted:
		p.RecordKind, p.Submitted, p.Observed = "delivery", true, "DELIVERED_NO_ACK"
	case o.view.State == lifecycle.Blocked:
		p.Observed = "PANE_BLOCKED_ON_PERMISSION"
	case o.verdict == run.NotSubmitted || o.view.State == lifecycle.Idle:
		p.Observed = "INPUT_BAR_ONLY"
	case o.view.State != "":
		p.Observed = "PANE_STILL_THINKING"
	default:
		return nil // refused for its text alone: the pane was not observed
	}
	return p
}
