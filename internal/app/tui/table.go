package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/feed"
)

var (
	urgent  = bold.Foreground(tcell.ColorMaroon)
	waiting = bold.Foreground(tcell.ColorOlive)
	active  = plain.Foreground(tcell.ColorGreen)
)

// A column is as wide as its cells. On a narrow screen, columns first shrink to minWidth, if that is set.
// Then the columns with the highest dropRank are left out.
type column struct {
	title              string
	minWidth, dropRank int
	right              bool
	// optional leaves the column out while it is empty in every row.
	optional bool
	text     func(row) string

	cells []span
	width int
}

func (f *fleet) columns(now time.Time) []column {
	return []column{
		{title: "NAME", minWidth: 16, text: func(r row) string { return f.label(r.key()) }},
		{title: "STATE", minWidth: 20, text: stateText},
		{title: "FOR", right: true, text: func(r row) string { return feed.Age(now.Sub(r.Since)) }},
		{title: "BRANCH", minWidth: 14, dropRank: 3, optional: true, text: func(r row) string { return r.Branch }},
		{title: "LINES", dropRank: 2, optional: true, right: true, text: linesText},
		{title: "COST", dropRank: 1, optional: true, right: true, text: costText},
		{title: "ROLE", minWidth: 7, dropRank: 10, text: func(r row) string { return r.Role }},
		{title: "PANE", dropRank: 11, text: paneText},
		{title: "BOX", dropRank: 8, text: sandboxText},
		{title: "SESS", minWidth: 7, dropRank: 9, text: func(r row) string { return string(r.SessionState) }},
		{title: "TOKENS", dropRank: 4, right: true, text: tokensText},
		{title: "CPU", dropRank: 5, right: true, text: cpuText},
		{title: "MEM", dropRank: 6, right: true, text: memoryText},
		{title: "RST", dropRank: 7, right: true, text: func(r row) string { return strconv.Itoa(max(r.Generation-1, 0)) }},
	}
}

// stateText is shorter than feed.Describe, which the preview's title uses.
func stateText(r row) string {
	st := *r.Status
	st.Inferred = false
	switch judged := r.Judge(); {
	case r.attempt() != nil:
		return r.attempt().state()
	case r.takenOut():
		return "taken out"
	case r.settled():
		return "landed"
	case r.State == lifecycle.Ended && r.EndsWhenDone && r.Work != nil && judged.Outcome != run.Unknown:
		return string(judged.Outcome)
	case r.CrashLoop:
		return "crash loop"
	case !r.RestartAt.IsZero():
		return "restarting"
	case r.EndedAsPlanned(),
		r.State == lifecycle.Ended && judged.Bad() && (r.Finished() || r.EndReason == lifecycle.Stopped):
		return string(judged.Outcome)
	case r.State == lifecycle.Ended && r.EndReason == lifecycle.Exited && r.ExitCode != nil:
		return fmt.Sprintf("exited (%d)", *r.ExitCode)
	case r.State == lifecycle.Ended:
		return string(r.EndReason)
	case r.State == lifecycle.Idle && r.unread() && judged.Outcome == run.Done && feed.Describe(st) == "idle":
		return "idle (done)"
	}
	return feed.Describe(st)
}

func paneText(r row) string {
	if r.Substrate == "" {
		return ""
	}
	return r.Substrate + "/" + strconv.Itoa(r.Tier)
}

func sandboxText(r row) string {
	if r.Sandbox == nil {
		return ""
	}
	return r.Sandbox.Level.String()
}

func linesText(r row) string {
	changed := r.Changed
	if r.Work.Brought() && r.Work.Changed != nil { // a clone's change spans its runs
		changed = r.Work.Changed
	}
	switch {
	case changed == nil:
		return ""
	case changed.Files == 0:
		return "0"
	}
	return "+" + scaled(int64(changed.Added), 1000) + " -" + scaled(int64(changed.Removed), 1000)
}

// costText starts with ~ for a cost that the agent has reported itself.
func costText(r row) string {
	switch {
	case r.CostUSD == nil && len(r.Usage) == 0:
		return ""
	case r.CostUSD != nil && r.CostReported:
		return "~" + run.FormatUSD(r.CostUSD)
	}
	return run.FormatUSD(r.CostUSD)
}

func tokensText(r row) string {
	used := r.Tokens.Input + r.Tokens.Output
	if r.Budget.Tokens > 0 {
		return scaled(used, 1000) + "/" + scaled(r.Budget.Tokens, 1000)
	}
	if used > 0 {
		return scaled(used, 1000)
	}
	return ""
}

func (r row) load() (load, bool) {
	l, ok := r.host.loads[r.target()]
	return l, ok && r.State != lifecycle.Ended && !r.host.stale()
}

func cpuText(r row) string {
	if l, ok := r.load(); ok && l.cpu >= 0 {
		return strconv.Itoa(int(l.cpu*100+0.5)) + "%"
	}
	return ""
}

func memoryText(r row) string {
	if l, ok := r.load(); ok {
		return scaled(l.memory, 1024)
	}
	return ""
}

// scaled writes a number in about four characters.
func scaled(n int64, base float64) string {
	value := float64(n)
	unit := ""
	for _, next := range []string{"k", "M", "G", "T"} {
		if value >= 999.5 {
			value, unit = value/base, next
		}
	}
	if value < 9.95 && unit != "" {
		return strconv.FormatFloat(value, 'f', 1, 64) + unit
	}
	return strconv.FormatFloat(value, 'f', 0, 64) + unit
}

// marker returns a row's mark, which works without colour, and its style.
func (r row) marker() (string, tcell.Style) {
	switch group := r.group(); {
	case group == asking:
		return "!", waiting
	case group == failing:
		return "!", urgent
	case group == unreachable:
		return "?", faint
	case r.unread():
		return "*", bold
	case group == finished, group == queued:
		return " ", faint
	case r.State == lifecycle.Working:
		return " ", active
	}
	return " ", plain
}

// table draws the column titles, and then height rows starting at first.
func (f *fleet) table(cols, first, height int, now time.Time) []line {
	columns := slices.DeleteFunc(f.columns(now), func(c column) bool {
		return c.optional && !slices.ContainsFunc(f.rows, func(r row) bool { return c.text(r) != "" })
	})
	for i := range columns {
		c := &columns[i]
		c.cells = append(make([]span, 0, len(f.rows)+1), styled(plain, c.title))
		c.width = len(c.title)
		for _, r := range f.rows {
			cell := styled(plain, cmp.Or(c.text(r), "-"))
			c.cells = append(c.cells, cell)
			c.width = max(c.width, cell.width())
		}
	}
	columns, gap := squeeze(columns, cols-1)
	join := func(i int, mark string, style tcell.Style) line {
		for _, c := range columns {
			cell := c.cells[i]
			if pad := c.width - cell.width(); c.right && pad > 0 {
				cell.text = span{}.fit(pad).text + cell.text
			}
			mark += gap + cell.fit(c.width).text
		}
		return line{span{mark, style}.fit(cols)}
	}
	lines := []line{join(0, " ", bold.Underline(true))}
	for i := first; i < min(first+height, len(f.rows)); i++ {
		mark, style := f.rows[i].marker()
		if i == f.at {
			style = style.Reverse(true).Dim(false)
		}
		lines = append(lines, join(i+1, mark, style))
	}
	return lines
}

// squeeze fits columns, each behind a gap, into a width.
func squeeze(columns []column, width int) (_ []column, gap string) {
	excess := len(columns) - width
	for _, c := range columns {
		excess += c.width
	}
	if excess+len(columns) <= 0 {
		return columns, "  "
	}
	for i := len(columns) - 1; i >= 0; i-- {
		if c := &columns[i]; c.minWidth > 0 {
			cut := max(0, min(excess, c.width-c.minWidth))
			c.width = c.width - cut
			excess = excess - cut
		}
	}
	highest := slices.MaxFunc(columns, func(a, b column) int { return a.dropRank - b.dropRank })
	for dropRank := highest.dropRank; dropRank > 0 && excess > 0; dropRank-- {
		if i := slices.IndexFunc(columns, func(c column) bool { return c.dropRank == dropRank }); i >= 0 {
			excess -= columns[i].width + 1
			columns = slices.Delete(columns, i, i+1)
		}
	}
	return columns, " "
}
