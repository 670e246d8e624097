package conf

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/belay/belay/internal/base/textfile"
)

// maxDepth is how deep JSON objects may nest, which is more than any of belay's files do.
const maxDepth = 8

// fromJSON rewrites the file as TOML with one dotted key a line, so that both
// formats share a decoder and its error messages. A null is a key left out.
func (f *File) fromJSON() error {
	data := f.toml
	f.toml, f.jsonLines = nil, []int{}
	line := 1
	counted := 0
	lineAt := func(offset int64) int {
		line += bytes.Count(data[counted:offset], []byte("\n"))
		counted = int(offset)
		return line
	}
	if wrong, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data, new(json.RawMessage))); ok {
		offset := max(0, wrong.Offset-1)
		return f.malformed(lineAt(offset), cmp.Or(textfile.Stray(data, int(offset)), wrong.Error()))
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	// From here on the text is known to be JSON, so the decoder cannot fail.
	atObject := func() bool { return bytes.TrimLeft(data[d.InputOffset():], " \t\r\n:")[0] == '{' }
	var object func(path []string) error
	object = func(path []string) error {
		_, _ = d.Token() // the opening brace
		for d.More() {
			name, _ := d.Token()
			key := append(path, literal(name))
			at := lineAt(d.InputOffset())
			if len(key) > maxDepth || len(key[len(path)]) > 200 {
				return f.malformed(at, "a key is too long or too deep")
			}
			if !atObject() {
				var value any
				_ = d.Decode(&value)
				if value != nil {
					f.emit(key, literal(value), at)
				}
				continue
			}
			before := len(f.jsonLines)
			if err := object(key); err != nil {
				return err
			}
			if len(f.jsonLines) == before {
				f.emit(key, "{}", at)
			}
		}
		_, _ = d.Token()
		return nil
	}
	if !atObject() {
		return f.malformed(1, "it must be one object, in { and }")
	}
	return object(nil)
}

func (f *File) emit(key []string, value string, line int) {
	f.toml = append(f.toml, strings.Join(key, ".")+" = "+value+"\n"...)
	f.jsonLines = append(f.jsonLines, line)
}

// literal encodes a string, a number, a boolean or a list of those. TOML writes them as JSON does.
func literal(v any) string {
	text, _ := json.Marshal(v)
	return strings.ReplaceAll(string(text), "\x7f", `\u007f`)
}
