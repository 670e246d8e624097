package delivery

import (
	"cmp"
	"time"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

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
