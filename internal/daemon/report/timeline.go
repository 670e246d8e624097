package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/lifecycle"
)

// thinnest is the share of the timeline below which a calm state is not drawn by itself.
const thinnest = 0.001

// A timeline is the time that a page covers.
type timeline struct {
	From, To time.Time
	drawn    map[lifecycle.State]bool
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

func newTimeline(histories []*history) timeline {
	t := timeline{drawn: map[lifecycle.State]bool{}}
	for _, h := range histories {
		for _, e := range h.runs {
			if t.From.IsZero() || e.Status.StartedAt.Before(t.From) {
				t.From = e.Status.StartedAt
			}
			if e.Until().After(t.To) {
				t.To = e.Until()
			}
		}
	}
	return t
}

// draw returns the bars of a run.
func (t timeline) draw(e evidence.Evidence) (bars []bar) {
	share := func(d time.Duration) float64 { return float64(d) / float64(max(t.To.Sub(t.From), 1)) }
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
		b.Left = 100 * share(b.From.Sub(t.From))
		b.Width = 100 * share(b.To.Sub(b.From))
		bars = append(bars, b)
		t.drawn[b.State] = true
	}
	return bars
}

// States are those that the timeline shows, besides the end.
func (t timeline) States() []lifecycle.State {
	return slices.DeleteFunc(slices.Clone(lifecycle.States), func(s lifecycle.State) bool {
		return s == lifecycle.Ended || !t.drawn[s]
	})
}

// Tick is the time at a fraction of the timeline.
func (t timeline) Tick(fraction float64) string {
	return t.Clock(t.From.Add(time.Duration(fraction * float64(t.To.Sub(t.From)))))
}

// Clock is a time, with its day if the page spans several.
func (t timeline) Clock(at time.Time) string {
	if t.From.UTC().Format(time.DateOnly) != t.To.UTC().Format(time.DateOnly) {
		return at.UTC().Format("Jan 2 15:04")
	}
	return at.UTC().Format(time.TimeOnly)
}

// Period says what the page covers.
func (t timeline) Period() string {
	return fmt.Sprintf("%s from %s UTC", evidence.Length(t.To.Sub(t.From)), t.From.UTC().Format(time.DateTime))
}

// Length is how long the state lasted.
func (b bar) Length() string { return evidence.Length(b.To.Sub(b.From)) }

// Class is the state's name in the style sheet.
func (b bar) Class() string {
	if !slices.Contains(lifecycle.States, b.State) {
		return "is-unknown"
	}
	return "is-" + string(b.State) + when(b.Failed, " is-failed")
}
