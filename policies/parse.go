package policies

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/belay/belay/internal/hint"
	"github.com/belay/belay/internal/spell"
)

// MaxSize is the largest policy file, in bytes.
const MaxSize = 1 << 20

// Parse reads a policy file over the defaults. An error starts with the file's
// name and, where there is one, the line.
func Parse(name string, data []byte) (Policy, error) {
	if len(data) > MaxSize {
		return Policy{}, fmt.Errorf("%s: a policy file may have at most 1 MB", name)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	p := Default()
	err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&p)
	if strict, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := strict.Errors[0].Position()
		key := strings.Join(strict.Errors[0].Key(), ".")
		return Policy{}, hint.With(fmt.Errorf("%s:%d: unknown key %q", name, line, key), "did you mean %q?", nearestKey(key))
	}
	if wrong, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := wrong.Position()
		return Policy{}, hint.With(fmt.Errorf("%s:%d: %s", name, line, strings.TrimPrefix(wrong.Error(), "toml: ")),
			`a policy is TOML in UTF-8: text is quoted, and a list is written ["a", "b"]`)
	}
	if err != nil {
		return Policy{}, fmt.Errorf("%s: %w", name, err)
	}
	if key, err := p.validate(); err != nil {
		return Policy{}, fmt.Errorf("%s:%d: %s: %w", name, lineOf(data, key), key, err)
	}
	return p, nil
}

// nearestKey prefers a key of the same name in another table to a misspelling.
func nearestKey(key string) string {
	known := keys(reflect.TypeFor[Policy](), "")
	leaf := "." + key[strings.LastIndexByte(key, '.')+1:]
	for _, k := range known {
		if strings.HasSuffix("."+k, leaf) {
			return k
		}
	}
	return spell.Nearest(key, known)
}

func keys(t reflect.Type, prefix string) (all []string) {
	for f := range t.Fields() {
		if tag := f.Tag.Get("toml"); tag != "" {
			all = append(all, prefix+tag)
			if f.Type.Kind() == reflect.Struct {
				all = append(all, keys(f.Type, prefix+tag+".")...)
			}
		}
	}
	return all
}

// lineOf finds the line that sets a dotted key, or the inline table that holds it.
func lineOf(data []byte, key string) int {
	var parser unstable.Parser
	parser.Reset(data)
	table := ""
	for parser.NextExpression() {
		e := parser.Expression()
		path, line := "", 0
		for parts := e.Key(); parts.Next(); {
			path += string(parts.Node().Data) + "."
			line = parser.Shape(parts.Node().Raw).Start.Line
		}
		if e.Kind != unstable.KeyValue {
			table = path
		} else if strings.HasPrefix(key+".", strings.ToLower(table+path)) {
			return line
		}
	}
	return 1
}
