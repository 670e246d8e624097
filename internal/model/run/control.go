package run

import "time"

// Controlled is what became of a declared action.
type Controlled struct {
	Action string `json:"action"`
	// Outcome is a prompt's verdict, or Sent for keys or a signal, or NotTyped.
	Outcome Verdict `json:"outcome"`
	// ID is that of the delivery, if it was a prompt.
	ID     string `json:"id,omitempty"`
	Reason string `json:"reason,omitempty"`
}

func (Controlled) kind() string { return "control" }

func (Controlled) apply(*Facts, time.Time) error { return nil }

// Uptake is whether an agent has shown that it got its role's instructions.
type Uptake string

// The states of uptake. It is empty for a role with no instructions.
const (
	Unproven Uptake = "unproven"
	Proven   Uptake = "proven"
)

// Briefed says that the boot prompt is on its way.
type Briefed struct {
	SHA256 string `json:"sha256"`
	// Challenged means that it carries a nonce.
	Challenged bool `json:"challenged,omitempty"`
}

func (Briefed) kind() string { return "briefed" }

func (e Briefed) apply(f *Facts, _ time.Time) error {
	if f.Briefed = &e; e.Challenged {
		f.Uptake = Unproven
	}
	return nil
}

// TookUp says that the agent has returned that nonce through the door.
type TookUp struct{}

func (TookUp) kind() string { return "uptake" }

func (TookUp) apply(f *Facts, _ time.Time) error {
	f.Uptake = Proven
	return nil
}

// A Check is one line of the readiness gate.
type Check struct {
	Name   string      `json:"name"`
	Result CheckResult `json:"result"`
	Detail string      `json:"detail"`
	Fix    string      `json:"fix,omitempty"`
	// Waiver is the reason given for going on in spite of a failure.
	Waiver string `json:"waiver,omitempty"`
}

// CheckResult is how a Check came out. Only Fail bars a launch.
type CheckResult string

// The results of a Check.
const (
	Pass   CheckResult = "pass"
	Warn   CheckResult = "warn"
	Fail   CheckResult = "fail"
	Waived CheckResult = "waived"
)
