package notify

import (
	"fmt"
	"os"
	"time"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/feed"
)

// Kind is what an operator is told of.
type Kind string

// The kinds. Stopped is any end that no restart follows, but for a CrashLoop.
// Failed is a live agent whose turn has failed, or that is held up by a bad key or a rate limit.
const (
	Blocked   Kind = "blocked"
	Failed    Kind = "failed"
	Stalled   Kind = "stalled"
	Stopped   Kind = "stopped"
	CrashLoop Kind = "crash_loop"
	// Done is a turn that went well. It is only sent if the settings name it.
	Done Kind = "done"
	// Test is only sent when it is asked for.
	Test Kind = "test"
)

// Kinds are those that a run's state can raise. They are the default.
var Kinds = []Kind{Blocked, Failed, Stalled, Stopped, CrashLoop}

// Of returns the kind of alert that a run's status calls for, or "".
func Of(st run.Status) Kind {
	switch {
	case st.State == lifecycle.Blocked:
		return Blocked
	case st.State == lifecycle.Stalled:
		return Stalled
	case st.CrashLoop:
		return CrashLoop
	case st.State == lifecycle.Ended && st.RestartAt.IsZero():
		return Stopped
	case st.State.Booted() && (st.Judge().Outcome == run.Failed || st.Detail == run.RateLimit):
		return Failed
	}
	return ""
}

// NeedsPerson reports whether a run waits for an operator, or did not go well.
func NeedsPerson(st run.Status) bool {
	switch Of(st) {
	case "":
		return len(st.Asking) > 0 || st.Policy != nil && (st.Policy.Error != "" || len(st.Policy.Wider) > 0)
	case Stopped:
		return st.Judge().Bad() || len(st.GitChanged) > 0 || st.ToolFiles.Count > 0
	default:
		return true
	}
}

// An Alert is what a command or a webhook gets. It holds nothing of the agent's screen.
type Alert struct {
	// ID is the same if an alert is delivered twice.
	ID    string    `json:"id"`
	Event Kind      `json:"event"`
	Time  time.Time `json:"time"`
	Host  string    `json:"host"`
	// Text is one line for a person, made only of belay's own words and the names.
	Text       string           `json:"text"`
	Agent      string           `json:"agent,omitempty"`
	Generation int              `json:"generation,omitempty"`
	Turn       int              `json:"turn,omitempty"`
	Role       string           `json:"role,omitempty"`
	State      lifecycle.State  `json:"state,omitempty"`
	Detail     string           `json:"detail,omitempty"`
	Outcome    run.Outcome      `json:"outcome,omitempty"`
	EndReason  lifecycle.Reason `json:"end_reason,omitempty"`
	ExitCode   *int             `json:"exit_code,omitempty"`
}

// New returns the alert for a status that calls for one.
func New(st run.Status) Alert {
	host, _ := os.Hostname()
	a := Alert{
		ID:         fmt.Sprintf("%s-%s-%d", st.RunID, Of(st), st.Since.UnixMilli()),
		Event:      Of(st),
		Time:       st.Since,
		Host:       host,
		Agent:      st.Name,
		Generation: st.Generation,
		Role:       st.Role,
		State:      st.State,
		Detail:     st.Detail,
		EndReason:  st.EndReason,
		ExitCode:   st.ExitCode,
	}
	a.Outcome = st.Judge().Outcome
	if !run.IsAPIError(st.Detail) {
		st.Detail = "" // an agent can choose it, and a chat service would obey its markup
	}
	a.Text = fmt.Sprintf("%s on %s: %s", st.Name, host, feed.Describe(st))
	return a
}

// NewTest returns an alert about no agent.
func NewTest() Alert {
	host, _ := os.Hostname()
	now := time.Now().UTC()
	return Alert{
		ID:    fmt.Sprint("test-", now.UnixMilli()),
		Event: Test,
		Time:  now,
		Host:  host,
		Text:  "a test of belay's notifications on " + host,
	}
}
