package spec

import "strings"

// Seat is an agent's place in a team. Package resolve fills in the defaults.
type Seat struct {
	// Role is a slot such as B/DEV-1; by default A/NAME.
	Role string `json:"role"`
	// ReportsTo is a slot, or by default "operator".
	ReportsTo string `json:"reports_to"`
	// Task is by default "bootstrap".
	Task string `json:"task"`
	// WriteScope are the paths, from the agent's directory, that it is meant to
	// change. With nil they are those that its policy lets it write.
	WriteScope   []string `json:"write_scope"`
	MayImplement bool     `json:"may_implement"`
	MayQAAccept  bool     `json:"may_qa_accept"`
	// Instructions go before the prompt, with a nonce for the agent to return.
	Instructions string `json:"instructions,omitempty"`
}

// Origin says which files a Request was made from.
type Origin struct {
	// Team and Recipe are absolute paths.
	Team   string `json:"team,omitempty"`
	Recipe string `json:"recipe,omitempty"`
	// Singleton is the recipe that may have only one live run: Recipe itself, or one that it delegates to.
	Singleton string `json:"singleton,omitempty"`
	// Manager is the agent that started it, if one did.
	Manager string `json:"manager,omitempty"`
	// Values are the recipe's arguments.
	Values map[string]string `json:"values,omitempty"`
}

// Operator is who an agent reports to, unless its team file names another.
const Operator = "operator"

// DefaultTask is the task of an agent that is given none.
const DefaultTask = "bootstrap"

// DefaultRole returns the role of an agent that is given none.
func DefaultRole(name string) string { return "A/" + strings.ToUpper(name) }
