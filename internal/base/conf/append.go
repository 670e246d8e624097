package conf

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/belay/belay/internal/base/lazy"
)

// AppendToList returns a TOML document with one more string in the list table.key, which it adds if there is none.
// It only inserts text, so comments and layout stay. The document must be valid, and the entry printable ASCII.
func AppendToList(data []byte, table, key, entry string) []byte {
	const bom = "\ufeff"
	if rest, ok := bytes.CutPrefix(data, []byte(bom)); ok {
		return append([]byte(bom), AppendToList(rest, table, key, entry)...)
	}
	e := editor{data: data, table: table, key: key, entry: strconv.Quote(entry), newline: "\n"}
	if bytes.Contains(data, []byte("\r\n")) {
		e.newline = "\r\n"
	}
	return e.edit()
}

type editor struct {
	data              []byte
	table, key, entry string
	newline           string
}

func (e editor) edit() []byte {
	setting := e.key + " = [" + e.entry + "]"
	// If the list is missing, it goes wherever the table is defined. If that is missing too, it goes at the end.
	at, text := len(e.data), e.newline+"["+e.table+"]"+e.newline+setting+e.newline
	if len(e.data) == 0 {
		text = text[len(e.newline):]
	}
	var parser unstable.Parser
	parser.Reset(e.data)
	var section []string
	for parser.NextExpression() {
		node := parser.Expression()
		key, start, end := keyOf(node)
		if node.Kind != unstable.KeyValue {
			section = key
			if slices.Equal(section, []string{e.table}) {
				at, text = e.lineEnd(end), e.newline+setting
			}
			continue
		}
		path := slices.Concat(section, key)
		switch {
		case slices.Equal(path, []string{e.table, e.key}):
			return e.addTo(node.Value(), end)
		case slices.Equal(path, []string{e.table}):
			return e.addToInlineTable(node.Value(), end, setting)
		case len(section) == 0 && path[0] == e.table:
			at, text = start, e.table+"."+setting+e.newline
		}
	}
	return e.insert(at, text)
}

// keyOf returns the parts of a node's dotted key, and the offsets at which it starts and ends.
func keyOf(node *unstable.Node) (parts []string, start, end int) {
	for key := node.Key(); key.Next(); {
		raw := key.Node().Raw
		if parts == nil {
			start = int(raw.Offset)
		}
		end = int(raw.Offset + raw.Length)
		parts = append(parts, string(key.Node().Data))
	}
	return parts, start, end
}

func (e editor) addToInlineTable(table *unstable.Node, keyEnd int, setting string) []byte {
	separator := ""
	for pair := table.Children(); pair.Next(); {
		if key, _, end := keyOf(pair.Node()); slices.Equal(key, []string{e.key}) {
			return e.addTo(pair.Node().Value(), end)
		}
		separator = ","
	}
	return e.insert(e.after('{', keyEnd), " "+setting+separator)
}

// endsLine matches what may follow the last entry on its line, in a list that is closed on a later line.
var endsLine = lazy.Regexp(`^[ \t]*(,?)[ \t]*(#.*)?$`)

func (e editor) addTo(list *unstable.Node, keyEnd int) []byte {
	var last unstable.Range
	for entry := list.Children(); entry.Next(); {
		last = entry.Node().Raw
	}
	if last.Length == 0 {
		return e.insert(e.after('[', keyEnd), e.entry)
	}
	end := int(last.Offset + last.Length)
	rest := endsLine().FindSubmatch(e.data[end:e.lineEnd(end)])
	if rest == nil {
		return e.insert(end, ", "+e.entry)
	}
	line := e.data[bytes.LastIndexByte(e.data[:last.Offset], '\n')+1:]
	indent := line[:len(line)-len(bytes.TrimLeft(line, " \t"))]
	comma := string(rest[1])
	e.data = e.insert(e.lineEnd(end), e.newline+string(indent)+e.entry+comma)
	if comma == "" {
		return e.insert(end, ",")
	}
	return e.data
}

// after returns the offset that follows the first c from an offset on.
func (e editor) after(c byte, from int) int { return from + bytes.IndexByte(e.data[from:], c) + 1 }

func (e editor) lineEnd(from int) int {
	if i := bytes.IndexAny(e.data[from:], "\r\n"); i >= 0 {
		return from + i
	}
	return len(e.data)
}

func (e editor) insert(at int, text string) []byte {
	return slices.Concat(e.data[:at], []byte(text), e.data[at:])
}
