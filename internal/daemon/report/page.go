package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/lifecycle"
)

// maxEarlier is how many of an agent's earlier runs are told in full.
const maxEarlier = 10

// page is what both templates are given.
type page struct {
	timeline
	Made    time.Time
	Summary string
	// Rows are the agents, and whatever else needs a line at the top. The most urgent come first.
	Rows     []row
	Agents   []*agent
	Problems []problem
	Total    total
	Exports  []exportWords
}

// A row is one line of the page's overview. Agent is nil if no run is behind it.
type row struct {
	Who string
	standing
	Agent *agent
}

type problem struct{ Who, Text string }

type agent struct {
	Name, Anchor string
	Latest       evidence.Evidence
	standing
	// From names the export of the latest run, if it is from one.
	From string
	// Runs are the most recent runs, the latest first, and Older counts the rest.
	Runs  []evidence.Evidence
	Older int
	// Concerns are the problems that the standing does not tell already.
	Concerns []string
	Landings []evidence.Landing
	Tokens   int64
	Bars     []bar
	key      evidence.PublicKey
	story
}

type exportWords struct {
	Name string
	Source
}

func newPage(r Report) page {
	p := page{Made: r.Time}
	histories := merge(r.Sources)
	p.timeline = newTimeline(histories)
	for i := range r.Sources {
		p.addSource(&r.Sources[i])
	}
	for _, m := range r.Missed {
		p.addRow(m.Host, standing{missing, "its agents are left out: " + m.Error})
		p.Total.Missing++
	}
	runs, running := 0, 0
	for _, h := range histories {
		p.addAgent(h)
		runs += len(h.runs)
		if h.latest().Status.State != lifecycle.Ended {
			running++
		}
	}
	shareTaskNews(p.Rows)
	slices.SortStableFunc(p.Rows, func(a, b row) int { return cmp.Compare(a.Kind, b.Kind) })
	for _, r := range p.Rows {
		if r.Agent != nil {
			p.Agents = append(p.Agents, r.Agent)
		}
	}
	p.Summary = fmt.Sprintf("%s, %d running; %s; %s", evidence.Count(len(p.Agents), "agent"), running,
		evidence.Count(runs, "run"), evidence.Count(len(p.Problems), "problem"))
	return p
}

// addRow adds a line for a problem that has no run.
func (p *page) addRow(who string, s standing) {
	who, s.Why = scrub.Line(who, 200), scrub.Line(s.Why, 1500)
	if !slices.Contains(p.Problems, problem{who, s.Why}) { // the same export may be given twice
		p.Rows = append(p.Rows, row{Who: who, standing: s})
		p.Problems = append(p.Problems, problem{who, s.Why})
	}
}

// addSource adds what a source tells besides its runs.
func (p *page) addSource(s *Source) {
	if s.Path != "" {
		p.Exports = append(p.Exports, exportWords{s.name(), *s})
	}
	if f := s.Fault; f != nil {
		why := "This export was changed or damaged after it was signed, so nothing from it is shown."
		if f.Damage == evidence.Untrusted {
			why = "This export is not signed by an expected key, so nothing from it is shown."
		}
		if len(s.Agents) > 0 {
			why += " It names " + listOf(s.Agents) + "."
		}
		why += fmt.Sprintf(" (%s: %s: %s)", f.Damage, filepath.Base(f.Path), f.Why)
		p.addRow(s.name(), standing{untrusted, why})
		p.Total.Missing++
	}
	for _, f := range s.Failures {
		hasRun := func(e evidence.Evidence) bool { return e.Status.Name == f.Agent }
		if f.Skipped {
			p.addSkipped(f)
		} else if !slices.ContainsFunc(s.Runs, hasRun) {
			p.addRow(f.Agent, standing{failed, f.Text})
		}
	}
}

// addSkipped adds a line for an agent that was not started. It is no problem of its own.
func (p *page) addSkipped(f Failure) {
	r := row{Who: scrub.Line(f.Agent, 200), standing: standing{skipped, sentence(scrub.Line(f.Text, 400))}}
	if !slices.Contains(p.Rows, r) {
		p.Rows = append(p.Rows, r)
	}
}

func (p *page) addAgent(h *history) {
	runs := slices.Clone(h.runs)
	slices.Reverse(runs)
	a := &agent{
		Name:   h.label,
		Anchor: fmt.Sprint("agent-", len(p.Rows)+1),
		Latest: runs[0],
		Runs:   runs[:min(len(runs), maxEarlier+1)],
		story:  newStory(h.runs),
		key:    signer(runs[0], h.source),
	}
	a.Older = len(runs) - len(a.Runs)
	a.Landings = landingsOf(h.runs)
	if h.source.Path != "" {
		a.From = h.source.name()
	}
	a.standing = standingOf(a.Latest, a.story)
	for _, e := range h.runs {
		a.Tokens += e.Tally.Tokens.Input + e.Tally.Tokens.Output
		a.Bars = append(a.Bars, p.draw(e)...)
	}
	for _, f := range h.source.Failures {
		if f.Agent == a.Latest.Status.Name && !f.Skipped {
			p.overrule(a, scrub.Line(f.Text, 400))
		}
	}
	for i, e := range runs {
		p.addProblems(a, e, i == 0)
	}
	a.Concerns = append(a.Concerns, a.taskTrouble(a.Latest.Status.State == lifecycle.Ended)...)
	p.Total.add(h.runs, a.Spent)
	p.Rows = append(p.Rows, row{a.Name, a.standing, a})
}

// overrule applies the verdict of the command that ran an agent, unless the run tells of trouble itself.
func (p *page) overrule(a *agent, failure string) {
	if len(a.Latest.Problems) == 0 {
		p.Problems = append(p.Problems, problem{a.Name, failure})
	}
	if a.Kind > stopped {
		a.standing = standing{failed, failure}
	}
}

func (p *page) addProblems(a *agent, e evidence.Evidence, latest bool) {
	who := a.Name
	if len(a.Runs) > 1 {
		who = fmt.Sprintf("%s, run %d", a.Name, e.Status.Generation)
	}
	for _, text := range e.Problems {
		p.Problems = append(p.Problems, problem{who, text})
		if !toldByStanding(e, text) {
			a.Concerns = append(a.Concerns, when(!latest, fmt.Sprintf("Run %d: ", e.Status.Generation))+text)
		}
	}
}

// Duration says how long the latest run took, for an agent whose standing needs no reason.
func (a agent) Duration() string {
	if st := a.Latest.Status; st.State == lifecycle.Ended {
		return "It finished, and ran for " + evidence.Length(st.Since.Sub(st.StartedAt)) + " in all."
	}
	return "It has finished, and can take more work."
}

// A tile is one of the counts at the top of the page.
type tile struct {
	Class, Label string
	Count        int
	Note         string
}

// Tiles count the rows. Done, failed and waiting are shown even if they are zero.
func (p page) Tiles() []tile {
	count := map[kind]int{}
	for _, r := range p.Rows {
		count[r.Kind]++
	}
	tiles := []tile{
		{Class: done.Class(), Label: "Done", Count: count[done] + count[unchanged]},
		{Class: failed.Class(), Label: "Failed", Count: count[failed]},
		{Class: waiting.Class(), Label: "Waiting for a person", Count: count[waiting]},
	}
	if count[unchanged] > 0 {
		tiles[0].Note = fmt.Sprint(count[unchanged], " changed nothing")
	}
	if landed := len(p.LandedAgents()); landed > 0 {
		tiles = slices.Insert(tiles, 1, tile{Class: done.Class(), Label: "Landed", Count: landed})
	}
	for _, k := range []kind{untrusted, missing, stopped, skipped, working, ready} {
		if count[k] > 0 {
			tiles = append(tiles, tile{Class: k.Class(), Label: k.Label(), Count: count[k]})
		}
	}
	return tiles
}

// listOf names things, and counts those past any length that a person would read.
func listOf(all []string) string {
	const named = 50
	if len(all) > named {
		return fmt.Sprintf("%s and %d more", strings.Join(all[:named], ", "), len(all)-named)
	}
	return strings.Join(all, ", ")
}

// sentence gives a clause a capital and a full stop.
func sentence(clause string) string {
	if clause == "" {
		return ""
	}
	if first := clause[0]; 'a' <= first && first <= 'z' {
		clause = strings.ToUpper(clause[:1]) + clause[1:]
	}
	return strings.TrimSuffix(clause, ".") + "."
}

func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}
