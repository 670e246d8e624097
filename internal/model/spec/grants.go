package spec

import (
	"maps"
	"slices"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/policies"
)

// Grants are all that a launch allows. The sandbox is built from them alone, consent compares them,
// delegation narrows them, and the receipt reports them. They hold the names of variables, never their values.
//
// A new field must be compared in Wider, or the test that classifies every field fails.
type Grants struct {
	// Policy is the policy at the start of the run.
	Policy policies.Policy `json:"policy,omitzero"`
	// Built is the part of a policy that View and Env were made from. Only resolve.Rebuild updates it to match
	// Policy.
	Built policies.Sandbox `json:"built,omitzero"`
	// View has every path by its real name.
	View     View      `json:"view"`
	Worktree *Worktree `json:"worktree,omitempty"`
	Clone    *Clone    `json:"clone,omitempty"`

	// HarnessName is the profile whose hosts, variables and paths the agent gets.
	HarnessName string `json:"harness_name,omitempty"`
	// CLIConfig has the operator's folders from which the harness's set-up comes, by their paths in the agent's home.
	CLIConfig map[string]string `json:"cli_config,omitempty"`
	// Login is the folder of the login that the agent shares with all others of its harness, and can write.
	Login string `json:"login,omitempty"`
	// Hosts are what the harness needs, on top of the policy's network.
	Hosts []policies.Rule `json:"hosts,omitempty"`
	// Env names every variable that the agent gets.
	Env   []string `json:"env"`
	Asked Asked    `json:"asked,omitzero"`
	// Keys are the model keys, and where each is sent.
	Keys []Key `json:"keys,omitempty"`
	// Keeper describes the keeper's own settings by variable: base URLs, proxies and certificates.
	Keeper map[string]string `json:"keeper,omitempty"`
	// Prices are the user's own. A lower price lets an agent spend more under a budget of dollars.
	Prices map[string]Rates `json:"prices,omitempty"`

	Substrate Substrate         `json:"substrate"`
	Identity  string            `json:"identity,omitempty"`
	Timeout   policies.Duration `json:"timeout"`
	Restart   lifecycle.Restart `json:"restart"`
	Seat      Seat              `json:"seat"`
	// Check is among the grants because a launch without it allows more.
	Check Check `json:"check,omitzero"`
	// Scope is the Seat's write scope, as real paths or globs.
	Scope []string `json:"scope"`
}

// Asked keeps parts of the Request as they were given. The rest of Grants holds only their results.
type Asked struct {
	// Substrate means that the request named a substrate.
	Substrate bool `json:"named_substrate,omitempty"`
	// Env names the request's variables. Passed names those that take their value from the caller.
	Env    []string `json:"env,omitempty"`
	Passed []string `json:"passed,omitempty"`
	Read   []string `json:"read,omitempty"`
}

// Network returns what the agent may reach under a policy, with its credentials' hosts. A budget for models
// leaves out the harness's hosts, which serve logins and calls that are not counted.
func (g Grants) Network(p policies.Policy) policies.Network {
	hosts := g.Hosts
	if ModelBudget(p.Budget) != "" {
		hosts = nil
	}
	for _, name := range slices.Sorted(maps.Keys(p.Credentials)) {
		hosts = slices.Concat(hosts, p.Credentials[name].Hosts)
	}
	return policies.Network{Allow: slices.Concat(p.Network.Allow, hosts), Open: p.Network.Open, Ask: p.Network.Ask}
}

// BaseDir is the agent's directory, or the one that its worktree or clone stands for.
func (g Grants) BaseDir() string {
	if g.Clone != nil {
		return g.Clone.Origin()
	}
	if g.Worktree != nil {
		return g.Worktree.Origin()
	}
	return g.View.Dir
}

// A Key is a credential for a model, by the name of its variable.
type Key struct {
	Variable string `json:"variable"`
	// HeldBy is HeldByKeeper or HeldByAgent.
	HeldBy string `json:"held_by"`
	// SentTo is the one origin that the keeper sends it to. An agent that holds
	// a key can send it to any host that it may reach, and then this is empty.
	SentTo string `json:"sent_to,omitempty"`
	// Literal means that the request gave the value, instead of taking it from the operator's environment.
	Literal bool `json:"literal,omitempty"`
}

// Who can hold a Key.
const (
	HeldByKeeper = "keeper"
	HeldByAgent  = "agent"
)

func (k Key) String() string {
	name := k.Variable
	if k.Literal {
		name += " (set by the launch)"
	}
	if k.HeldBy == HeldByAgent {
		return name + " given to the agent"
	}
	return name + " sent only to " + k.SentTo
}

// PlainHarness is the profile that grants nothing.
const PlainHarness = "generic"
