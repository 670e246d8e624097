// Package plainjson writes JSON for readers that are not a web page.
package plainjson

import (
	"bytes"
	"encoding/json"
)

// Marshal is compact JSON that leaves <, > and & as they are.
func Marshal(v any) (json.RawMessage, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSpace(text.Bytes()), err
}
