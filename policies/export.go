package policies

// Export says what may leave with a run's evidence.
type Export struct {
	// Private keeps prompts, answers and screens out of exports and reports. It holds from the start of a run.
	Private bool `toml:"private" json:"private,omitempty"`
}
