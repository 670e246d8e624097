package harness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/profile"
)

// Report is an OSC 7501 status report.
type Report struct {
	State, Kind string
	// Message is already decoded.
	Message string
	At      time.Time
}

// Evidence is all that is known of an agent at one moment.
type Evidence struct {
	Now time.Time
	// Report is the latest status report. It is zero if there was none, or it was cleared.
	Report Report
	// Hook is the latest event that had a State.
	Hook    Event
	HookAt  time.Time
	Title   string
	TitleAt time.Time
	// Screen is nil where it cannot be read, and before the first read.
	Screen *adapters.Screen
	// ScreenAt is when the screen last changed.
	ScreenAt time.Time
	// Paste means that bracketed paste is on.
	Paste bool
	// Settled means that there has been no output for a moment.
	Settled bool
}

// left returns how much remains of a span that began at the given time.
func (e Evidence) left(since time.Time, ms int) time.Duration {
	if since.IsZero() {
		return 0
	}
	return max(0, since.Add(time.Duration(ms)*time.Millisecond).Sub(e.Now))
}

// claim is what one source says. Its state is empty if it says nothing.
type claim struct {
	source, rule string
	state        lifecycle.State
	detail       string
	// complete means that the source would have named an error if there were one.
	complete bool
	// ended means that the screen shows a turn to be over, and not just the box that is always there.
	ended bool
	// seen describes the evidence. aside says why the claim is not believed, if it is not.
	seen, aside string
}

// is reports whether the claim is believed and has that state.
func (c claim) is(s lifecycle.State) bool { return c.aside == "" && c.state == s }

func (c claim) busy() bool { return c.is(lifecycle.Working) || c.is(lifecycle.Blocked) }

func (c claim) explain(decided bool) string {
	line := c.source + ": " + cmp.Or(c.seen, "nothing")
	if c.state != "" {
		line += " means " + string(c.state)
	}
	if c.detail != "" {
		line += " (" + c.detail + ")"
	}
	switch {
	case decided:
		line += "; decided"
	case c.aside != "":
		line += "; set aside: " + c.aside
	}
	return line
}

func reportClaim(r Report) claim {
	c := claim{source: "osc7501", rule: r.State}
	switch r.State {
	case "":
		return c
	case "idle", "done":
		c.state = lifecycle.Idle
	case "error":
		c.state, c.detail = lifecycle.Idle, failure(r.Message)
	case "working":
		c.state = lifecycle.Working
	case "blocked":
		c.state, c.detail = lifecycle.Blocked, dialog
		switch {
		case r.Kind == "auth" && strings.Contains(r.Message, "run /login"):
			// A turn has failed. There is no dialog, and the box takes input.
			c.state, c.detail = lifecycle.Idle, badKey
		case strings.HasPrefix(r.Message, "trust "):
			c.detail = trust
		case r.Kind == "permission":
			c.detail = permission
		case r.Kind == "auth":
			c.detail = login
		}
	}
	c.seen = fmt.Sprintf("%.120q", strings.TrimSpace(r.State+" "+r.Message))
	return c
}

func (h *Harness) hookClaim(e Event) claim {
	reportsErrors := func(r profile.HookRule) bool { return r.Event == e.Name && r.Error != "" }
	complete := slices.ContainsFunc(h.profile.Hooks, reportsErrors)
	return claim{source: "hook", rule: e.Name, state: e.State, detail: e.Detail, complete: complete, seen: e.Name}
}

func (h *Harness) titleClaim(title string) claim {
	if title == "" {
		return claim{source: "title"}
	}
	c := h.firstRule("title", map[profile.Region]string{profile.InTitle: title})
	c.seen = fmt.Sprintf("%.120q", title)
	return c
}

func (h *Harness) screenClaim(s *adapters.Screen) (c claim, draft string) {
	if s == nil {
		return claim{source: "screen", seen: "not read"}, ""
	}
	v := h.view(*s)
	c = h.firstRule("screen", v.regions)
	c.seen = "rule " + c.rule
	if c.state == "" {
		c.seen = "no rule matches"
	}
	return c, v.draft
}
