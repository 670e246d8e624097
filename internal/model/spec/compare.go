package spec

import "encoding/json"

// Differences names the settings in which r differs from last, and which need a restart to change. It leaves
// out what comes from the caller's shell, and what a live run can take on.
func (r Resolved) Differences(last Resolved) (names []string) {
	// A role that was made from the name says no more than the name does.
	if last.Seat.Role == DefaultRole(last.Name) && r.Seat.Role == DefaultRole(r.Name) {
		last.Seat.Role = r.Seat.Role
	}
	r.Substrate.Program = last.Substrate.Program
	if !r.Asked.Substrate {
		r.Substrate = last.Substrate
	}
	for _, part := range []struct {
		name      string
		now, then any
	}{
		{"values", r.Origin.Values, last.Origin.Values},
		{"command", r.Command, last.Command},
		{"harness", r.Harness.Name, last.Harness.Name},
		{"dir", r.View.Dir, last.View.Dir},
		{"worktree", r.Worktree, last.Worktree},
		{"clone", r.Clone.asked(), last.Clone.asked()},
		{"substrate", r.Substrate, last.Substrate},
		{"policy", r.Sources.Policy, last.Sources.Policy},
		{"sandbox", SandboxDiff(last.Built, r.Built), nil},
		{"env", r.Asked.Env, last.Asked.Env},
		{"prompt", r.Prompt, last.Prompt},
		{"mcp", r.MCP, last.MCP},
		{"restart", r.Restart, last.Restart},
		{"timeout", r.Timeout, last.Timeout},
		{"max_cost", r.Sources.Caps.USD, last.Sources.Caps.USD},
		{"max_tokens", r.Sources.Caps.Tokens, last.Sources.Caps.Tokens},
		{"check", r.Check, last.Check},
		{"identity", r.Identity, last.Identity},
		{"seat", r.Seat, last.Seat},
		{"artifacts", r.Artifacts, last.Artifacts},
		{"actions", r.Actions, last.Actions},
		{"skills", r.Skills, last.Skills},
	} {
		if Canonical(part.now) != Canonical(part.then) {
			names = append(names, part.name)
		}
	}
	return names
}

// Canonical returns a text for comparing values. It is the same before and after a value was stored.
func Canonical(v any) string {
	text, _ := json.Marshal(v)
	if s := string(text); s != "[]" && s != "{}" {
		return s
	}
	return "null"
}
