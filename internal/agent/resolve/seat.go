package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
)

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
	s.Role = cmp.Or(s.Role, spec.DefaultRole(c.Name))
	s.ReportsTo = cmp.Or(s.ReportsTo, spec.Operator)
	s.Task = cmp.Or(s.Task, spec.DefaultTask)
	if slices.ContainsFunc(s.WriteScope, func(path string) bool { return strings.TrimSpace(path) == "" }) {
		return errors.New("a path in the write scope is empty")
	}
	for _, pattern := range c.spec.Artifacts {
		if _, err := filepath.Match(pattern, ""); err != nil || !filepath.IsLocal(pattern) {
			return hint.With(fmt.Errorf("cannot take %q as an artifact", pattern),
				"name a path or a glob inside the agent's directory")
		}
	}
	for _, path := range c.absolute(s.WriteScope) {
		if c.ledger.Check(path) == nil { // a link that an agent made does not move its scope
			path = fspath.Real(path)
		}
		c.Scope = append(c.Scope, c.inClone(path))
	}
	c.Seat = s
	c.Origin = c.spec.Origin
	c.Artifacts = c.spec.Artifacts
	return nil
}

func (c *capture) takeActions() error {
	for name, a := range c.spec.Actions {
		if err := a.Check(name); err != nil {
			return fmt.Errorf("cannot declare the action %.40q: %w", name, err)
		}
	}
	c.Actions = c.spec.Actions
	return nil
}
