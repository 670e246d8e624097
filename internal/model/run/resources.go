package run

import "time"

// Usage is a number of tokens. Cache reads and writes count as input, and reasoning as output.
type Usage struct {
	Input  int64 `json:"input"`
	Output int64 `json:"output"`
}

// CallCounts counts the agent's calls to its hub so far.
type CallCounts struct {
	Messages int `json:"messages"`
	// Refused counts the calls that its keeper did not pass on, by the error's code.
	Refused map[string]int `json:"refused,omitempty"`
}

func (CallCounts) kind() string { return "calls" }

func (CallCounts) apply(*Facts, time.Time) error { return nil }

// A LimitsReport says which resource limits are enforced. It can be stored, and later given to limits.Cleanup.
type LimitsReport struct {
	Memory    Limit `json:"memory,omitzero"`
	Processes Limit `json:"processes,omitzero"`
	// Cgroups were made for the agent's processes. The list never changes after limits.Apply.
	Cgroups []string `json:"cgroups,omitempty"`
}

// Limit is a resource limit and the mechanism that enforces it. It is zero when there is no limit.
type Limit struct {
	Limit     int64  `json:"limit"`
	Mechanism string `json:"mechanism"`
}

// LimitsSet says how the memory and process limits are enforced.
type LimitsSet struct{ LimitsReport }

func (LimitsSet) kind() string { return "limits" }

func (e LimitsSet) apply(f *Facts, _ time.Time) error {
	f.Limits = e.LimitsReport
	return nil
}
