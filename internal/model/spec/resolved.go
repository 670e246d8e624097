package spec

import (
	"slices"

	"github.com/belay/belay/internal/model/profile"
	"github.com/belay/belay/policies"
)

func SameFile(now, then string) bool { return now != "" && now == then }

// ReportsTo reports whether a manager started r's agent, or is above it in their team file.
func (r Resolved) ReportsTo(manager Resolved) bool {
	return r.Name != manager.Name && (SameFile(r.Origin.Manager, manager.Name) || SameFile(r.Origin.Team, manager.Origin.Team) && r.Seat.ReportsTo == manager.Seat.Role)
}

// Sources are the files that a policy comes from.
type Sources struct {
	// Policy is empty for a preset, or a pipe that cannot be read again. Given then stands in for it.
	Policy string          `json:"policy,omitempty"`
	Given  policies.Policy `json:"given"`
	// Capped means that the file is a manager's, and can only take from Given.
	Capped bool `json:"capped,omitempty"`
	// Budget is in the agent's identity, and need not exist.
	Budget string `json:"budget"`
}

// Files lists them.
func (s Sources) Files() []string {
	if s.Policy == "" {
		return []string{s.Budget}
	}
	return []string{s.Policy, s.Budget}
}

// Version is the format of a stored Recipe and of Secrets.
const Version = 1

// Resolved is a captured Spec: what to run, and the Grants to run it with.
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
	// Home is the operator's.
	Home string `json:"home,omitempty"`
	// Unnamed marks a foreground run whose name was made up.
	Unnamed bool `json:"unnamed,omitempty"`
}

// ownServer is the name under which a harness gets belay mcp.
const ownServer = "belay"

// Servers returns the MCP servers for the harness to start, given belay's path in the
// sandbox. A recipe replaces belay's own by using its name, and with no program turns it off.
func (r Resolved) Servers(executable string) []profile.MCPServer {
	all := slices.Clone(r.MCP)
	if !slices.ContainsFunc(all, func(s profile.MCPServer) bool { return s.Name == ownServer }) {
		all = append(all, profile.MCPServer{Name: ownServer, Command: executable, Args: []string{"mcp"}})
	}
	return slices.DeleteFunc(all, func(s profile.MCPServer) bool { return s.Name == ownServer && s.Command == "" })
}
