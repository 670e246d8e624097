package hubcmd

import (
	"context"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/hub/owner"
)

// A display prints what a hub has said. It scrubs all text before that reaches the terminal.
type display struct {
	table  render.Table
	agents func() map[string]string
	names  map[string]string
}

func newDisplay() *display { return &display{table: render.NewTable()} }

// row prints one line of a table.
func (d *display) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = scrub.Line(fmt.Sprint(cell), 200)
	}
	fmt.Fprintln(d.table, strings.Join(texts, "\t"))
}

// quote prints a text behind a bar, so that none of its lines can pass for belay's own output.
func (d *display) quote(text string) {
	for line := range strings.SplitSeq(scrub.Text(text), "\n") {
		fmt.Fprintln(d.table, "  |", strings.ReplaceAll(line, "\t", "    "))
	}
}

func (*display) note(format string, args ...any) {
	render.Say("%s", scrub.Line(fmt.Sprintf(format, args...), 2000))
}

// name returns the name of one of the owner's agents, and any other id as it is.
func (d *display) name(id string) string {
	if d.names == nil {
		d.names = d.agents()
	}
	if name := d.names[id]; name != "" {
		return name
	}
	return id
}

func agentNames(ctx context.Context, c *owner.Client) map[string]string {
	names := map[string]string{}
	agents, _ := c.Agents(ctx) // ids will do
	for _, a := range agents {
		names[a.AgentID] = owner.NameOf(a)
	}
	return names
}

func orDash(s *string) string {
	if s == nil || *s == "" {
		return "-"
	}
	return *s
}
