package receipt

// A Summary is a run's evidence for a model: in words, and as it was signed.
type Summary struct {
	Problems []string          `json:"problems"`
	Facts    map[string]string `json:"facts"`
	Boot     *Boot             `json:"boot,omitempty"`
	Closing  *Closing          `json:"closing,omitempty"`
}

// Summary returns the run's.
func (e Evidence) Summary() Summary {
	s := Summary{Problems: e.Problems, Facts: map[string]string{}, Boot: e.Boot, Closing: e.Closing}
	for _, fact := range e.Facts() {
		s.Facts[fact.Label] = fact.Text
	}
	return s
}
