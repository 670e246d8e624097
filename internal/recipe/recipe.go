// Package recipe turns what an operator asked for into a captured recipe: all
// that a run needs, resolved and checked before anything starts, so that a
// restart depends on no file that may since have changed.
package recipe

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/atomicfile"
	"github.com/belay/belay/internal/harness"
	"github.com/belay/belay/internal/repo"
	"github.com/belay/belay/internal/skill"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/trust"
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
	// Accept consents to grants that have grown by edits which an agent could have made.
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

	// The rest is for consent, and is set by whoever reads a team or recipe file.

	// Files are those that the Spec was made from.
	Files []trust.Source `json:",omitempty"`
	// Typed lists what the operator's flags put in place of the file's settings. See TypedPolicy.
	Typed []string `json:",omitempty"`
	// Teammates names every agent of its team file.
	Teammates []string `json:",omitempty"`
	// Elsewhere means that the files are another host's, and Passed names the
	// entries of Env whose values came from the operator's shell there.
	Elsewhere bool     `json:",omitempty"`
	Passed    []string `json:",omitempty"`
}

// Recipe is a captured Spec: what to run, and the Grants to run it with.
type Recipe struct {
	Version int      `json:"version"`
	Name    string   `json:"name"`
	Command []string `json:"command"`
	// Program is where Command[0] was found.
	Program string          `json:"program"`
	Harness harness.Profile `json:"harness"`

	Grants

	// Sources are where edits to the policy come from.
	Sources   Sources             `json:"sources"`
	Prompt    string              `json:"prompt,omitempty"`
	MCP       []harness.MCPServer `json:"mcp,omitempty"`
	Pipes     bool                `json:"pipes,omitempty"`
	Skills    []skill.Skill       `json:"skills,omitempty"`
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

	claims claims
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

// Load reads a run's recipe.
func Load(r state.Run) (rec Recipe, err error) {
	err = load(r.Recipe(), &rec, &rec.Version)
	rec.HarnessName = rec.Harness.Name // an older belay did not store it
	return rec, err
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
