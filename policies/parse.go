package policies

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/belay/belay/internal/hint"
	"github.com/belay/belay/internal/spell"
)

// MaxSize is the largest policy file, in bytes.
const MaxSize = 1 << 20

// Parse reads a policy file. One that extends a preset adds to its lists, and
// any other replaces the default's. An error starts with the file's name and,
// where there is one, the line.
func Parse(name string, data []byte) (Policy, error) {
	if len(data) > MaxSize {
		return Policy{}, fmt.Errorf("%s: a policy file may have at most 1 MB", name)
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	wrong := func(key string, err error) (Policy, error) {
		return Policy{}, fmt.Errorf("%s:%d: %s: %w", name, lineOf(data, key), key, err)
	}
	// These are looked at first: the decoder takes a number for a level, and
	// gives no line for one where a duration or a size belongs.
	var head struct {
		Extends         *string
		Sandbox, Limits map[string]any
	}
	if err := toml.Unmarshal(data, &head); err != nil {
		return Policy{}, explain(name, err)
	}
	for _, q := range []struct {
		key     string
		value   any
		example string
	}{
		{"sandbox.level", head.Sandbox["level"], "full"}, {"sandbox.max_level", head.Sandbox["max_level"], "full"},
		{"limits.wall", head.Limits["wall"], "2h"}, {"limits.stall", head.Limits["stall"], "10m"},
		{"limits.hub_outage", head.Limits["hub_outage"], "5m"}, {"limits.memory", head.Limits["memory"], "2GB"},
	} {
		noLimit := q.value == int64(0) && strings.HasPrefix(q.key, "limits.")
		if _, text := q.value.(string); q.value != nil && !text && !noLimit {
			return wrong(q.key, fmt.Errorf("write it in quotes, like %q", q.example))
		}
	}
	p := Default()
	var inherited []string
	if head.Extends != nil {
		var err error
		if p, err = Preset(word(*head.Extends)); err != nil {
			return wrong("extends", err)
		}
		inherited = slices.Clone(p.Sandbox.Write)
	}
	if err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(&p); err != nil {
		return Policy{}, explain(name, err)
	}
	p.Extends, p.Sandbox.Keys, p.Budget.Help = word(p.Extends), word(p.Sandbox.Keys), word(p.Budget.Help)
	p.Sandbox.Write = union(inherited, p.Sandbox.Write)
	if key, err := p.validate(); err != nil {
		return wrong(key, err)
	}
	return p, nil
}

// word is a value from a fixed set, in whatever case it was typed.
func word(s string) string { return strings.ToLower(strings.TrimSpace(s)) }

// mismatch is the decoder's error for a value of the wrong type, which goes on to name Go's types.
var mismatch = regexp.MustCompile(`^cannot decode TOML ([a-z ]+) into`)

func explain(name string, err error) error {
	if strict, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := strict.Errors[0].Position()
		key := strings.Join(strict.Errors[0].Key(), ".")
		return hint.With(fmt.Errorf("%s:%d: unknown key %q", name, line, key), "did you mean %q?", nearestKey(key))
	}
	if wrong, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := wrong.Position()
		why := strings.TrimPrefix(wrong.Error(), "toml: ")
		if found := mismatch.FindStringSubmatch(why); found != nil {
			why = fmt.Sprintf("a TOML %s cannot stand here", found[1])
		}
		return hint.With(fmt.Errorf("%s:%d: %s", name, line, why),
			`a policy is TOML in UTF-8: text is quoted, a number is not, and a list is written ["a", "b"]`)
	}
	return fmt.Errorf("%s: %w", name, err)
}

// nearestKey prefers a key of the same name in another table to a misspelling.
func nearestKey(key string) string {
	if key == "preset" {
		return "extends"
	}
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
		if tag, _, _ := strings.Cut(f.Tag.Get("toml"), ","); tag != "" {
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
