package prompt

import (
	"cmp"
	"slices"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

// proof states an outcome in the Sentinel Coordination Protocol's terms.
func proof(o driver.Outcome, locator, sender, sum string) *run.Proof {
	p := &run.Proof{
		RecordKind: "send_refusal", Locator: locator, Method: cmp.Or(o.Method, "read_screen"),
		Timestamp: time.Now().UTC(), Sender: cmp.Or(sender, "operator"), Hash: sum,
	}
	switch {
	case o.Verdict == run.Acknowledged:
		p.RecordKind, p.Submitted, p.Observed = "delivery", true, "DELIVERED_ACKED"
	case o.Verdict == run.Submitted:
		p.RecordKind, p.Submitted, p.Observed = "delivery", true, "DELIVERED_NO_ACK"
	case o.Seen.State == lifecycle.Blocked:
		p.Observed = "PANE_BLOCKED_ON_PERMISSION"
	case o.Verdict == run.NotSubmitted || o.Seen.State == lifecycle.Idle:
		p.Observed = "INPUT_BAR_ONLY"
	case o.Seen.State != "":
		p.Observed = "PANE_STILL_THINKING"
	default:
		return nil // refused for its text alone: the pane was not observed
	}
	return p
}

// quote returns the end of a screen, for an error.
func quote(s adapters.Screen) []string {
	lines := slices.DeleteFunc(slices.Clone(s.Lines), func(l string) bool { return l == "" })
	return lines[max(0, len(lines)-15):]
}
