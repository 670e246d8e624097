package harness

import (
	"cmp"
	"time"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/profile"
)

// defaultStaleMS is for a profile that sets no stale_ms.
const defaultStaleMS = 3000

const stale = "stale"

// Reading is a state, and how it was arrived at.
type Reading struct {
	// State is idle, working, blocked or unknown. Idle means ready for input.
	State lifecycle.State
	// Detail is permission, trust, login, dialog, bad_key, rate_limit, api_error or empty.
	Detail string
	// Source is osc7501, hook, title, screen, settle or none.
	Source string
	Rule   string
	// Inferred means that the agent counts as idle only because it is silent.
	Inferred bool
	// Interrupted means that the agent is idle because its turn was cancelled.
	Interrupted bool
	// Evidence has a line for each source: what it said, and whether it decided.
	Evidence []string
	// Recheck, if positive, is when the reading may change with no new evidence.
	Recheck time.Duration
}

// Classify weighs the evidence. Sources rank in the order report, hook, title,
// screen, but doubt never comes out as idle: a dialog on the screen overrules
// them all, and idle needs every source that is still believed to allow it.
func (h *Harness) Classify(e Evidence) Reading {
	w := weighing{
		Evidence: e,
		timing:   h.profile.Timing,
		report:   reportClaim(e.Report),
		hook:     h.hookClaim(e.Hook),
		title:    h.titleClaim(e.Title),
	}
	w.screen, w.draft = h.screenClaim(e.Screen)
	w.retireOldClaims()
	decide := w.known
	if h.profile.Generic {
		decide = w.generic
	}
	c := decide()
	r := Reading{State: c.state, Detail: c.detail, Source: c.source, Rule: c.rule, Recheck: w.recheck}
	r.Inferred = c.source == "settle" && c.state == lifecycle.Idle
	r.Interrupted = c.state == lifecycle.Idle && w.interrupted()
	for _, other := range w.ranked() {
		r.Evidence = append(r.Evidence, other.explain(other.source == c.source))
		if other.is(c.state) && precision(other.detail) > precision(r.Detail) && (r.Detail != "" || !c.complete) {
			r.Detail = other.detail
		}
	}
	if c.source == "settle" || c.source == "none" {
		r.Evidence = append(r.Evidence, c.explain(true))
	}
	return r
}

// weighing holds the state of one call of Classify.
type weighing struct {
	Evidence
	timing                      profile.Timing
	report, hook, title, screen claim
	draft                       string
	recheck                     time.Duration
}

func (w *weighing) ranked() []claim { return []claim{w.report, w.hook, w.title, w.screen} }

// retireOldClaims sets aside what later evidence has overtaken. A harness
// keeps its report and its title current, but fires no hook for some changes.
func (w *weighing) retireOldClaims() {
	if w.title.busy() && w.report.is(lifecycle.Idle) && w.Report.At.After(w.TitleAt) {
		w.title.aside = "the report is newer"
	}
	switch {
	case w.hook.state == "":
	case w.report.state != "" && w.report.state != w.hook.state && !w.Report.At.Before(w.HookAt):
		w.hook.aside = "the report is newer"
	case !w.hook.busy():
	case w.title.is(lifecycle.Idle) && w.TitleAt.After(w.HookAt):
		w.hook.aside = "the title is newer"
	case w.screen.is(lifecycle.Working):
		if w.hook.is(lifecycle.Blocked) && w.ScreenAt.After(w.HookAt) {
			w.hook.aside = "the work has gone on"
		}
	case w.Screen == nil && !w.Settled:
	default:
		ms := cmp.Or(w.timing.StaleMS, defaultStaleMS)
		w.recheck = max(w.left(w.HookAt, ms), w.left(w.ScreenAt, ms))
		if w.recheck == 0 {
			w.hook.aside = stale
		}
	}
}

// busy returns the best claim that the agent is working or blocked, if there is one.
func (w *weighing) busy() (claim, bool) {
	if w.screen.is(lifecycle.Blocked) {
		return w.screen, true
	}
	for _, c := range w.ranked() {
		if c.busy() {
			return c, true
		}
	}
	return claim{}, false
}

// unfinished reports whether a hook announced a turn, and only silence has followed. Any report or title that
// says idle is then older than that turn.
func (w *weighing) unfinished() bool { return w.hook.aside == stale && !w.screen.ended }

// interrupted reports whether the last turn was cancelled, as a screen rule or a hook of that name
// says. claude fires no hook then: it only reports idle where it would have reported done.
func (w *weighing) interrupted() bool {
	if w.report.rule == "done" {
		return false
	}
	inTurn := w.hook.state == lifecycle.Working || w.hook.state == lifecycle.Blocked
	return w.screen.rule == "interrupted" || w.hook.rule == "Interrupt" || inTurn && w.report.rule == "idle"
}

// known decides for a harness with its own profile, which must show that it is idle.
func (w *weighing) known() claim {
	if c, ok := w.busy(); ok {
		return c
	}
	switch {
	case w.screen.is(lifecycle.Unknown):
		return w.screen
	case w.Screen != nil && !w.screen.is(lifecycle.Idle):
		return unknown("a screen that no rule knows")
	case w.unfinished():
		return unknown("a turn whose end nothing shows")
	case !w.Paste:
		return unknown("bracketed paste being off")
	case w.report.is(lifecycle.Idle):
		return w.report
	case w.hook.is(lifecycle.Idle):
		return w.hook
	case w.Screen == nil:
		return unknown("no word from the harness")
	}
	// The box is drawn before the harness listens, so the first idle must last.
	if calm := w.left(w.ScreenAt, w.timing.CalmMS); calm > 0 && w.hook.state == "" && w.draft == "" {
		w.recheck = calm
		return unknown("a new screen that nothing confirms")
	}
	return w.screen
}

// generic decides for a program that may report nothing about its state.
func (w *weighing) generic() claim {
	if w.screen.is(lifecycle.Blocked) && !w.Settled && w.report.state == "" {
		w.screen.aside = "output is moving"
	}
	if c, ok := w.busy(); ok {
		return c
	}
	if w.unfinished() {
		return unknown("a turn whose end nothing shows")
	}
	for _, c := range w.ranked() {
		if c.is(lifecycle.Idle) || c.is(lifecycle.Unknown) {
			return c
		}
	}
	if w.Settled {
		return claim{source: "settle", rule: "quiet", state: lifecycle.Idle, seen: "settled output"}
	}
	return claim{source: "settle", rule: "output", state: lifecycle.Working, seen: "moving output"}
}

func unknown(why string) claim {
	return claim{source: "none", state: lifecycle.Unknown, seen: why}
}
