package tool

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay/belay/internal/agent/recipe"
)

var jsonTypes = map[string]string{
	"int":    "integer",
	"bool":   "boolean",
	"string": "string",
	"enum":   "string",
	"path":   "string",
}

// Schema describes the arguments that a caller can give a recipe.
func Schema(r recipe.Recipe) *jsonschema.Schema {
	nothing := &jsonschema.Schema{Not: &jsonschema.Schema{}}
	s := &jsonschema.Schema{Type: "object", Properties: map[string]*jsonschema.Schema{}, AdditionalProperties: nothing}
	for _, name := range slices.Sorted(maps.Keys(r.Args)) {
		a := r.Args[name]
		if a.Fixed {
			continue
		}
		p := &jsonschema.Schema{Type: jsonTypes[a.Type], Description: a.Description}
		for _, value := range a.Values {
			p.Enum = append(p.Enum, value)
		}
		switch text, optional := a.Default.(string); {
		case !optional:
			s.Required = append(s.Required, name)
		case p.Type == "string":
			p.Default, _ = json.Marshal(text)
		default:
			p.Default = json.RawMessage(text)
		}
		s.Properties[name] = p
	}
	return s
}
