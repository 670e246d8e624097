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

// Relayed is all that the agent says. Keepers pass it on unread, so that an old one can carry a new method.
type Relayed struct {
	Method string          `json:"method"`
	Params json.RawMessage `json:"params"`
	// Timeout, if set, is when the caller will have given up.
	Timeout time.Duration `json:"timeout_ns,omitempty"`
}

// AgentCall adds the policy in force, which the keeper vouches for.
type AgentCall struct {
	Relayed
	Policy policies.Policy `json:"policy"`
}
