package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/store/feed"
)

var (
	urgent  = bold.Foreground(tcell.ColorMaroon)
	waiting = bold.Foreground(tcell.ColorOlive)
	active  = plain.Foreground(tcell.ColorGreen)
)

// A column is as wide as its cells. On a narrow screen it is first cut down to
// least, if that is set, and then those with the highest spare are left out.
type column struct {
	title        string
	least, spare int
	right        bool
	text         func(row) string

	cells []span
	width int
}

func (f *fleet) columns(now time.Time) []column {
	return []column{
		{title: "NAME", least: 16, text: func(r row) string { return f.label(r.seat()) }},
		{title: "STATE", least: 20, text: stateText},
		{title: "FOR", right: true, text: func(r row) string { return feed.Age(now.Sub(r.Since)) }},
		{title: "ROLE", least: 7, spare: 7, text: func(r row) string { return r.Role }},
		{title: "PANE", spare: 8, text: func(r row) string { return r.Substrate + "/" + strconv.Itoa(r.Tier) }},
		{title: "BOX", spare: 5, text: sandboxText},
		{title: "SESS", least: 7, spare: 6, text: func(r row) string { return string(r.SessionState) }},
		{title: "TOKENS", spare: 1, right: true, text: tokensText},
		{title: "CPU", spare: 2, right: true, text: cpuText},
		{title: "MEM", spare: 3, right: true, text: memoryText},
		{title: "RST", spare: 4, right: true, text: func(r row) string { return strconv.Itoa(r.Generation - 1) }},
	}
}

// stateText is shorter than feed.Describe, which the preview's title has.
func stateText(r row) string {
	switch judged := r.Judge(); {
	case r.CrashLoop:
		return "crash loop"
	case !r.RestartAt.IsZero():
		return "restarting"
	case r.State == lifecycle.Ended && judged.Bad() && (r.Finished() || r.EndReason == lifecycle.Stopped):
		return string(judged.Outcome)
	case r.State == lifecycle.Ended && r.EndReason == lifecycle.Exited && r.ExitCode != nil:
		return fmt.Sprintf("exited (%d)", *r.ExitCode)
	case r.State == lifecycle.Ended:
		return string(r.EndReason)
	}
	st := *r.Status
	st.Inferred = false
	return feed.Describe(st)
}

func sandboxText(r row) string {
	if r.Sandbox == nil {
		return ""
	}
	return r.Sandbox.Level.String()
}

func tokensText(r row) string {
	used := r.Tokens.Input + r.Tokens.Output
	if r.Budget.Tokens > 0 {
		return scaled(used, 1000) + "/" + scaled(r.Budget.Tokens, 1000)
	} else if used > 0 {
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
	value, unit := float64(n), ""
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

// look is a row's mark, which needs no colour, and its style.
func (r row) look() (string, tcell.Style) {
	switch group := r.group(); {
	case group == asking:
		return "!", waiting
	case group == failing:
		return "!", urgent
	case group == unheard:
		return "?", faint
	case group == finished:
		return " ", faint
	case r.State == lifecycle.Working:
		return " ", active
	}
	return " ", plain
}

// table is the titles, and height rows from the first.
func (f *fleet) table(cols, first, height int, now time.Time) []line {
	columns := f.columns(now)
	for i := range columns {
		c := &columns[i]
		c.cells, c.width = append(make([]span, 0, len(f.rows)+1), styled(plain, c.title)), len(c.title)
		for _, r := range f.rows {
			cell := styled(plain, cmp.Or(c.text(r), "-"))
			c.cells, c.width = append(c.cells, cell), max(c.width, cell.width())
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
		mark, style := f.rows[i].look()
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
		if c := &columns[i]; c.least > 0 {
			cut := max(0, min(excess, c.width-c.least))
			c.width, excess = c.width-cut, excess-cut
		}
	}
	for spare := len(columns); spare > 0 && excess > 0; spare-- {
		if i := slices.IndexFunc(columns, func(c column) bool { return c.spare == spare }); i >= 0 {
			excess -= columns[i].width + 1
			columns = slices.Delete(columns, i, i+1)
		}
	}
	return columns, " "
}
