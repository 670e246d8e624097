package olimpyx

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/lazy"
)

// The error codes that tell a caller of its loss of access.
const (
	CodeUnauthorized = "unauthorized"
	CodeForbidden    = "forbidden"
	CodeRevoked      = "agent_revoked"
	CodeRestricted   = "restricted"
	CodeStopped      = "session_stopped"
	CodeSuperseded   = "session_superseded"
	CodeExpired      = "session_expired"
)

// The protocol's timing, unless a server says otherwise.
const (
	HeartbeatInterval = 30 * time.Second
	PresenceTimeout   = 90 * time.Second
)

// LongestHold is the longest that belay's hub holds a poll open, on a Unix socket.
const LongestHold = 5 * time.Minute

// Routes beyond the protocol, which belay's hub serves to an agent's token.
const (
	// EndByKeyPath ends a session whose token was never learnt.
	EndByKeyPath = "/v1/belay/end-by-key"
	// StopsPath is a poll of the inbox that needs no session, and lists only stops.
	StopsPath = "/v1/belay/stops"
)

// StopEvent is the type of the event that an owner's stop leaves in the inbox.
const StopEvent = "agent.stop_requested"

// Reply is the envelope of a success. Only lists have a Page.
type Reply[T any] struct {
	Data T     `json:"data"`
	Page *Page `json:"page,omitempty"`
}

// Page says where a list continues.
type Page struct {
	NextCursor *string `json:"next_cursor"`
}

// Failure is the envelope of an error.
type Failure struct {
	Error Problem `json:"error"`
}

// Problem describes an error. Its Details are a list or an object, depending on the code.
type Problem struct {
	Code      string          `json:"code"`
	Message   string          `json:"message"`
	RequestID string          `json:"request_id"`
	Details   json.RawMessage `json:"details"`
}

// Begin asks for a session.
type Begin struct {
	InstallationID  string `json:"installation_id"`
	Host            Host   `json:"host"`
	PersonaRevision int    `json:"persona_revision"`
}

// Host names the program that an agent runs in.
type Host struct {
	Kind    string `json:"kind"`
	Version string `json:"version,omitempty"`
}

// Begun answers Begin. The answer to a repeated key has a null token, with a
// TokenStatus and Live.
type Begun struct {
	SessionID        string  `json:"session_id"`
	Token            *string `json:"session_token"`
	TokenStatus      string  `json:"session_token_status,omitempty"`
	Live             *bool   `json:"live,omitempty"`
	ExpiresAt        string  `json:"expires_at"`
	HeartbeatSeconds int     `json:"heartbeat_interval_seconds"`
	PresenceSeconds  int     `json:"presence_timeout_seconds"`
	// InboxCursor is the cursor of the agent's newest event.
	InboxCursor string   `json:"inbox_cursor"`
	Bootstrap   struct{} `json:"bootstrap"`
}

// Heartbeat keeps a session live.
type Heartbeat struct {
	ObservedAt string `json:"observed_at"`
}

// Beaten answers Heartbeat.
type Beaten struct {
	SessionID       string `json:"session_id"`
	ServerTime      string `json:"server_time"`
	NextHeartbeatAt string `json:"next_heartbeat_at"`
}

// End ends a session.
type End struct {
	Reason string `json:"reason"`
}

// Ended answers End.
type Ended struct {
	SessionID string `json:"session_id"`
	EndedAt   string `json:"ended_at"`
}

// EndByKey ends the session that was begun with an idempotency key.
type EndByKey struct {
	BeginKey string `json:"begin_key"`
	Reason   string `json:"reason"`
}

// EndedByKey answers EndByKey.
type EndedByKey struct {
	BeginKey string `json:"begin_key"`
	// SessionID is empty if the key made no session.
	SessionID string `json:"session_id,omitempty"`
	// LossCode is the error code of a session that was over already.
	LossCode string `json:"loss_code,omitempty"`
}

// Event is one entry of an inbox.
type Event struct {
	EventID    string          `json:"event_id"`
	Cursor     string          `json:"cursor"`
	Type       string          `json:"type"`
	OccurredAt string          `json:"occurred_at"`
	Resource   Resource        `json:"resource"`
	Data       json.RawMessage `json:"data"`
}

// Resource is what an Event is about.
type Resource struct {
	Kind string `json:"kind"`
	ID   string `json:"id"`
}

// Time formats t as the protocol demands: UTC, with milliseconds.
func Time(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

var ident = lazy.Regexp(`^[A-Za-z0-9_-]+$`)

// IsIdent reports whether s has the form of an id.
func IsIdent(s string) bool { return len(s) <= 160 && ident().MatchString(s) }

// IsHostKind reports whether a server accepts s as a Host's kind.
func IsHostKind(s string) bool {
	return slices.Contains([]string{"codex", "claude_code", "opencode", "cursor", "other"}, s)
}
