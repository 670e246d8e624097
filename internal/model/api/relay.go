package api

import (
	"encoding/json"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/policies"
)

// Lock is for a client, and for an agent by way of AsAgent.
const Lock rpc.Method[LeaseRequest, LeaseAnswer] = "lock"

// AsAgent is how a keeper passes on its agent's call. All such calls can be repeated.
const AsAgent rpc.Method[AgentCall, json.RawMessage] = "run.call"

// MaxRelayed is the longest that the supervisor works on an agent's call.
const MaxRelayed = 270 * time.Second

// Relayed is the part of a call that comes from the agent. Keepers pass it on unread, so that an old keeper
// can carry a new method.
type Relayed struct {
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	// Timeout, if set, is when the caller will have given up.
	Timeout time.Duration `json:"timeout_ns,omitempty"`
}

// AgentCall is an agent's call with its current policy, which the keeper adds.
type AgentCall struct {
	Relayed
	Policy policies.Policy `json:"policy"`
}
