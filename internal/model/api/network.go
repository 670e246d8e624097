package api

import (
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/policies"
)

// What an operator decides about an agent's connections. Each can be repeated.
const (
	// Allow adds a rule to a run. The client has already written it to the file, if there is one.
	Allow rpc.Method[AllowParams, run.Status] = "allow"
	// Decline answers no to the question about a rule.
	Decline rpc.Method[AllowParams, run.Status] = "decline"
	// Attend says that a person can answer questions for as long as the call lasts. It answers at the exit.
	Attend rpc.Method[rpc.None, rpc.None] = "attend"

	KeeperAllow   rpc.Method[AllowParams, run.Facts]   = "keeper.allow"
	KeeperDecline rpc.Method[policies.Rule, run.Facts] = "keeper.decline"

	// Attended tells a keeper whether anyone attends. Unattended answers once nobody does.
	Attended   rpc.Method[rpc.None, bool]     = "run.attended"
	Unattended rpc.Method[rpc.None, rpc.None] = "run.unattended"
)

// AllowRequest asks for a host to be allowed.
type AllowRequest struct {
	Target
	Rule policies.Rule `json:"rule"`
	// Always also adds the rule to the agent's policy file, or to the user's default policy if the agent has none.
	Always bool `json:"always,omitempty"`
}

// Allowance is the answer to an AllowRequest.
type Allowance struct {
	Rule policies.Rule `json:"rule"`
	// File is the policy file that has the rule now, if that was asked for.
	File   string     `json:"file,omitempty"`
	Status run.Status `json:"status"`
}

// AllowParams is a rule for a run.
type AllowParams struct {
	Target
	Rule policies.Rule `json:"rule"`
	// File is the real path of the policy file that the operator has added the rule to, or "".
	File string `json:"file,omitempty"`
	// OnlyByFile leaves the run as it is, unless the rule reaches its policy through that file.
	OnlyByFile bool `json:"only_by_file,omitempty"`
}
