package spec

// A Skill holds what a briefing says about one skill.
type Skill struct {
	ID          string `json:"id"`
	Dir         string `json:"dir,omitempty"`
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	Body        string `json:"body,omitempty"`
	// Cut means that the body was longer than skill.MaxBody. Corpus means that belay ground can search the skill.
	Cut    bool `json:"cut,omitempty"`
	Corpus bool `json:"corpus,omitempty"`
	// Problem is why it could not be read.
	Problem string `json:"problem,omitempty"`
}
