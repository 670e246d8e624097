package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/hint"
)

// Seat is an agent's place in a team. Capture fills in what is left out.
type Seat struct {
	// Role is a slot such as B/DEV-1; by default A/NAME.
	Role string `json:"role"`
	// ReportsTo is a slot, or by default "operator".
	ReportsTo string `json:"reports_to"`
	// Task is by default "bootstrap".
	Task string `json:"task"`
	// WriteScope are the paths, from the agent's directory, that it is meant to
	// change. With nil they are those that its policy lets it write.
	WriteScope   []string `json:"write_scope"`
	MayImplement bool     `json:"may_implement"`
	MayQAAccept  bool     `json:"may_qa_accept"`
	// Instructions go before the prompt, with a nonce for the agent to return.
	Instructions string `json:"instructions,omitempty"`
}

// Origin says which files a Spec was made from.
type Origin struct {
	// Team and Recipe are absolute paths.
	Team   string `json:"team,omitempty"`
	Recipe string `json:"recipe,omitempty"`
	// Singleton is the recipe, that one or one that it delegates to, of which only one run may be live.
	Singleton string `json:"singleton,omitempty"`
	// Manager is the agent that started it, if one did.
	Manager string `json:"manager,omitempty"`
	// Values are the recipe's arguments.
	Values map[string]string `json:"values,omitempty"`
}

// operator is who an agent reports to, unless its team file names another.
const operator = "operator"

// DefaultTask is that of an agent which is given none.
const DefaultTask = "bootstrap"

// DefaultRole is that of an agent which is given none.
func DefaultRole(name string) string { return "A/" + strings.ToUpper(name) }

func (c *capture) takeSeat() error {
	s := c.spec.Seat
	if s.MayImplement && s.MayQAAccept {
		return hint.With(errors.New("an agent cannot both implement and accept QA"), "give the two to different agents")
	}
	if s.WriteScope == nil {
		s.WriteScope = append([]string{}, c.Policy.Sandbox.Write...)
	}
	// An agent with no role does what its policy lets it.
	s.MayImplement = s.MayImplement || s.Role == "" && !s.MayQAAccept && len(s.WriteScope) > 0
	s.Role = cmp.Or(s.Role, DefaultRole(c.Name))
	s.ReportsTo, s.Task = cmp.Or(s.ReportsTo, operator), cmp.Or(s.Task, DefaultTask)
	if slices.ContainsFunc(s.WriteScope, func(path string) bool { return strings.TrimSpace(path) == "" }) {
		return errors.New("a path in the write scope is empty")
	}
	for _, pattern := range c.spec.Artifacts {
		if _, err := filepath.Match(pattern, ""); err != nil || !filepath.IsLocal(pattern) {
			return hint.With(fmt.Errorf("cannot take %q as an artifact", pattern), "name a path or a glob inside the agent's directory")
		}
	}
	for _, path := range c.absolute(s.WriteScope) {
		if c.ledger.Check(path) == nil { // a link of an agent's does not move its scope
			path = fspath.Real(path)
		}
		c.Scope = append(c.Scope, path)
	}
	c.Seat, c.Origin, c.Artifacts = s, c.spec.Origin, c.spec.Artifacts
	return nil
}
