package usertools

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// An entry is a setting in a file of lines, or with no key the heading of a section.
type entry struct{ key, value string }

// entries splits a file of settings. It drops comments, which may hold old secrets. A key ends at the first of
// the separators. With folded, an indented line continues the value before it.
func entries(text, separators string, folded bool) (all []entry) {
	indent := 0
	for line := range strings.Lines(text) {
		depth := len(line) - len(strings.TrimLeft(line, " \t"))
		line = strings.TrimSpace(line)
		switch at := strings.IndexAny(line, separators); {
		case line == "" || line[0] == '#' || line[0] == ';':
		case folded && depth > indent && len(all) > 0 && all[len(all)-1].key != "":
			last := &all[len(all)-1]
			last.value = strings.TrimSpace(last.value + " " + line)
		case line[0] == '[' && strings.Contains(line, "]"):
			all = append(all, entry{value: line[:strings.IndexByte(line, ']')+1]})
		case at > 0:
			indent = depth
			all = append(all, entry{strings.TrimSpace(line[:at]), strings.TrimSpace(line[at+1:])})
		}
	}
	return all
}

// valueOf returns the last value of a key.
func valueOf(all []entry, key string) (value string) {
	for _, e := range all {
		if e.key == key {
			value = e.value
		}
	}
	return value
}

// lines filters entries and writes them as KEY=VALUE.
func (r *reader) lines(all []entry) string {
	var text strings.Builder
	for _, e := range all {
		if e.key == "" && !unsafeKey(e.value) {
			fmt.Fprintln(&text, e.value)
		} else if value, ok := r.keyed(e.key, e.value); ok {
			fmt.Fprintf(&text, "%s=%s\n", e.key, value)
		}
	}
	return text.String()
}

// keyed is setting for a key that is itself copied.
func (r *reader) keyed(key, value string) (string, bool) {
	if key == "" || unsafeKey(key) {
		return "", r.leave(key, "it looks like a secret", "")
	}
	return r.setting(key, value)
}

func unquote(text string) string {
	if plain, err := strconv.Unquote(text); err == nil && text[0] == '"' {
		return plain
	}
	if len(text) > 1 && text[0] == '\'' && text[len(text)-1] == '\'' {
		return text[1 : len(text)-1]
	}
	return text
}

// A table is TOML or YAML that only passes through.
type table = map[string]any

// openTable reads a file with a decoder. Its error is not shown, since it may quote a secret.
func (r *reader) openTable(path string, decode func([]byte, any) error) table {
	t := table{}
	if text, ok := r.open(path); ok && decode([]byte(text), &t) != nil {
		r.leave("", "it has a syntax error", "")
		return table{}
	}
	if t == nil {
		return table{}
	}
	return t
}

// filterTable filters every value in a table, in place. prefix is the table's dotted key.
func (r *reader) filterTable(prefix string, t table) {
	for _, key := range slices.Sorted(maps.Keys(t)) {
		if unsafeKey(key) {
			r.leave(key, "it looks like a secret", "")
			delete(t, key)
		} else if value, ok := r.filterValue(prefix+key, t[key]); ok {
			t[key] = value
		} else {
			delete(t, key)
		}
	}
}

// A lent value stands for a secret, and needs no more filtering.
type lent string

func (r *reader) filterValue(key string, value any) (any, bool) {
	switch v := value.(type) {
	case lent:
		return string(v), true
	case table:
		if _, ok := r.setting(key, "table"); !ok {
			return nil, false
		}
		before := len(v)
		r.filterTable(key+".", v)
		return v, len(v) > 0 || before == 0
	case []any:
		for i := range v { // half a list of arguments could mean something else
			var ok bool
			if v[i], ok = r.filterValue(key, v[i]); !ok {
				return nil, false
			}
		}
		return v, true
	case string:
		return r.setting(key, v)
	case map[any]any: // YAML with keys that are not text
		return nil, r.leave(key, "belay cannot read it", "")
	}
	_, ok := r.setting(key, fmt.Sprint(value))
	return value, ok
}

// carryTOML filters a table and gives it to the agent.
func (r *reader) carryTOML(inHome string, t table) {
	r.filterTable("", t)
	if text, err := toml.Marshal(t); err == nil {
		r.carry(inHome, string(text))
	}
}

func tableAt(t table, key string) table {
	inner, _ := t[key].(table)
	return inner
}

func textAt(t table, key string) string {
	text, _ := t[key].(string)
	return text
}
