package run

import "time"

// Uptake is whether an agent has shown that it got its role's instructions.
type Uptake string

// The states of uptake. It is empty for a role with no instructions.
const (
	Unproven Uptake = "unproven"
	Proven   Uptake = "proven"
)

// Briefed says that the first prompt is about to be sent.
type Briefed struct {
	SHA256 string `json:"sha256"`
	// Challenged means that the prompt carries a nonce for the agent to return.
	Challenged bool `json:"challenged,omitempty"`
}

func (Briefed) kind() string { return "briefed" }

func (e Briefed) apply(f *Facts, _ time.Time) error {
	f.Briefed = &e
	if e.Challenged {
		f.Uptake = Unproven
	}
	return nil
}

// BriefingConfirmed says that the agent has confirmed its briefing by returning the nonce to its keeper.
type BriefingConfirmed struct{}

func (BriefingConfirmed) kind() string { return "uptake" }

func (BriefingConfirmed) apply(f *Facts, _ time.Time) error {
	f.Uptake = Proven
	return nil
}
