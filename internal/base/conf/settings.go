package conf

import (
	"crypto/sha256"
	"fmt"
)

// A Setting is one value in a file, one entry of a list, or the order of a list.
// It holds a digest, because the value may be a secret.
type Setting struct {
	// Key is dotted, as in agents.dev.env.
	Key string `json:"key"`
	Sum string `json:"sum"`
}

// Settings lists what a TOML or JSON file says, in no order, whatever its layout and comments.
// A file that cannot be parsed says nothing.
func Settings(path string, data []byte) []Setting {
	var document map[string]any
	f, err := Load(path, "settings", data)
	if err != nil || f.Peek(&document) != nil {
		return nil
	}
	var all []Setting
	for key, value := range document {
		all = appendSettings(all, key, value)
	}
	return all
}

func appendSettings(all []Setting, key string, value any) []Setting {
	switch value := value.(type) {
	case map[string]any:
		for name, inner := range value {
			all = appendSettings(all, key+"."+name, inner)
		}
		return all
	case []any:
		for _, entry := range value {
			all = appendSettings(all, key, entry)
		}
		if len(value) > 0 {
			key += ".order" // of a command's words, or of two values for one variable
		}
	}
	return append(all, Setting{Key: key, Sum: fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, value)))})
}
