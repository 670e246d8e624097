package cast

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/atomicfile"
)

// Blank replaces each key of blanks with its value in one of the Parts of a
// finished recording, wherever the events cut it. A part with none is left as it is.
func Blank(part string, blanks map[string]string) error {
	if len(blanks) == 0 {
		return nil
	}
	var text bytes.Buffer
	if _, err := Copy(&text, part); err != nil {
		return err
	}
	secrets := slices.SortedFunc(maps.Keys(blanks), func(a, b string) int { return len(b) - len(a) })
	var out []byte
	var at float64
	var held string
	output := func(text string) { out = append(appendEscaped(fmt.Appendf(out, `[%.6f,"o","`, at), text), "\"]\n"...) }
	found := false
	for line := range bytes.Lines(text.Bytes()) {
		var kind, said string
		if json.Unmarshal(line, &[]any{&at, &kind, &said}) != nil || kind != "o" {
			if bytes.HasSuffix(line, []byte("\n")) {
				out = append(out, line...)
			}
			continue
		}
		said = held + said
		for _, secret := range secrets {
			found, said = found || strings.Contains(said, secret), strings.ReplaceAll(said, secret, blanks[secret])
		}
		// What may be the start of a secret waits for the next event.
		cut := len(said)
		for _, secret := range secrets {
			for i := max(0, len(said)-len(secret)); i < cut; i++ {
				if strings.HasPrefix(secret, said[i:]) {
					cut = i
				}
			}
		}
		held = said[cut:]
		output(said[:cut])
	}
	if !found {
		return nil
	} else if held != "" {
		output(held)
	}
	return atomicfile.Write(part, out)
}
