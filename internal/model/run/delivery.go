package run

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"
)

// Verdict is what became of a prompt.
type Verdict string

// OK reports whether the prompt went in.
func (v Verdict) OK() bool { return v == Acknowledged || v == Submitted || v == Sent }

// The verdicts.
const (
	// Acknowledged means that the harness reported taking this very text.
	Acknowledged Verdict = "acknowledged"
	// Submitted means that the agent read every byte and the screen shows that the input left the box.
	Submitted Verdict = "submitted"
	// Sent means written, on a substrate where nothing can be proved.
	Sent Verdict = "sent"
	// NotSubmitted means that something was typed, and no proof came.
	NotSubmitted Verdict = "not_submitted"
	// NotTyped means that nothing was typed.
	NotTyped Verdict = "refused"
	// Queued means that the agent has ended, and gets the prompt when the queue has a slot for it.
	Queued Verdict = "queued"
)

// Result is the outcome of sending a prompt.
type Result struct {
	Verdict Verdict `json:"verdict"`
	// SHA256 is of the text, with CRLF as LF.
	SHA256 string `json:"sha256"`
	ID     string `json:"id"`
	// Turn is the number of the turn that the prompt started.
	Turn int `json:"turn,omitempty"`
	// Repeated means that a prompt with the same ID was sent earlier, and this is its result.
	Repeated bool `json:"repeated,omitempty"`
	// Note says what the sender might not expect of a prompt that went in.
	Note string `json:"note,omitempty"`
	// Reason, Hint and the end of the Screen explain a failure.
	Reason string   `json:"reason,omitempty"`
	Hint   string   `json:"hint,omitempty"`
	Screen []string `json:"screen,omitempty"`
}

// Proof is a delivery proof of the Sentinel Coordination Protocol.
type Proof struct {
	RecordKind string    `json:"record_kind"`
	Submitted  bool      `json:"submitted"`
	Locator    string    `json:"target_surface_locator"`
	Method     string    `json:"verification_method"`
	Observed   string    `json:"observed_processing_state"`
	Timestamp  time.Time `json:"timestamp"`
	Sender     string    `json:"sender_role"`
	Hash       string    `json:"message_hash_or_first_line"`
}

// RunEnding is the Reason of a prompt that came when its run was ending.
const RunEnding = "the run is ending"

// BootPrompt is the ID of a run's first prompt. No other prompt can have it.
const BootPrompt = "(boot)"

// PromptSum returns a prompt's SHA-256 in hex. CRLF counts as LF.
func PromptSum(text string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n"))))
}

// Sending is written before the first byte of a prompt.
type Sending struct {
	ID     string `json:"id"`
	SHA256 string `json:"sha256"`
	Bytes  int    `json:"bytes"`
	// Markers counts its lines that read as a wake marker, so that their echo is not taken for one.
	Markers int `json:"markers,omitempty"`
	// Standing identifies a marker that ended the screen, so that it is not taken for this prompt's answer.
	Standing string `json:"standing,omitempty"`
}

func (Sending) kind() string { return "sending" }

func (e Sending) apply(f *Facts, _ time.Time) error {
	f.Quoted, f.Standing = e.Markers, e.Standing
	return nil
}

// Delivered records the result of sending a prompt, whatever the verdict.
type Delivered struct {
	Result
	// Proof is nil at tier 0.
	Proof *Proof `json:"proof,omitempty"`
}

func (Delivered) kind() string { return "delivery" }

func (e Delivered) apply(f *Facts, _ time.Time) error {
	if e.ID == cmp.Or(f.Created.FollowUp, BootPrompt) {
		f.Prompt = &e.Result
	}
	if f.RecordsTurns {
		f.acknowledge(e.Result)
	} else if e.Verdict.OK() {
		f.beginTurn(e.Result)
	}
	return nil
}

// KeysSent says that an operator sent keys. They may spell a secret, so only their number is kept.
type KeysSent struct {
	Keys int `json:"keys"`
}

func (KeysSent) kind() string { return "keys" }

func (KeysSent) apply(*Facts, time.Time) error { return nil }

// Controlled is the result of a declared action.
type Controlled struct {
	Action string `json:"action"`
	// Outcome is a prompt's verdict, or Sent for keys or a signal, or NotTyped.
	Outcome Verdict `json:"outcome"`
	// ID identifies the delivery, if the action was a prompt.
	ID     string `json:"id,omitempty"`
	Reason string `json:"reason,omitempty"`
}

func (Controlled) kind() string { return "control" }

func (Controlled) apply(*Facts, time.Time) error { return nil }
