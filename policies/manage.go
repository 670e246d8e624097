package policies

import (
	"fmt"
	"slices"
	"strings"
)

// Manage is the grant that makes an agent a manager of those that report to it.
type Manage struct {
	// Tools are those of the operator's that it may use on them.
	Tools []string `toml:"tools" json:"tools,omitempty"`
}

var manageTools = []string{"status", "send", "read", "wait", "spawn", "stop", "receipts"}

func (m Manage) validate() error {
	for _, tool := range m.Tools {
		if !slices.Contains(manageTools, tool) {
			return fmt.Errorf("%.40q is not a tool: write any of %s", tool, strings.Join(manageTools, ", "))
		}
	}
	return nil
}

// Delegate returns the policy of an agent that a manager with p starts, which is
// never wider than p and has no grant. What asked leaves at its default, but for
// where to write, is held down to p. Whatever else is wider is refused.
func (p Policy) Delegate(asked Policy) (given Policy, refused []Change) {
	p.Manage = Manage{}
	unasked := p.Wider(Default())
	return p.Tighter(asked), slices.DeleteFunc(p.Wider(asked), func(c Change) bool {
		return c.Key != "sandbox.write" && slices.Contains(unasked, c)
	})
}
