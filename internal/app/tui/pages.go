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
	default:
		c.mode = nil
	}
}

func (m *paging) body(cols, rows int) []line {
	var lines []line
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
	m.page = max(rows-1, 0)
	m.first = max(0, min(m.first, len(lines)-m.page))
	return append([]line{rule(cols, m.title)}, lines[m.first:]...)
}

func (*paging) footer(int) line {
	return line{styled(faint, "Up Down PageUp PageDown scroll; any other key comes back")}
}

func (c *console) pageHelp() {
	p := &paging{title: "keys"}
	for _, b := range bindings() {
		p.text = append(p.text, labelled(strings.Join(b.keys, " "), b.help))
	}
	p.text = append(p.text,
		labelled("marks", "! needs you; ? is on a host that does not answer"),
		labelled("columns", "PANE is substrate/tier, BOX the sandbox level, RST the restarts"))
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
