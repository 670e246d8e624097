package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/lifecycle"
)

const (
	// maxEarlier is how many of an agent's earlier runs are told in full.
	maxEarlier = 10
	// thinnest is the share of the timeline below which a calm state is not drawn by itself.
	thinnest = 0.001
)

type page struct {
	Summary  string
	From, To time.Time
	Problems []Problem
	Agents   []agent
	// States are those that the timeline shows.
	States []lifecycle.State
}

// A Problem is one line at the top of the page. One with no Anchor is not about a run on the page.
type Problem struct{ Who, Anchor, Text string }

type agent struct {
	Name, Anchor string
	Latest       evidence.Evidence
	// Runs are the most recent runs, the latest first, and Older counts the rest.
	Runs     []evidence.Evidence
	Older    int
	Tokens   int64
	Problems int
	Bars     []bar
}

// bar is a stretch of the timeline, or with no length the end of a run.
type bar struct {
	State    lifecycle.State
	Label    string
	From, To time.Time
	// Left and Width are percentages.
	Left, Width float64
	Failed      bool
}

// Missed is a host whose runs could not be fetched.
type Missed struct {
	Host  string `json:"host"`
	Error string `json:"error"`
}

// Problem returns the line that the page shows for the host.
func (m Missed) Problem() Problem {
	return Problem{Who: m.Host, Text: "its agents are left out: " + m.Error}
}

func newPage(runs []evidence.Evidence, others []Problem) page {
	p := page{Problems: slices.Clone(others)}
	runs = slices.Clone(runs)
	slices.SortStableFunc(runs, func(a, b evidence.Evidence) int {
		return cmp.Or(
			cmp.Compare(a.Launch.Host, b.Launch.Host),
			cmp.Compare(a.Status.Name, b.Status.Name),
			b.Status.Generation-a.Status.Generation,
		)
	})
	for i, e := range runs {
		if i == 0 || e.Status.StartedAt.Before(p.From) {
			p.From = e.Status.StartedAt
		}
		if e.Until().After(p.To) {
			p.To = e.Until()
		}
	}
	for rest := runs; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Status.Name == rest[0].Status.Name && rest[n].Launch.Host == rest[0].Launch.Host {
			n++
		}
		p.add(rest[:n], runs[0].Launch.Host != runs[len(runs)-1].Launch.Host)
		rest = rest[n:]
	}
	slices.SortStableFunc(p.Agents, func(a, b agent) int { return min(b.Problems, 1) - min(a.Problems, 1) })
	running := 0
	for _, a := range p.Agents {
		if a.Latest.Status.State != lifecycle.Ended {
			running++
		}
	}
	p.States = slices.DeleteFunc(slices.Clone(lifecycle.States), func(s lifecycle.State) bool {
		return s == lifecycle.Ended || !slices.ContainsFunc(p.Agents, func(a agent) bool {
			return slices.ContainsFunc(a.Bars, func(b bar) bool { return b.State == s })
		})
	})
	p.Summary = fmt.Sprintf("%s, %d running; %s; %s", evidence.Count(len(p.Agents), "agent"), running,
		evidence.Count(len(runs), "run"), evidence.Count(len(p.Problems), "problem"))
	return p
}

// add takes one agent's runs, the latest first.
func (p *page) add(runs []evidence.Evidence, withHost bool) {
	a := agent{
		Name:   runs[0].Status.Name,
		Anchor: fmt.Sprint("agent-", len(p.Agents)+1),
		Latest: runs[0],
		Runs:   runs[:min(len(runs), maxEarlier+1)],
	}
	a.Older = len(runs) - len(a.Runs)
	if withHost {
		a.Name += "@" + scrub.Line(runs[0].Launch.Host, 100)
	}
	for _, e := range slices.Backward(runs) {
		a.Tokens += e.Tally.Tokens.Input + e.Tally.Tokens.Output
		a.Bars = append(a.Bars, p.bars(e)...)
	}
	for _, e := range runs {
		who := a.Name
		if len(runs) > 1 {
			who = fmt.Sprintf("%s, run %d", a.Name, e.Status.Generation)
		}
		for _, text := range e.Problems {
			p.Problems = append(p.Problems, Problem{who, a.Anchor, text})
			a.Problems++
		}
	}
	p.Agents = append(p.Agents, a)
}

func (p *page) bars(e evidence.Evidence) (bars []bar) {
	share := func(d time.Duration) float64 { return float64(d) / float64(max(p.To.Sub(p.From), 1)) }
	for i, span := range e.Timeline {
		label := strings.TrimSuffix(string(span.State)+": "+span.Detail, ": ")
		b := bar{State: span.State, Label: label, From: span.From, To: e.Until()}
		if i+1 < len(e.Timeline) {
			b.To = e.Timeline[i+1].From
		}
		if b.State == lifecycle.Ended {
			b.Label = fmt.Sprintf("run %d: %s", e.Status.Generation, e.Outcome())
			b.Failed = e.Failed()
		}
		// States that flicker faster than can be drawn go to the one before them.
		mergeable := b.State.Booted() && b.State != lifecycle.Blocked && i+1 < len(e.Timeline)
		if n := len(bars); n > 1 && mergeable && share(b.To.Sub(bars[n-1].From)) < thinnest {
			b.State = bars[n-1].State
			b.Label = bars[n-1].Label
			b.From = bars[n-1].From
			bars = bars[:n-1]
		}
		b.Left = 100 * share(b.From.Sub(p.From))
		b.Width = 100 * share(b.To.Sub(b.From))
		bars = append(bars, b)
	}
	return bars
}

// Tick is the time at a fraction of the timeline.
func (p page) Tick(fraction float64) string {
	return p.Clock(p.From.Add(time.Duration(fraction * float64(p.To.Sub(p.From)))))
}

// Clock is a time, with its day if the page spans several.
func (p page) Clock(t time.Time) string {
	if p.From.UTC().Format(time.DateOnly) != p.To.UTC().Format(time.DateOnly) {
		return t.UTC().Format("Jan 2 15:04")
	}
	return t.UTC().Format(time.TimeOnly)
}

// Period says what the page covers.
func (p page) Period() string {
	return fmt.Sprintf("%s from %s UTC", evidence.Length(p.To.Sub(p.From)), p.From.UTC().Format(time.DateTime))
}

func (b bar) Length() string { return evidence.Length(b.To.Sub(b.From)) }

func lines(text []string) string { return scrub.Text(strings.Join(text, "\n")) }
