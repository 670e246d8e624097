package conf

import (
	"bytes"
	"fmt"
	"reflect"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/spell"
)

// A Place is a key of a File that has been decoded, whether or not the file sets it.
type Place struct {
	file *File
	key  string
}

// At returns the place of a dotted key, or with "" that of the whole file.
func (f *File) At(key string) Place { return Place{f, key} }

// At returns the place of a key inside this one.
func (p Place) At(key string) Place { return Place{p.file, strings.TrimPrefix(p.key+"."+key, ".")} }

// Wrong puts the file, the line and the key in front of err. It keeps err's hint.
func (p Place) Wrong(err error) error {
	line := 1 + bytes.Count(p.file.toml[:p.Offset()], []byte("\n"))
	where := fmt.Sprintf("%s:%d", p.file.Name, p.file.sourceLine(line))
	if p.key != "" {
		where += fmt.Sprintf(": %.100s", p.key)
	}
	return fmt.Errorf("%s: %w", where, err)
}

// Refuse is Wrong for a new error and its hint.
func (p Place) Refuse(advice, format string, args ...any) error {
	return p.Wrong(hint.With(fmt.Errorf(format, args...), "%s", advice))
}

// Offset orders places as the file does. A key that is not set is where the table that lacks it starts.
func (p Place) Offset() int {
	for key := p.key; key != ""; key = key[:max(0, strings.LastIndexByte(key, '.'))] {
		if offset, set := p.file.offsets["."+strings.ToLower(key)]; set {
			return offset
		}
	}
	return 0
}

// index notes where each key is, and reports whether there are few enough.
func (f *File) index() bool {
	f.offsets = map[string]int{}
	keys := 0
	var note func(path string, e *unstable.Node) string
	note = func(path string, e *unstable.Node) string {
		keys++
		for parts := e.Key(); parts.Next() && len(path) < 400; {
			path += "." + strings.ToLower(string(parts.Node().Data))
			if _, seen := f.offsets[path]; !seen {
				f.offsets[path] = int(parts.Node().Raw.Offset)
			}
		}
		if e.Kind == unstable.KeyValue && e.Value().Kind == unstable.InlineTable {
			for inner := e.Value().Children(); inner.Next(); {
				note(path, inner.Node())
			}
		}
		return path
	}
	var parser unstable.Parser
	parser.Reset(f.toml)
	table := ""
	for parser.NextExpression() {
		if e := parser.Expression(); e.Kind == unstable.KeyValue {
			note(table, e)
		} else {
			table = note("", e)
		}
	}
	return keys <= maxKeys
}

// nearest prefers a key of the same name in another table to a misspelling.
func (f *File) nearest(key []string, t reflect.Type) string {
	if meant, ok := f.Synonyms[strings.Join(key, ".")]; ok {
		return meant
	}
	known := keys(t, "", key)
	for _, k := range known {
		if strings.HasSuffix("."+k, "."+key[len(key)-1]) {
			return k
		}
	}
	return spell.Nearest(strings.Join(key, "."), known)
}

// keys lists the dotted keys of a type. Where the user chooses a name, it takes the one in typed.
func keys(t reflect.Type, prefix string, typed []string) (all []string) {
	switch t.Kind() {
	case reflect.Map:
		name := "NAME"
		if depth := strings.Count(prefix, "."); depth < len(typed)-1 {
			name = typed[depth]
		}
		return keys(t.Elem(), prefix+name+".", typed)
	case reflect.Struct:
		for _, f := range reflect.VisibleFields(t) {
			if tag, _, _ := strings.Cut(f.Tag.Get("toml"), ","); tag != "" && tag != "-" {
				all = append(all, prefix+tag)
				all = append(all, keys(f.Type, prefix+tag+".", typed)...)
			}
		}
	}
	return all
}
