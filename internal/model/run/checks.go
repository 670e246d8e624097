package run

// A Check is the result of one pre-launch check.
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
