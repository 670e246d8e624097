package tui

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/daemon/notify"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/store/feed"
	"github.com/belay/belay/supervisor"
)

// maxEvents is how many events the feed keeps.
const maxEvents = 500

// fleet is the agents of all hosts, in the order shown, and the operator's place among them.
type fleet struct {
	hosts  []*host
	events []event
	filter string
	rows   []row
	// folded counts the ended agents that are left out of rows. unfolded means that none is.
	folded   int
	unfolded bool
	// at is the selected row. It stays at the top until the operator has chosen an agent.
	at     int
	chosen agentKey
}

// A row is an agent of a host.
type row struct {
	host *host
	*supervisor.Status
}

// An agentKey identifies an agent across its runs.
type agentKey struct {
	host *host
	name string
}

type event struct {
	host *host
	supervisor.Event
}

func (r row) key() agentKey { return agentKey{r.host, r.Name} }

func (r row) target() supervisor.Target {
	return supervisor.Target{Name: r.Name, Generation: r.Generation}
}

// label returns an agent's name, with the name of its host if there are several hosts.
func (f *fleet) label(s agentKey) string {
	if len(f.hosts) > 1 {
		return s.name + "@" + s.host.Name
	}
	return s.name
}

// stale reports whether a host has stopped answering, so that its agents' states may be out of date.
func (h *host) stale() bool { return h.err != nil }

func (r row) needsPerson() bool {
	return !r.host.stale() && !r.settled() && notify.NeedsPerson(*r.Status)
}

// settled reports whether an agent has ended, and has no work that has yet to land.
func (r row) settled() bool { return r.State == lifecycle.Ended && (r.Landed != nil || r.takenOut()) }

// takenOut reports whether an item was stopped before it had a run.
func (r row) takenOut() bool {
	return r.Generation == 0 && r.TreeGone && r.EndReason == lifecycle.Stopped
}

func (r row) unread() bool { return r.UnreadTurn > 0 && !r.settled() }

// The groups of rows, in order. Working, idle and unread share one, so that a turn moves no row.
const (
	asking = iota
	failing
	running
	queued
	unreachable
	finished
)

func (r row) group() int {
	switch {
	case r.host.stale():
		return unreachable
	case r.State == lifecycle.Blocked || len(r.Asking) > 0:
		return asking
	case r.needsPerson():
		return failing
	case r.State == lifecycle.Queued:
		return queued
	case r.settled(), r.State == lifecycle.Ended && r.RestartAt.IsZero() && !r.unread() && !r.awaitsLanding():
		return finished
	}
	return running
}

// compareRows puts the dialog that has waited longest first, and the newest failure.
func compareRows(a, b row) int {
	group := a.group()
	order := cmp.Compare(group, b.group())
	switch {
	case order != 0:
	case group == queued: // a host lists them in the queue's order
		return strings.Compare(a.host.Name, b.host.Name)
	case group == asking:
		order = a.Since.Compare(b.Since)
	case group == failing:
		order = b.Since.Compare(a.Since)
	}
	if order != 0 {
		return order
	}
	return cmp.Or(strings.Compare(a.host.Name, b.host.Name), compareNames(a.Name, b.Name))
}

// compareNames puts dev-2 before dev-10.
func compareNames(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(strings.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), cmp.Compare(len(a), len(b)),
		strings.Compare(a, b))
}

func (r row) matches(words []string) bool {
	if len(words) == 0 {
		return true
	}
	text := strings.ToLower(strings.Join([]string{
		r.Name, r.host.Name, r.Role, r.Harness, r.Substrate, r.Branch, feed.Describe(*r.Status), stateText(r),
	}, " "))
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// arrange rebuilds the rows after a host or the filter has changed.
func (f *fleet) arrange() {
	f.rows = f.rows[:0]
	f.folded = 0
	words := strings.Fields(strings.ToLower(f.filter))
	for _, h := range f.hosts {
		for i := range h.agents {
			if r := (row{h, &h.agents[i]}); f.folds(r) {
				f.folded++
			} else if r.matches(words) {
				f.rows = append(f.rows, r)
			}
		}
	}
	slices.SortStableFunc(f.rows, compareRows)
	f.at = max(0, slices.IndexFunc(f.rows, func(r row) bool { return r.key() == f.chosen }))
}

// folds reports whether an ended agent is left out. The chosen one stays until the operator moves on, so that no key
// that was meant for it goes to another.
func (f *fleet) folds(r row) bool {
	return r.group() == finished && !f.unfolded && f.filter == "" && r.key() != f.chosen
}

func (f *fleet) toggleFold() {
	f.unfolded = !f.unfolded
	if r, ok := f.selected(); ok && !f.unfolded && r.group() == finished {
		f.chosen = agentKey{}
	}
	f.arrange()
}

func (f *fleet) selected() (row, bool) {
	if len(f.rows) == 0 {
		return row{}, false
	}
	return f.rows[f.at], true
}

// move selects another row. With 0, it pins the selection to the current agent.
func (f *fleet) move(by int) {
	if len(f.rows) > 0 {
		f.at = min(max(f.at+by, 0), len(f.rows)-1)
		f.chosen = f.rows[f.at].key()
		f.arrange()
	}
}

// update stores a host's agents, and reports whether one of them has just started to need attention.
func (h *host) update(agents []supervisor.Status) (alarm bool) {
	known := map[supervisor.Target]notify.Kind{}
	asked := map[supervisor.Target]int{}
	for _, st := range h.agents {
		asked[row{h, &st}.target()] = len(st.Asking)
		known[row{h, &st}.target()] = notify.Of(st)
	}
	for _, st := range agents {
		kind := notify.Of(st)
		alarm = alarm || h.answered && kind != "" && notify.NeedsPerson(st) && kind != known[row{h, &st}.target()]
		alarm = alarm || h.answered && len(st.Asking) > asked[row{h, &st}.target()]
	}
	h.agents = agents
	h.answered = true
	h.err = nil
	return alarm
}

// routine lists the kinds of event that the feed leaves out: those that every start has, and token counts.
var routine = []string{
	"opened", "kept", "sandboxed", "limits", "git", "launched", "conversation", "sending", "tokens", "held",
}

// note adds an event to the feed, in order of time.
func (f *fleet) note(e event) {
	if slices.Contains(routine, e.Kind) {
		return
	}
	i := len(f.events)
	for i > 0 && f.events[i-1].Time.After(e.Time) {
		i--
	}
	f.events = slices.Insert(f.events, i, e)
	f.events = f.events[max(0, len(f.events)-maxEvents):]
}
