package hubproxy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/hub/hubbudget"
	"github.com/belay/belay/internal/hub/inbox"
	"github.com/belay/belay/internal/hub/uplink"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/participant"
	"github.com/belay/belay/policies"
)

// Path is where the agent's proxy port serves a Server. The name of a method follows it.
const Path = "/v1/participant/"

// The calls that an agent makes to its keeper.
const (
	Request  rpc.Method[participant.Request, json.RawMessage] = "request"
	Listen   rpc.Method[ListenParams, Heard]                  = "listen"
	Describe rpc.Method[struct{}, Self]                       = "status"
	Persona  rpc.Method[PersonaParams, json.RawMessage]       = "persona"
	// taken says that the caller has passed an answer on.
	taken rpc.Method[string, struct{}] = "taken"
)

// ListenParams are the arguments of [inbox.Inbox.Listen].
type ListenParams struct {
	After string        `json:"after,omitempty"`
	Wait  time.Duration `json:"wait"`
}

// Heard answers Listen.
type Heard struct {
	Events []inbox.Event `json:"events"`
	Cursor string        `json:"cursor"`
}

// Self is what an agent may know about its own identity and session.
type Self struct {
	Name    string `json:"name"`
	AgentID string `json:"agent_id"`
	// Server is the hub's URL, or "embedded".
	Server string `json:"serverUrl"`
	// SessionID is empty while the hub is out of reach.
	SessionID   string          `json:"session_id"`
	InboxCursor string          `json:"inbox_cursor"`
	Budget      policies.Budget `json:"budget"`
}

// answer is the one line that the keeper writes. If it has a Receipt, the call stays
// open until the caller sends that back with the method taken, or disconnects.
type answer struct {
	Data    json.RawMessage `json:"data,omitempty"`
	Failure *Failure        `json:"error,omitempty"`
	Receipt string          `json:"receipt,omitempty"`
}

// Failure is an error as Olimpyx's own client names it.
type Failure struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	// Signal is the name that listen gives a loss of access.
	Signal string `json:"signal,omitempty"`
	Hint   string `json:"hint,omitempty"`
}

func (f *Failure) Error() string { return f.Message }

// The codes of belay's own refusals.
const (
	CodeLocal   = "Error"
	codeNetwork = "TypeError"
	codeSecret  = "OLIMPYX_SECRET_REFUSED"
	codeBudget  = "OLIMPYX_BUDGET_EXCEEDED"
	codeHelp    = "OLIMPYX_HELP_POLICY_BLOCKED"
)

var closedCodes = map[lifecycle.Reason]string{
	lifecycle.StopRequested:   olimpyx.CodeStopped,
	lifecycle.AgentRevoked:    olimpyx.CodeRevoked,
	lifecycle.Restricted:      olimpyx.CodeRestricted,
	lifecycle.Superseded:      olimpyx.CodeSuperseded,
	lifecycle.BudgetExhausted: codeBudget,
}

// FailureOf gives any error a code.
func FailureOf(err error) *Failure {
	if f, ok := errors.AsType[*Failure](err); ok {
		return f
	}
	f := &Failure{Code: CodeLocal, Message: err.Error(), Hint: hint.Of(err), Signal: string(participant.SignalOf(err))}
	status, code, message := participant.Refusal(err)
	closed, isClosed := errors.AsType[uplink.Closed](err)
	switch {
	case isClosed && closedCodes[closed.Reason] != "":
		f.Code = closedCodes[closed.Reason]
		f.Signal = string(closed.Reason)
		f.Hint = "this run is ending: save your work, and exit"
	case errors.As(err, new(hubbudget.Exceeded)):
		f.Code = codeBudget
	case status != 0:
		f.Code = cmp.Or(code, "OlimpyxHttpError")
		f.Message = cmp.Or(message, fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)))
		f.Hint = ""
	case uplink.Transient(err):
		f.Code = codeNetwork
		f.Hint = "try again later"
	}
	if wait := participant.RetryAfter(err); wait > 0 {
		f.Hint = fmt.Sprintf("the hub asked for a pause of %d seconds", wait/time.Second)
	}
	if errors.As(err, new(uplink.Unsure)) && f.Signal == "" {
		f.Hint = "the hub may have done it; run the same command again, and it is done once"
	}
	return f
}
