package setup

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/spec"
)

// headings say in plain words what each key grants.
var headings = map[string]string{
	"network.allow":      "Connect to",
	"sandbox.tools":      "Get your settings for these tools, without their secrets",
	"sandbox.caches":     "Read all of these caches, private packages included, and never change them",
	"sandbox.ssh_agent":  "Use your ssh agent, without seeing its keys",
	"sandbox.cli_config": "Get your instructions, skills, settings and MCP servers, without their secrets",
	"sandbox.read":       "Read",
	"credentials":        "Use these logins, without seeing them",
}

var padding = lazy.Regexp(` +\n`)

// String describes the change to a person.
func (c *Change) String() string {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = scrub.Line(cell, 1000)
		}
		fmt.Fprintln(w, "  "+strings.Join(cells, "\t"))
	}
	switch {
	case !c.Needed():
		fmt.Fprintf(w, "There is nothing to add to %s.\n", c.Path)
	case len(c.Added) == 0:
		fmt.Fprintf(w, "%s would grant nothing more than belay's defaults.\n", c.Path)
	case c.Exists:
		fmt.Fprintf(w, "With these additions to %s, agents may also:\n", c.Path)
	default:
		fmt.Fprintf(w, "With %s, every agent that is given no other policy may:\n", c.Path)
	}
	var keys []string
	rows := map[string][][]string{}
	for _, group := range groups(c.Added) {
		key, cells := describe(group)
		if !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
		rows[key] = append(rows[key], cells)
	}
	for _, key := range keys {
		fmt.Fprintf(w, "\n%s (%s)\n", headings[key], key)
		for _, cells := range rows[key] {
			row(cells...)
		}
	}
	heading := func(count int, title string) {
		if count > 0 {
			fmt.Fprintf(w, "\n%s\n", title)
		}
	}
	heading(len(c.Declined), "Not added again, since you removed them")
	for _, g := range c.Declined {
		row(g.Key, g.Value)
	}
	heading(len(c.LeftOut), "Left out")
	for _, l := range c.LeftOut {
		if l.Fix != "" {
			l.Reason += " (" + spec.Advice(l.Fix) + ")"
		}
		row(l.Subject + ": " + l.Reason)
	}
	heading(len(c.Notes), "Notes")
	for _, note := range c.Notes {
		row(note)
	}
	_ = w.Flush()
	return padding().ReplaceAllString(text.String(), "\n") + "\n"
}

// describe returns the key that a group of grants is shown under, and its row.
func describe(group []Grant) (key string, cells []string) {
	first := group[0]
	name, isCredential := strings.CutPrefix(first.credential(), "credentials.")
	switch {
	case !isCredential && first.whole:
		return first.Key, []string{first.Why}
	case !isCredential:
		return first.Key, []string{first.Value, first.Why}
	}
	var parts []string
	for _, g := range group {
		switch g.Key[len(g.credential())+1:] {
		case "command", "env":
			parts = append(parts, g.Why)
		case "hosts":
			parts = append(parts, "to "+g.Value)
		case "methods":
			parts = append(parts, "only "+strings.NewReplacer(`"`, "", "[", "", "]", "", ", ", " and ").Replace(g.Value))
		case "paths":
			parts = append(parts, "under "+g.Value)
		}
	}
	return "credentials", []string{name, strings.Join(parts, ", ")}
}
