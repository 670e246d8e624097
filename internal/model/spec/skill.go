package spec

// A Skill is what a briefing says of one.
type Skill struct {
	ID          string `json:"id"`
	Dir         string `json:"dir,omitempty"`
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	Body        string `json:"body,omitempty"`
	// Cut means that the body is longer than MaxBody, and Corpus that belay ground can search it.
	Cut    bool `json:"cut,omitempty"`
	Corpus bool `json:"corpus,omitempty"`
	// Problem is why it could not be read.
	Problem string `json:"problem,omitempty"`
}
