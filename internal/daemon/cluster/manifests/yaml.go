package manifests

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// indented returns a value's JSON as YAML, with its fields in order, and with a prefix on each line.
func indented(value any, prefix string) (string, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return "", err
	}
	restyle(&document)
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err = encoder.Encode(&document)
	if err := errors.Join(err, encoder.Close()); err != nil {
		return "", err
	}
	return prefix + strings.ReplaceAll(strings.TrimSpace(out.String()), "\n", "\n"+prefix), nil
}

// oldBooleans are strings to the encoder, and booleans to kubectl, which reads YAML 1.1.
var oldBooleans = []string{"y", "n", "yes", "no", "on", "off"}

// restyle drops JSON's brackets, and those of its quotes that no version of YAML needs.
func restyle(node *yaml.Node) {
	node.Style = 0
	mayBeNumber := node.Value != "" && unicode.IsDigit(rune(node.Value[0]))
	if node.Tag == "!!str" && (mayBeNumber || slices.Contains(oldBooleans, strings.ToLower(node.Value))) {
		node.Style = yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		restyle(child)
	}
}
