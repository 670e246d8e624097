package spec

import (
	"slices"

	"github.com/belay/belay/internal/model/profile"
	"github.com/belay/belay/policies"
)

// Version is the version of the stored format of Resolved and Secrets.
const Version = 1

// Resolved holds a run's launch settings: what to run, and the Grants to run it with. It is a Request with
// every default and path worked out, and is stored as recipe.json.
type Resolved struct {
	Version int      `json:"version"`
	Name    string   `json:"name"`
	Command []string `json:"command"`
	// Program is where Command[0] was found.
	Program string          `json:"program"`
	Harness profile.Profile `json:"harness"`

	Grants

	// Sources are where edits to the policy come from.
	Sources   Sources             `json:"sources"`
	Prompt    string              `json:"prompt,omitempty"`
	MCP       []profile.MCPServer `json:"mcp,omitempty"`
	Pipes     bool                `json:"pipes,omitempty"`
	Skills    []Skill             `json:"skills,omitempty"`
	Origin    Origin              `json:"origin,omitzero"`
	Artifacts []string            `json:"artifacts,omitempty"`
	Actions   map[string]Action   `json:"actions,omitempty"`
	Waivers   map[string]string   `json:"waivers,omitempty"`
	// SigningKey is the real path of the key for its receipts, unless that is the state directory's.
	SigningKey string `json:"signing_key,omitempty"`
	// Home is the operator's home directory.
	Home string `json:"home,omitempty"`
	// LeftOut is what the operator has and the agent does not get. Add to it with Leave.
	LeftOut []LeftOut `json:"left_out,omitempty"`
	// Unnamed marks a foreground run whose name was made up.
	Unnamed bool `json:"unnamed,omitempty"`
	// Pod is set only in a cluster's controller.
	Pod *Pod `json:"pod,omitempty"`
}

// ReportsTo reports whether a manager started r's agent, or is above it in their team file.
func (r Resolved) ReportsTo(manager Resolved) bool {
	started := SameFile(r.Origin.Manager, manager.Name)
	above := SameFile(r.Origin.Team, manager.Origin.Team) && r.Seat.ReportsTo == manager.Seat.Role
	return r.Name != manager.Name && (started || above)
}

// Servers returns the MCP servers for the harness to start, given belay's path in the
// sandbox. A recipe replaces belay's own by using its name, and with no program turns it off.
func (r Resolved) Servers(executable string) []profile.MCPServer {
	all := slices.Clone(r.MCP)
	if !slices.ContainsFunc(all, func(s profile.MCPServer) bool { return s.Name == ownServer }) {
		all = append(all, profile.MCPServer{Name: ownServer, Command: executable, Args: []string{"mcp"}})
	}
	return slices.DeleteFunc(all, func(s profile.MCPServer) bool { return s.Name == ownServer && s.Command == "" })
}

// ownServer is the name under which a harness gets belay mcp.
const ownServer = "belay"

// Sources are the files that a policy comes from.
type Sources struct {
	// Policy is empty for a preset, or a pipe that cannot be read again. Given then stands in for it.
	Policy string          `json:"policy,omitempty"`
	Given  policies.Policy `json:"given"`
	// Default is the user's default policy, if there was one at the launch. Policy may be that file, or extend it.
	Default string `json:"default,omitempty"`
	// Capped means that the file belongs to the agent's manager, and can only narrow Given.
	Capped bool `json:"capped,omitempty"`
	// Budget is the budget file in the agent's identity folder. It need not exist.
	Budget string `json:"budget"`
	// Caps are from flags, a recipe or a team file. They hold whatever the files say.
	Caps Caps `json:"caps,omitzero"`
	// Prices is the file of the user's prices. It need not exist, and a live run does not read it again.
	Prices string `json:"prices,omitempty"`
}

// Files returns the paths of the sources.
func (s Sources) Files() []string {
	if s.Policy == "" {
		return []string{s.Budget}
	}
	if s.Default != "" && s.Default != s.Policy {
		return []string{s.Policy, s.Default, s.Budget}
	}
	return []string{s.Policy, s.Budget}
}

// SameFile reports whether two paths, or two names, are equal and not empty.
func SameFile(now, then string) bool { return now != "" && now == then }
