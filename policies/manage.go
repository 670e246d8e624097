package policies

import (
	"fmt"
	"slices"
	"strings"
)

// Manage is the grant that makes an agent a manager of those that report to it.
type Manage struct {
	// Tools are the operator's tools that the manager may use on those agents.
	Tools []string `toml:"tools" json:"tools,omitempty"`
}

var manageTools = []string{
	"status", "send", "read", "wait", "spawn", "stop", "receipts",
	"queue_add", "queue_list", "queue_wait", "result", "diff", "undo", "land", "discard",
}

func (m Manage) validate() error {
	for _, tool := range m.Tools {
		if !slices.Contains(manageTools, tool) {
			return fmt.Errorf("%.40q is not a tool: write any of %s", tool, strings.Join(manageTools, ", "))
		}
	}
	return nil
}

// Delegate returns the policy of an agent that is started by a manager with policy p. The result is never wider
// than p, and does not make the agent a manager. A setting that asked leaves at its default is narrowed to fit
// p, except for where to write. Anything else that is wider than p is returned in refused.
func (p Policy) Delegate(asked Policy) (given Policy, refused []Change) {
	p.Manage = Manage{}
	unasked := p.Wider(Default())
	return p.Tighter(asked), slices.DeleteFunc(p.Wider(asked), func(c Change) bool {
		return c.Key != "sandbox.write" && slices.Contains(unasked, c)
	})
}
