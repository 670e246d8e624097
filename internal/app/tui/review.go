package tui

import (
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

const reviewHint = "s send; u undo; l land; D discard; "

// awaitsLanding reports whether an agent has brought back work that is on no branch of the operator's yet.
func (r row) awaitsLanding() bool {
	return r.Work != nil && r.Work.Commit != "" && r.Work.Commit != r.Work.Base && r.Landed == nil
}

// reviewKeys lets a page about an agent lead to what the operator may decide after reading it.
func (c *console) reviewKeys(ctx context.Context, r row, p *paging) {
	actions := map[string]func(context.Context, row){"o": c.openResult, "c": c.openDiff}
	if r.Work != nil {
		p.hint += reviewHint
		actions["s"], actions["u"], actions["l"], actions["D"] = c.compose, c.undo, c.land, c.discard
	}
	p.other = func(key string) bool {
		act := actions[key]
		if act != nil {
			act(ctx, r)
		}
		return act != nil
	}
}

func (c *console) undo(ctx context.Context, r row) {
	c.mode = &confirming{"take back the last change of " + c.label(r.key()) + "?", func() {
		c.open(ctx, r, &paging{title: "undo in " + c.label(r.key())}, func() ([]span, int, error) {
			done, err := r.host.Client.Undo(ctx, r.target(), 0)
			c.post(ctx, func() { c.report(c.label(r.key())+": "+done.String(), err) })
			return undoneText(done), 0, err
		})
	}}
}

func undoneText(done supervisor.Undone) (text []span) {
	if len(done.Hosts) > 0 {
		text = append(text, styled(waiting, "belay cannot undo what it did at: "+strings.Join(done.Hosts, ", ")))
	}
	for _, note := range done.Notes {
		text = append(text, styled(waiting, note))
	}
	for _, f := range done.Kept {
		text = append(text, styled(urgent, "kept      "+f.Path+": "+f.Why))
	}
	for _, f := range done.Files {
		text = append(text, styled(plain, fmt.Sprintf("%-8s  %s", f.How, f.Path)))
	}
	return append(text, span{}, styled(faint, "another undo takes this one back"))
}

// discard shows what would be lost. A y counts only once that is on the page.
func (c *console) discard(ctx context.Context, r row) {
	name, p := c.label(r.key()), supervisor.DiscardParams{Target: r.target(), DryRun: true}
	page := &paging{title: "discard " + name + "?", exact: []span{styled(faint, "reading…")}}
	c.mode = page
	confirm := func(key string) bool {
		if key == "y" {
			p.DryRun = false
			c.start(ctx, r, "discarding", func() (string, error) {
				d, err := r.host.Client.Discard(ctx, p)
				if d.Until.IsZero() {
					return "discarded", err
				}
				return fmt.Sprintf("discarded; until %s, belay discard --restore %s brings it back",
					d.Until.Local().Format("Jan 2 15:04"), r.Name), err
			})
		}
		return false
	}
	go c.guarded(func() {
		d, err := r.host.Client.Discard(ctx, p)
		c.post(ctx, func() {
			if err != nil {
				page.show(failureText(err))
				return
			}
			page.show(lossText(d))
			page.hint, page.other = "y discards it; ", confirm
		})
	})()
}

func lossText(d supervisor.Discarded) (text []span) {
	for i, l := range d.Lines() {
		style := plain
		if i == 0 {
			style = bold
		}
		text = append(text, styled(style, l))
	}
	if d.Stopped {
		text = append(text, styled(waiting, "it has not ended, and would be stopped"))
	}
	return text
}

func failureText(err error) []span {
	return []span{styled(urgent, err.Error()), styled(plain, hint.Of(err))}
}

// An attempt is a landing that this console has started.
type attempt struct {
	// of is the agent's status at the start.
	of   supervisor.Status
	page *paging
	// result is nil while it is under way.
	result *supervisor.Landing
}

// attempt returns the landing that is under way, or the last one if it failed and the agent has not moved on since.
func (r row) attempt() *attempt {
	a := r.host.attempts[r.Name]
	if a == nil || a.result == nil {
		return a
	}
	same := a.of.RunID == r.RunID && a.of.Work != nil && r.Work != nil && a.of.Work.Commit == r.Work.Commit
	if !same || r.Landed != nil || r.State == lifecycle.Working || a.result.Outcome.ExitCode() == 0 {
		return nil
	}
	return a
}

func (a *attempt) state() string {
	if a.result == nil {
		return "landing"
	}
	return "not landed: " + strings.ReplaceAll(string(a.result.Outcome), "_", " ")
}

func (c *console) land(ctx context.Context, r row) {
	if a := r.attempt(); a != nil {
		c.mode = a.page
		return
	}
	c.mode = &confirming{"merge, check and land the work of " + c.label(r.key()) + "?", func() {
		c.startLanding(ctx, r, supervisor.LandOptions{})
	}}
}

// startLanding shows a page that the operator may leave, since a check can take long.
func (c *console) startLanding(ctx context.Context, r row, o supervisor.LandOptions) {
	name := c.label(r.key())
	a := &attempt{of: *r.Status, page: &paging{title: "the landing of " + name}}
	a.page.show([]span{styled(faint, "merging and checking… This goes on if you leave the page.")})
	r.host.attempts[r.Name] = a
	c.mode = a.page
	go c.guarded(func() {
		l, err := r.host.Client.Land(ctx, r.Name, o)
		if err != nil {
			l = supervisor.Landing{Outcome: run.LandingFailed, Error: err.Error(), Hint: hint.Of(err)}
		}
		c.post(ctx, func() {
			a.result = &l
			text := landingText(l)
			a.page.show(text)
			c.offerAfter(ctx, r, a)
			if c.mode != mode(a.page) {
				c.message = styled(text[0].style, name+": "+text[0].text)
			}
		})
	})()
}

// offerAfter gives the page of a landing that failed its keys.
func (c *console) offerAfter(ctx context.Context, r row, a *attempt) {
	l := a.result
	if l.Outcome.ExitCode() == 0 || l.HandedBack {
		return
	}
	keys := map[string]supervisor.LandOptions{"L": {}}
	a.page.hint = "L tries again; "
	if l.Outcome == run.LandingConflict || l.Outcome == run.LandingCheckFailed {
		keys["H"] = supervisor.LandOptions{HandBack: true}
		a.page.hint = "H hands it back to the agent; " + a.page.hint
	}
	a.page.other = func(key string) bool {
		o, ok := keys[key]
		if ok {
			c.startLanding(ctx, r, o)
		}
		return ok
	}
}

func landingText(l supervisor.Landing) (text []span) {
	switch l.Outcome {
	case run.LandingDone:
		checked := "no check"
		if l.Check != nil {
			checked = l.Check.Command + " passed"
		}
		text = []span{styled(bold, fmt.Sprintf("landed on %s as %.12s (%s)", l.Branch, l.Commit, checked))}
	case run.LandingAlready:
		text = []span{styled(bold, "it is already on "+l.Branch)}
	case run.LandingEmpty:
		text = []span{styled(bold, "it changes nothing on "+l.Branch)}
	default:
		text = []span{styled(urgent, l.Error), styled(plain, l.Hint)}
	}
	for _, note := range l.Notes {
		text = append(text, styled(waiting, note))
	}
	if len(l.Conflicts) > 0 {
		text = append(text, quoted("Conflicts", strings.Join(l.Conflicts, "\n"), 0)...)
	}
	if l.Outcome == run.LandingCheckFailed && l.Check.Output != "" {
		text = append(text, quoted("Output of the check", l.Check.Output, 0)...)
	}
	return text
}

// leave quits, and first asks if that would cut a landing off.
func (c *console) leave() {
	for _, h := range c.hosts {
		for name, a := range h.attempts {
			if a.result == nil {
				question := "quit, and give up the landing of " + c.label(agentKey{h, name}) + "?"
				c.mode = &confirming{question, func() { c.quit = true }}
				return
			}
		}
	}
	c.quit = true
}
