// Package recipe turns what an operator asked for into a captured recipe: all
// that a run needs, resolved and checked before anything starts, so that a
// restart depends on no file that may since have changed.
package recipe

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/atomicfile"
	"github.com/belay/belay/internal/harness"
	"github.com/belay/belay/internal/lifecycle"
	"github.com/belay/belay/internal/repo"
	"github.com/belay/belay/internal/sandbox"
	"github.com/belay/belay/internal/skill"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/policies"
)

// version is the format of a stored Recipe and of Secrets.
const version = 1

// Waivable are the readiness checks that a launch can go on without.
var Waivable = []string{"tier", "auth"}

// Spec is what an operator asks for. Only Name and Command are required.
type Spec struct {
	Name    string
	Command []string
	// Dir is the agent's directory; by default the caller's.
	Dir string
	// Substrate is "auto", "tmux", "builtin", "herdr", "minimux" or "plain".
	// "tmux:SOCKET" and "herdr:SOCKET" name a server of the user's.
	Substrate string
	// Harness names a profile; by default the command's name does, or else "generic".
	Harness string
	// Policy is a policy file's path, or a preset's name.
	Policy string
	// Rules, if set, is the policy itself, in place of a file.
	Rules *policies.Policy
	// Accept lets that file be wider than it was for the agent's last run.
	Accept Acceptance
	// Env holds "NAME", for the caller's value, or "NAME=VALUE".
	Env []string
	// Prompt is delivered once the agent can take it.
	Prompt string
	// MCP maps a name to the argv of a stdio server for the harness to start.
	MCP map[string][]string
	// Restart is "never", "on-failure" or "always".
	Restart string
	// Timeout, if not zero, ends each run that lasts this long.
	Timeout time.Duration
	// Identity is an Olimpyx participant home; by default the agent gets one on the embedded hub.
	Identity string
	// LentHub, if set, is the key of a team on another machine, whose hub has enrolled the agent.
	LentHub string
	// Pipes gives an agent on the plain substrate pipes instead of a terminal.
	Pipes bool

	Seat   Seat
	Origin Origin
	// Branch, if set, gives the agent a git worktree of Dir's repository, on that branch.
	Branch string
	// Read are the folders of its recipes' own files, which the agent may read.
	Read []string
	// Skills are the ids of those that the agent is briefed with.
	Skills []string
	// Artifacts are paths or globs in Dir, which a closing receipt lists.
	Artifacts []string
	Actions   map[string]Action
	// Waivers give, by the name of a readiness check, the reason to go on if it fails.
	Waivers map[string]string
}

// Recipe is a captured Spec. It holds the names of variables, never their values.
type Recipe struct {
	Version int      `json:"version"`
	Name    string   `json:"name"`
	Command []string `json:"command"`
	// Program is where Command[0] was found.
	Program   string          `json:"program"`
	Substrate Substrate       `json:"substrate"`
	Harness   harness.Profile `json:"harness"`
	// Policy is the one in force at the start of the run, and Sources where edits to it come from.
	Policy  policies.Policy `json:"policy"`
	Sources Sources         `json:"sources"`
	// Built is what View and Env were made from, which only Rebuild brings up to Policy.
	Built policies.Sandbox `json:"built"`
	// Hosts are what the harness needs, on top of the policy's network.
	Hosts     []policies.Rule     `json:"hosts,omitempty"`
	View      sandbox.View        `json:"view"`
	Env       []string            `json:"env"`
	Prompt    string              `json:"prompt,omitempty"`
	MCP       []harness.MCPServer `json:"mcp,omitempty"`
	Restart   lifecycle.Restart   `json:"restart"`
	Timeout   policies.Duration   `json:"timeout"`
	Identity  string              `json:"identity,omitempty"`
	Pipes     bool                `json:"pipes,omitempty"`
	Seat      Seat                `json:"seat"`
	Skills    []skill.Skill       `json:"skills,omitempty"`
	Origin    Origin              `json:"origin,omitzero"`
	Artifacts []string            `json:"artifacts,omitempty"`
	Actions   map[string]Action   `json:"actions,omitempty"`
	Waivers   map[string]string   `json:"waivers,omitempty"`
	Worktree  *repo.Worktree      `json:"worktree,omitempty"`
	Asked     Asked               `json:"asked,omitzero"`
	// Scope is the Seat's write scope, as real paths or globs.
	Scope []string `json:"scope"`
	// SigningKey is the real path of the key for its receipts, unless that is the state directory's.
	SigningKey string `json:"signing_key,omitempty"`
	// Home is the operator's.
	Home string `json:"home,omitempty"`
	// Unnamed marks a foreground run whose name was made up.
	Unnamed bool `json:"unnamed,omitempty"`
}

// Asked is what a Spec said, where a Recipe otherwise holds only what came of it.
type Asked struct {
	// Substrate means that it named one.
	Substrate bool `json:"named_substrate,omitempty"`
	// Env names its variables, and Passed those of them that take the caller's value.
	Env    []string `json:"env,omitempty"`
	Passed []string `json:"passed,omitempty"`
	Read   []string `json:"read,omitempty"`
}

// Worktree returns the one that it asks for, or nil.
func (s Spec) Worktree() (*repo.Worktree, error) {
	if s.Branch == "" {
		return nil, nil
	}
	dir, err := filepath.Abs(s.Dir)
	if err = errors.Join(err, state.CheckName(s.Name)); err != nil {
		return nil, err
	}
	w, err := repo.NewWorktree(dir, s.Name, s.Branch)
	return &w, err
}

// Network returns what the agent may reach under a policy. A budget of tokens
// leaves out the harness's hosts, which serve logins and calls that are not counted.
func (r Recipe) Network(p policies.Policy) policies.Network {
	hosts := r.Hosts
	if p.Budget.Tokens > 0 {
		hosts = nil
	}
	return policies.Network{Allow: slices.Concat(p.Network.Allow, hosts), Open: p.Network.Open}
}

// ownServer is the name under which a harness gets belay mcp.
const ownServer = "belay"

// Servers returns the MCP servers for the harness to start, given belay's path in the
// sandbox. A recipe replaces belay's own by using its name, and with no program turns it off.
func (r Recipe) Servers(executable string) []harness.MCPServer {
	all := slices.Clone(r.MCP)
	if !slices.ContainsFunc(all, func(s harness.MCPServer) bool { return s.Name == ownServer }) {
		all = append(all, harness.MCPServer{Name: ownServer, Command: executable, Args: []string{"mcp"}})
	}
	return slices.DeleteFunc(all, func(s harness.MCPServer) bool { return s.Name == ownServer && s.Command == "" })
}

// Sandbox describes the recipe's, but for the run's own files and terminal.
func (r Recipe) Sandbox(network policies.Network) sandbox.Spec {
	return sandbox.Spec{
		Min: r.Built.Level, Max: r.Built.MaxLevel, MaxABI: r.Built.MaxABI, View: r.View,
		OpenNetwork: network.Open, Loopback: network.Loopback(), Hostname: strings.ReplaceAll(r.Name, "_", "-"),
	}
}

// Secrets are the values of variables.
type Secrets struct {
	Version int               `json:"version"`
	Agent   map[string]string `json:"agent"`
	// Keeper is what the keeper needs of the operator's environment.
	Keeper map[string]string `json:"keeper"`
	// Umask is the operator's, where the pane would have its server's.
	Umask int `json:"umask"`
}

// Load reads a run's recipe.
func Load(r state.Run) (rec Recipe, err error) {
	err = load(r.Recipe(), &rec, &rec.Version)
	return rec, err
}

// LoadSecrets reads an agent's secrets.
func LoadSecrets(a state.Agent) (s Secrets, err error) {
	err = load(a.Secrets(), &s, &s.Version)
	return s, err
}

func load(path string, into any, found *int) error {
	if err := atomicfile.ReadJSON(path, into); err != nil {
		return err
	}
	if *found != version {
		return fmt.Errorf("%s has version %d, and this belay reads %d", path, *found, version)
	}
	return nil
}
