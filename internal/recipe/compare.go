package recipe

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/policies"
)

// Differences names what a run of last would have to be restarted for, to become one
// of r. It leaves out what follows from the caller's shell, and what a live run can take on.
func (r Recipe) Differences(last Recipe) (names []string) {
	// A role that was made from the name says no more than the name does.
	if last.Seat.Role == DefaultRole(last.Name) && r.Seat.Role == DefaultRole(r.Name) {
		last.Seat.Role = r.Seat.Role
	}
	if r.Substrate.Program = last.Substrate.Program; !r.Asked.Substrate {
		r.Substrate = last.Substrate
	}
	for _, part := range []struct {
		name      string
		now, then any
	}{
		{"values", r.Origin.Values, last.Origin.Values}, {"command", r.Command, last.Command}, {"harness", r.Harness.Name, last.Harness.Name},
		{"dir", r.View.Dir, last.View.Dir}, {"worktree", r.Worktree, last.Worktree}, {"substrate", r.Substrate, last.Substrate},
		{"policy", r.Sources.Policy, last.Sources.Policy}, {"sandbox", SandboxDiff(last.Built, r.Built), nil}, {"env", r.Asked.Env, last.Asked.Env},
		{"prompt", r.Prompt, last.Prompt}, {"mcp", r.MCP, last.MCP}, {"restart", r.Restart, last.Restart}, {"timeout", r.Timeout, last.Timeout},
		{"identity", r.Identity, last.Identity}, {"seat", r.Seat, last.Seat}, {"artifacts", r.Artifacts, last.Artifacts}, {"actions", r.Actions, last.Actions},
		{"skills", r.Skills, last.Skills},
	} {
		if canonical(part.now) != canonical(part.then) {
			names = append(names, part.name)
		}
	}
	return names
}

// canonical is the same for a value before and after it was stored.
func canonical(v any) string {
	text, _ := json.Marshal(v)
	if s := string(text); s != "[]" && s != "{}" {
		return s
	}
	return "null"
}

// Wider lists what r allows and a run of last, with the policy inForce, did not. Beside
// the policy that is whatever else a team or recipe file can give to an agent.
func (r Recipe) Wider(last Recipe, inForce policies.Policy) []policies.Change {
	wider := inForce.Wider(r.Policy)
	add := func(when bool, key, from, to string) {
		if when {
			wider = append(wider, policies.Change{Key: key, From: from, To: to})
		}
	}
	team := same(r.Origin.Team, last.Origin.Team)
	if team || same(r.Origin.Recipe, last.Origin.Recipe) {
		for _, name := range r.Asked.Passed {
			add(!slices.Contains(last.Asked.Passed, name), "env", "", name)
		}
		for _, dir := range r.Asked.Read {
			add(!slices.Contains(last.Asked.Read, dir) && !last.View.Exposes(dir), "recipe_dir", "", dir)
		}
		add(r.Harness.Name != last.Harness.Name && len(r.Hosts) > 0, "harness", last.Harness.Name, r.Harness.Name)
	}
	if team {
		outOfWorktree := last.Worktree != nil && r.Worktree == nil
		add(outOfWorktree || !fspath.Within(r.ground(), last.ground()), "dir", last.View.Dir, r.ground())
		add(r.Identity != last.Identity && r.Identity != "", "identity", last.Identity, r.Identity)
	}
	return wider
}

func same(now, then string) bool { return now != "" && now == then }

// ground is the agent's directory, or the one that its worktree stands for.
func (r Recipe) ground() string {
	if r.Worktree != nil {
		return r.Worktree.Origin()
	}
	return r.View.Dir
}

// Grant is a digest of all that Wider looks at.
func (r Recipe) Grant() string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(canonical([]any{r.Policy, r.Asked, r.Harness.Name, r.ground(), r.Worktree, r.Identity}))))
}
