package tui

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/belay/belay/supervisor"
)

// An entry is a paragraph beside a label.
type entry struct{ label, text span }

func labelled(label, text string) entry { return entry{styled(bold, label), styled(plain, text)} }

// paging fills the screen with a text.
type paging struct {
	title string
	text  []entry
	// exact is shown in place of text, if it is set. Its spaces are kept.
	exact []span
	// other, if set, handles a key that does not scroll, and reports whether it did. hint names those keys.
	other func(key string) bool
	hint  string
	// wrapped is exact, broken into lines of wrappedTo columns.
	wrapped   []line
	wrappedTo int
	// first is the top line shown. page is the number of lines shown.
	first, page int
}

func (m *paging) press(c *console, key string) {
	switch key {
	case "Down", "j":
		m.first++
	case "Up", "k":
		m.first--
	case "PageDown", " ":
		m.first += m.page
	case "PageUp", "b":
		m.first -= m.page
	case "Home", "g":
		m.first = 0
	case "End", "G":
		m.first = math.MaxInt32
	default:
		if m.other == nil || !m.other(key) {
			c.mode = nil
		}
	}
}

// show replaces the exact text.
func (m *paging) show(text []span) { m.exact, m.wrappedTo = text, 0 }

func (m *paging) body(cols, rows int) []line {
	lines := m.lines(cols)
	m.page = max(rows-1, 0)
	m.first = max(0, min(m.first, len(lines)-m.page))
	last := min(m.first+m.page, len(lines))
	title := m.title
	if len(lines) > m.page {
		title += fmt.Sprintf(", lines %d-%d of %d", m.first+1, last, len(lines))
	}
	return append([]line{rule(cols, title)}, lines[m.first:last]...)
}

func (m *paging) lines(cols int) (lines []line) {
	if m.exact != nil {
		if m.wrappedTo != cols {
			m.wrapped, m.wrappedTo = nil, cols
			for _, s := range m.exact {
				m.wrapped = append(m.wrapped, s.wrapExactly(cols)...)
			}
		}
		return m.wrapped
	}
	indent := 0
	for _, e := range m.text {
		indent = max(indent, e.label.width()+2)
	}
	for _, e := range m.text {
		label := e.label
		for _, l := range e.text.wrap(cols - indent) {
			lines = append(lines, append(line{label.fit(indent)}, l...))
			label = span{}
		}
	}
	return lines
}

func (m *paging) footer(cols int) line {
	full := styled(faint, "Up Down PageUp PageDown scroll; "+m.hint+"any other key comes back")
	if full.width() > cols {
		return line{styled(faint, m.hint+"any other key comes back")}
	}
	return line{full}
}

func (c *console) pageHelp() {
	p := &paging{title: "keys"}
	for _, b := range bindings() {
		p.text = append(p.text, labelled(strings.Join(b.keys, " "), b.help))
	}
	p.text = append(p.text,
		labelled("marks", "! needs you; * has a result that you have not opened; ? is on a host that does not answer"),
		labelled("columns", "PANE is substrate/tier, BOX the sandbox level, RST the restarts"),
		labelled("", "a COST with ~ is the agent's own figure"))
	c.mode = p
}

func (c *console) pageEvents() {
	p := &paging{title: "events", first: math.MaxInt32}
	for _, e := range c.events {
		p.text = append(p.text, c.entryOf(e))
	}
	c.mode = p
}

func (c *console) pageReceipt(ctx context.Context, r row) {
	p := &paging{
		title: fmt.Sprintf("the receipt of %s, run %d", c.label(r.key()), r.Generation),
		text:  []entry{labelled("", "reading…")},
	}
	c.mode = p
	go c.guarded(func() {
		runs, err := r.host.Client.Evidence(ctx, supervisor.RunQuery{Names: []string{r.Name}, Generation: r.Generation})
		c.post(ctx, func() { p.text = receiptEntries(runs, err) })
	})()
}

func receiptEntries(runs []supervisor.Evidence, err error) (entries []entry) {
	problem := func(text string) entry { return entry{styled(urgent, "PROBLEM"), styled(urgent, text)} }
	if err != nil {
		return []entry{problem(err.Error())}
	}
	if len(runs) == 0 {
		return []entry{problem("the run is no longer kept")}
	}
	for _, text := range runs[0].Problems {
		entries = append(entries, problem(text))
	}
	for _, fact := range runs[0].Facts() {
		entries = append(entries, labelled(fact.Label, fact.Text))
	}
	for _, text := range runs[0].Notes {
		entries = append(entries, labelled("Note", text))
	}
	return entries
}
