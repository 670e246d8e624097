package team

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/conf"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/spell"
	"github.com/belay/belay/internal/model/spec"
)

// operator is the person to whom every agent finally reports.
const operator = "operator"

var slotName = lazy.Regexp(`^[A-Z0-9][A-Z0-9_-]*/[A-Z0-9][A-Z0-9_-]*$`)

// slot spells a role as the Sentinel Coordination Protocol does. A role with no team is in team A.
func slot(role string) string {
	team, seat, ok := strings.Cut(strings.ToUpper(role), "/")
	if !ok {
		team, seat = "A", team
	}
	return strings.TrimSpace(team) + "/" + strings.Join(strings.Fields(seat), "-")
}

func (a *Agent) setRole(e entry) error {
	s := &a.Seat
	s.ReportsTo = strings.TrimSpace(e.ReportsTo)
	s.Task = strings.TrimSpace(e.Task)
	s.WriteScope = e.WriteScope
	s.MayImplement = e.MayImplement != nil && *e.MayImplement
	s.MayQAAccept = e.MayQAAccept
	if e.Role != "" {
		s.Role = slot(e.Role)
		if !slotName().MatchString(s.Role) || len(s.Role) > 80 {
			return a.at.At("role").Refuse(`write a slot such as "B/DEV-1", or a word such as "developer"`,
				"%.100q cannot name a role", e.Role)
		}
	} else if e.MayImplement != nil {
		s.Role = spec.DefaultRole(a.Name) // or its policy would decide that
	}
	if s.MayImplement && s.MayQAAccept {
		return a.at.At("may_qa_accept").Refuse("give the two to different agents",
			"an agent cannot both implement and accept QA")
	}
	for _, path := range s.WriteScope {
		if strings.TrimSpace(path) == "" || !filepath.IsLocal(path) {
			return a.at.At("write_scope").Refuse(`name paths from the agent's directory, such as "src", or "." for all of it`,
				"%.100q is not inside the agent's directory", path)
		}
	}
	return nil
}

func (a Agent) role() string { return cmp.Or(a.Seat.Role, spec.DefaultRole(a.Name)) }

// checkRelations checks what agents say about one another, and turns each ReportsTo into a role.
func checkRelations(agents []Agent) error {
	if err := checkUnique(agents); err != nil {
		return err
	}
	var names []string
	byName := map[string]Agent{}
	byRole := map[string]Agent{}
	for _, a := range agents {
		names = append(names, a.Name)
		byName[a.Name] = a
		byRole[a.role()] = a
	}
	after := map[string][]string{}
	above := map[string][]string{}
	for i, a := range agents {
		after[a.Name] = slices.Concat(a.After, a.Needs)
		for _, name := range after[a.Name] {
			if _, known := byName[name]; !known {
				advice := suggest(name, names, "name an agent of this file")
				return a.placeOf(name).Refuse(advice, "there is no agent %.64q", name)
			}
		}
		if err := a.checkNeeds(); err != nil {
			return err
		}
		to := a.Seat.ReportsTo
		boss, known := byName[to]
		if !known {
			boss, known = byRole[slot(to)]
		}
		switch {
		case known:
			agents[i].Seat.ReportsTo = boss.role()
			above[a.Name] = []string{boss.Name}
		case to == "" || strings.EqualFold(to, operator):
			agents[i].Seat.ReportsTo = operator
		default:
			advice := suggest(to, append(names, operator), `name an agent or a role of this file, or "operator"`)
			return a.at.At("reports_to").Refuse(advice, "there is no agent or role %.64q", to)
		}
	}
	if loop := findLoop(names, after); loop != nil {
		at := byName[loop[0]].placeOf(loop[1])
		return at.Refuse("one of them must start first", "the order is circular: %s", strings.Join(loop, " after "))
	}
	if loop := findLoop(names, above); loop != nil {
		at := byName[loop[0]].at.At("reports_to")
		return at.Refuse(`one of them must report to "operator"`, "the reports are circular: %s", strings.Join(loop, " to "))
	}
	return nil
}

// placeOf returns where the file says that the agent starts later than another.
func (a Agent) placeOf(earlier string) conf.Place {
	if slices.Contains(a.After, earlier) {
		return a.at.At("after")
	}
	return a.at.At("needs")
}

// A claim is something that only one agent can have. key is the setting in the team file that asks for it.
type claim struct{ key, value string }

func checkUnique(agents []Agent) error {
	holders := map[claim]string{}
	for _, a := range agents {
		for _, c := range a.claims() {
			if other, taken := holders[c]; taken && c.value != "" {
				return a.at.At(c.key).Refuse("give each its own", "only one agent can have %s, and %s does", c.value, other)
			}
			holders[c] = a.Name
		}
	}
	return nil
}

func (a Agent) claims() []claim {
	identity := a.Identity
	if a.Host != "" && identity != "" {
		identity += " on " + a.Host
	}
	return []claim{
		{"role", a.role()},
		{"recipe", a.Origin.Singleton},
		{"identity", identity},
		{"branch", a.branchName()},
	}
}

// branchName names the agent's branch together with its repository, or returns "" if it has no worktree.
func (a Agent) branchName() string {
	if a.Host == "" {
		worktree, _ := a.Worktree()
		if worktree == nil {
			return ""
		}
		return worktree.Branch + " of " + worktree.Of
	}
	if a.Branch == "" {
		return ""
	}
	return a.Branch + " of " + a.Dir + " on " + a.Host
}

// findLoop returns a path that ends where it starts, or nil.
func findLoop(names []string, next map[string][]string) []string {
	seen := map[string]bool{}
	cleared := map[string]bool{}
	var walk func(path, from []string) []string
	walk = func(path, from []string) []string {
		for _, name := range from {
			if cleared[name] {
				continue
			}
			if seen[name] {
				return append(path[slices.Index(path, name):], name)
			}
			seen[name] = true
			if loop := walk(append(path, name), next[name]); loop != nil {
				return loop
			}
			cleared[name] = true
		}
		return nil
	}
	return walk(nil, names)
}

func suggest(word string, known []string, otherwise string) string {
	if len(known) == 0 {
		return otherwise
	}
	return fmt.Sprintf("did you mean %q? Otherwise %s", spell.Nearest(word, known), otherwise)
}
