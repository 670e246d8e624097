package report

import (
	"fmt"
	"slices"

	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
)

// total is the cost of all agents on the page.
type total struct {
	// usd adds up the charges that have a price, and priced counts them.
	usd    float64
	priced int
	// Unknown counts the agents whose cost is not known in full. Missing counts hosts and exports that are left out.
	Unknown, Missing int
	reported         bool
}

func (t *total) add(runs []evidence.Evidence, spent run.Spend) {
	for _, c := range spent {
		if c.USD != nil {
			t.usd += *c.USD
			t.priced++
		}
	}
	t.reported = t.reported || spent.Reported()
	if costOf(runs, spent) == nil && slices.ContainsFunc(runs, started) {
		t.Unknown++
	}
}

// costOf returns an agent's cost, or nil if any part of it is not known.
func costOf(runs []evidence.Evidence, spent run.Spend) *float64 {
	if slices.ContainsFunc(runs, func(e evidence.Evidence) bool { return e.Work == nil || e.Fault != nil }) {
		return nil
	}
	return spent.Cost()
}

// Figure is the total, or "Unknown" if any part is.
func (t total) Figure() string {
	if t.priced == 0 || t.Unknown+t.Missing > 0 {
		return "Unknown"
	}
	return run.FormatUSD(&t.usd)
}

// Note says what is known of an unknown total, and whose figures it has.
func (t total) Note() string {
	return evidence.Join("; ",
		when(t.priced > 0 && t.Unknown+t.Missing > 0, "at least "+run.FormatUSD(&t.usd)),
		when(t.Unknown > 0, fmt.Sprint("not known for ", evidence.Count(t.Unknown, "agent"))),
		when(t.Missing > 0, "some agents are left out"),
		when(t.reported, "with agents' own figures"))
}
