package spec

import (
	"time"

	"github.com/belay/belay/policies"
)

// Request is what an operator asks for. Only Name and Command are required.
// Its Go field names are what goes over ssh, so they must not change.
type Request struct {
	Name    string
	Command []string
	// Dir is the agent's directory. The default is the caller's working directory.
	Dir string
	// Substrate is "auto", "tmux", "builtin", "herdr", "minimux" or "plain".
	// "tmux:SOCKET" and "herdr:SOCKET" name a server that the user runs.
	Substrate string
	// Harness names a profile; by default the command's name does, or else "generic".
	Harness string
	// Policy is a policy file's path, or a preset's name.
	Policy string
	// Rules, if set, is the policy itself, in place of a file.
	Rules *policies.Policy
	// RulesText is the text of Rules if they extend the default policy, which is that of the launching host.
	RulesText string `json:",omitempty"`
	// Accept consents to grants that have grown by edits which an agent could have made.
	Accept Acceptance
	// Env holds "NAME", for the caller's value, or "NAME=VALUE".
	Env []string
	// Prompt is delivered once the agent can take it.
	Prompt string
	// Answers are what other agents of its team have answered, by name, for the placeholders in Prompt.
	Answers map[string]string `json:",omitempty"`
	// MCP maps a name to the argv of a stdio server for the harness to start.
	MCP map[string][]string
	// Restart is "never", "on-failure" or "always".
	Restart string
	// Timeout, if not zero, ends each run that lasts this long.
	Timeout time.Duration
	// MaxCost, in US dollars, and MaxTokens end the run once it has spent that much on models. Zero is no cap.
	MaxCost   float64 `json:",omitempty"`
	MaxTokens int64   `json:",omitempty"`
	// Check is a shell command that runs after each turn, in a fresh sandbox. The turn fails unless it exits with 0.
	// A failure goes back to the agent until it has used Attempts turns. CheckTimeout is 30 minutes if it is zero.
	Check        string        `json:",omitempty"`
	Attempts     int           `json:",omitempty"`
	CheckTimeout time.Duration `json:",omitempty"`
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
	// Clone gives the agent a private clone of Dir's repository. Base is the revision that it starts from, by default
	// the head of the current branch. Copy are untracked paths, or globs, in Dir that it gets too. Setup is a shell
	// command that runs in its sandbox before the agent first starts.
	Clone bool     `json:",omitempty"`
	Base  string   `json:",omitempty"`
	Copy  []string `json:",omitempty"`
	Setup string   `json:",omitempty"`
	// PodTemplate is a file with a pod template of the agent's own. Only a cluster takes one.
	PodTemplate string `json:",omitempty"`
	// Read are the folders of its recipes' own files, which the agent may read.
	Read []string
	// Skills are the IDs of the skills that the agent is briefed with.
	Skills []string
	// Artifacts are paths or globs in Dir, which a closing receipt lists.
	Artifacts []string
	Actions   map[string]Action
	// Waivers maps the name of a pre-launch check to the reason to go on if it fails.
	Waivers map[string]string

	// The remaining fields are for consent. The code that reads a team or recipe file sets them.
	// Files are the files that the request was made from.

	// Files are those that the Spec was made from.
	Files []Source `json:",omitempty"`
	// Typed lists the file's settings that the operator's flags replaced. See resolve.TypedPolicy.
	Typed []string `json:",omitempty"`
	// Teammates names every agent of its team file.
	Teammates []string `json:",omitempty"`
	// Elsewhere means that the files are on another host. Passed then names the entries of Env whose values came
	// from the operator's shell on that host.
	Elsewhere bool     `json:",omitempty"`
	Passed    []string `json:",omitempty"`
}

// Waivable names the pre-launch checks that an operator can waive.
var Waivable = []string{"tier", "auth"}

// A DelegateRequest is the part of a Request that a manager may choose. It holds the text of files, not their
// paths, so that belay reads nothing for a manager outside that manager's sandbox.
type DelegateRequest struct {
	Name string `json:"name"`
	// Dir must be the manager's own directory, so that a policy's paths mean the same to both agents.
	Dir     string   `json:"dir"`
	Command []string `json:"command"`
	Harness string   `json:"harness,omitempty"`
	// Policy is TOML. If it is nil, the agent gets the manager's policy.
	Policy       *string             `json:"policy,omitempty"`
	Env          []string            `json:"env,omitempty"`
	Instructions string              `json:"instructions,omitempty"`
	Skills       []Skill             `json:"skills,omitempty"`
	Prompt       string              `json:"prompt,omitempty"`
	MCP          map[string][]string `json:"mcp,omitempty"`
	Restart      string              `json:"restart,omitempty"`
	Timeout      time.Duration       `json:"timeout_ns,omitempty"`
	Check        Check               `json:"check,omitzero"`
	Caps         Caps                `json:"caps,omitzero"`
	Artifacts    []string            `json:"artifacts,omitempty"`
	Actions      map[string]Action   `json:"actions,omitempty"`
	// Clone and Setup are as in a Request. The base and the copies are always those of the manager.
	Clone bool   `json:"clone,omitempty"`
	Setup string `json:"setup,omitempty"`
}
