package agentcmd

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/store/feed"
	"github.com/belay/belay/supervisor"
)

// wideTerminal is the least width at which the table of agents shows every column.
const wideTerminal = 120

const (
	stateTitle = "STATE"
	costTitle  = "COST"
)

type column struct {
	title string
	// wideOnly leaves the column out on a narrow terminal.
	wideOnly bool
	cell     func(supervisor.Status) string
}

// An agentTable is the columns that `belay status` shows.
type agentTable []column

// newAgentTable returns the columns that suit standard output.
func newAgentTable() agentTable {
	type status = supervisor.Status
	table := agentTable{
		{title: "NAME", cell: func(st status) string { return st.Name }},
		{title: "GEN", wideOnly: true, cell: func(st status) string { return fmt.Sprint(st.Generation) }},
		{title: stateTitle, cell: feed.Describe},
		{title: "FOR", cell: func(st status) string { return feed.Age(time.Since(st.Since)) }},
		{title: "HARNESS", wideOnly: true, cell: func(st status) string { return st.Harness }},
		{title: "SUBSTRATE", wideOnly: true, cell: func(st status) string { return st.Substrate }},
		{title: "TIER", wideOnly: true, cell: func(st status) string { return fmt.Sprint(st.Tier) }},
		{title: "SANDBOX", cell: sandboxLevel},
		{title: "SESSION", cell: func(st status) string { return cmp.Or(string(st.SessionState), "-") }},
		{title: "TOKENS", wideOnly: true, cell: func(st status) string { return number(st.Tokens.Input + st.Tokens.Output) }},
		{title: "PID", wideOnly: true, cell: func(st status) string { return number(st.PID) }},
		{title: costTitle, cell: costCell},
	}
	width, _, err := term.GetSize(1)
	if err == nil && width < wideTerminal {
		return slices.DeleteFunc(table, func(c column) bool { return c.wideOnly })
	}
	return table
}

func (t agentTable) header() (cells []string) {
	for _, c := range t {
		cells = append(cells, c.title)
	}
	return cells
}

func (t agentTable) row(st supervisor.Status) (cells []string) {
	for _, c := range t {
		cells = append(cells, scrub.Text(c.cell(st)))
	}
	return cells
}

// placeholder returns the row for a host that has no agents to show. The reason goes in the state column.
func (t agentTable) placeholder(reason string) []string {
	cells := make([]string, len(t))
	for i, c := range t {
		if c.title == stateTitle {
			cells[i] = reason
			break
		}
		cells[i] = "-"
	}
	return cells
}

func printRow(w io.Writer, cells []string) { fmt.Fprintln(w, strings.Join(cells, "\t")) }

func printAgents(w io.Writer, agents []supervisor.Status) {
	table := newAgentTable()
	if !slices.ContainsFunc(agents, hasSpent) {
		table = slices.DeleteFunc(table, func(c column) bool { return c.title == costTitle })
	}
	printRow(w, table.header())
	for _, st := range agents {
		printRow(w, table.row(st))
	}
}
