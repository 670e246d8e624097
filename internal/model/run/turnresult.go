package run

import (
	"cmp"
	"strconv"
	"time"

	"github.com/belay/belay/internal/model/lifecycle"
)

// Unknown is the outcome of a turn whose end belay has not seen.
const Unknown Outcome = "unknown"

// A TurnResult is what was asked, answered, changed, checked and spent, as `belay result --json` shows it.
// What is not known is nil, and never zero.
type TurnResult struct {
	Name       string `json:"name"`
	Generation int    `json:"generation"`
	// Turn counts from 1. It is 0 for a run that has had no turn, or that an earlier belay recorded.
	Turn      int       `json:"turn,omitempty"`
	StartedAt time.Time `json:"started_at,omitzero"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	// Closed means that the result is complete: the turn has ended, and so have the steps after it.
	Closed bool `json:"closed"`
	// PromptID identifies the delivery, if belay typed the prompt.
	PromptID string `json:"prompt_id,omitempty"`
	// Retried means that the next turn is a further attempt at this one.
	Retried bool `json:"retried,omitempty"`
	// Briefing means that the prompt was only belay's own briefing.
	Briefing bool `json:"briefing,omitempty"`
	// Attempt is 2 or more if the prompt handed a failed check back.
	Attempt int `json:"attempt,omitempty"`

	Outcome Outcome `json:"outcome"`
	// Why is belay's own clause on an outcome other than Done.
	Why    string  `json:"why,omitempty"`
	Prompt *string `json:"prompt"`
	Answer *string `json:"answer"`
	// Withheld means that the prompt and the answer were left out of an export.
	Withheld bool `json:"withheld,omitempty"`
	// AnswerInferred means that the answer is what a generic program printed during the turn.
	AnswerInferred bool `json:"answer_inferred,omitempty"`
	// AnswerCut means that the answer was longer than the trace keeps.
	AnswerCut bool `json:"answer_cut,omitempty"`

	Changes *Changes     `json:"changes"`
	Check   *TurnCheck   `json:"check"`
	Usage   []ModelUsage `json:"usage"`
	CostUSD *float64     `json:"cost_usd"`
	// CostReported means that the usage and the cost are the agent's own figures, which belay did not count.
	CostReported bool `json:"cost_reported_by_agent,omitempty"`
	// Work is what came back from the agent's clone, if it has one.
	Work *Work `json:"work,omitempty"`
}

// TakeOutcome gives the latest turn the outcome of its run, if that has ended, is stuck, or numbers no turns.
func (r *TurnResult) TakeOutcome(s Status) {
	j := s.Judge()
	ended := s.State == lifecycle.Ended
	if !ended && !j.Bad() && (r.Turn > 0 || j.Outcome == "") {
		return
	}
	r.Outcome, r.Why = j.Outcome, j.Why
	if !ended {
		return
	}
	r.Closed = true
	if r.EndedAt.IsZero() {
		r.EndedAt = s.Since
	}
	if j.Bad() {
		r.Why = cmp.Or(j.Why, s.Error, s.howEnded())
	}
}

func (s Status) howEnded() string {
	if s.EndReason == lifecycle.Exited && s.ExitCode != nil {
		return "it exited with code " + strconv.Itoa(*s.ExitCode)
	}
	return "the run ended (" + string(s.EndReason) + ")"
}

// ModelUsage is the tokens that one model spent. No token is in two of its fields.
type ModelUsage struct {
	Model string `json:"model"`
	// Input leaves out what was read from the cache or written to it.
	Input      int64 `json:"input"`
	CacheRead  int64 `json:"cache_read"`
	CacheWrite int64 `json:"cache_write"`
	// Output includes reasoning.
	Output int64 `json:"output"`
}
