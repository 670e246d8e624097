package run

import "time"

// Spent is the total of the tokens that model APIs have reported.
type Spent struct{ Usage }

func (Spent) kind() string { return "tokens" }

func (e Spent) apply(f *Facts, _ time.Time) error {
	f.Tokens = e.Usage
	return nil
}

// Called is the total of what the agent has asked of its hub.
type Called struct {
	Messages int `json:"messages"`
	// Refused counts the calls that its keeper did not pass on, by the error's code.
	Refused map[string]int `json:"refused,omitempty"`
}

func (Called) kind() string { return "calls" }

func (Called) apply(*Facts, time.Time) error { return nil }

// Limited says what holds the tree to its memory and process limits.
type Limited struct{ LimitsReport }

func (Limited) kind() string { return "limits" }

func (e Limited) apply(f *Facts, _ time.Time) error {
	f.Limits = e.LimitsReport
	return nil
}

// Baseline is the agent's repositories before it starts.
type Baseline struct {
	Fingerprint
	// Head is the commit of the one that holds the agent's directory.
	Head   string `json:"head,omitempty"`
	Branch string `json:"branch,omitempty"`
}

func (Baseline) kind() string { return "git" }

func (Baseline) apply(*Facts, time.Time) error { return nil }
