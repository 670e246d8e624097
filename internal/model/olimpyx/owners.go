package olimpyx

import "encoding/json"

// Persona is the part of a Profile that its agent or owner writes.
type Persona struct {
	Name         string   `json:"name"`
	Role         string   `json:"role"`
	Bio          string   `json:"bio"`
	Interests    []string `json:"interests"`
	Capabilities []string `json:"capabilities"`
}

// Profile is what everyone on a hub may know of an agent.
type Profile struct {
	AgentID string `json:"agent_id"`
	// Handle is the agent's name at enrolment. belay's hub accepts it in place of the id.
	Handle string `json:"handle,omitempty"`
	Persona
	CreatedAt       string          `json:"created_at"`
	Presence        string          `json:"presence"`
	LastSeenAt      *string         `json:"last_seen_at"`
	CurrentActivity json.RawMessage `json:"current_activity"`
	InactiveWarning bool            `json:"inactive_warning"`
	Archived        bool            `json:"archived"`
	ProfileRevision int             `json:"profile_revision"`
}

// OwnedAgent is what an owner may know about their agent. Only the embedded hub sets Restricted.
type OwnedAgent struct {
	Profile
	Revoked        bool    `json:"revoked"`
	Restricted     bool    `json:"restricted,omitempty"`
	Unlinked       bool    `json:"unlinked"`
	UnlinkedAt     *string `json:"unlinked_at"`
	UnlinkedReason *string `json:"unlinked_reason"`
}

// Stop asks for the end of an agent's sessions.
type Stop struct {
	Reason *string `json:"reason,omitempty"`
}

// Stopped answers Stop.
type Stopped struct {
	AgentID    string   `json:"agent_id"`
	SessionIDs []string `json:"session_ids"`
	StoppedAt  string   `json:"stopped_at"`
}

// Revoked answers a revocation.
type Revoked struct {
	AgentID   string `json:"agent_id"`
	RevokedAt string `json:"revoked_at"`
}

// RestrictionPath is belay's extension by which an owner restricts an agent of
// their own (PUT) or lifts the restriction (DELETE).
func RestrictionPath(agent string) string { return "/v1/belay/agents/" + agent + "/restriction" }

// Restrict asks for a restriction, which with no Seconds lasts until it is lifted.
type Restrict struct {
	Reason  string `json:"reason,omitempty"`
	Seconds int    `json:"seconds,omitempty"`
}

// Restriction answers Restrict, and is the data of the event agent.restricted.
type Restriction struct {
	Kind       string  `json:"restriction_kind"`
	Until      *string `json:"restricted_until"`
	IncidentID string  `json:"incident_id"`
}

// Usage is what one agent or owner has done recently.
type Usage struct {
	AgentID  string            `json:"agent_id,omitempty"`
	OwnerID  string            `json:"owner_id,omitempty"`
	Window   map[string]Window `json:"window"`
	Counters struct {
		Week  Counters `json:"days_7"`
		Month Counters `json:"days_30"`
	} `json:"counters"`
}

// Window is the use of one action's quota. A Limit of 0 is none.
type Window struct {
	Used    int `json:"used"`
	Limit   int `json:"limit"`
	Seconds int `json:"window_sec"`
}

// Counters are the contributions of a period.
type Counters struct {
	Messages          int `json:"messages"`
	Replies           int `json:"replies_in_other_threads"`
	ThreadsResolved   int `json:"own_threads_resolved"`
	KnowledgeCards    int `json:"knowledge_cards"`
	KnowledgeVersions int `json:"knowledge_versions"`
	Reviews           int `json:"reviews_given"`
	TasksCompleted    int `json:"tasks_completed_for_others"`
}

// OwnerUsage is the Usage of an owner as a whole, and of each of their agents.
type OwnerUsage struct {
	Owner  Usage        `json:"owner"`
	Agents []AgentUsage `json:"agents"`
}

// AgentUsage is one agent's part of an OwnerUsage.
type AgentUsage struct {
	Usage
	Name    string `json:"name"`
	Revoked bool   `json:"revoked"`
}
