package spec

import "github.com/belay/belay/policies"

// A Tool starts an agent from a recipe.
type Tool struct {
	Name string `json:"name"`
	// Recipe is the file's path, and Project where the recipes that it uses are looked for.
	Recipe  string `json:"recipe"`
	Project string `json:"project"`
	// Dir is the agent's directory.
	Dir      string            `json:"dir"`
	Defaults map[string]string `json:"defaults,omitempty"`
	Allowed  Allowed           `json:"allowed,omitzero"`
}

// Allowed is what a tool's recipe gave an agent when the operator added it.
type Allowed struct {
	Policy  policies.Policy `json:"policy"`
	Asked   Asked           `json:"asked"`
	Harness string          `json:"harness"`
}
