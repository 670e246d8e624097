// Package tomledit adds to a TOML document that a person also edits. It keeps every other byte, comments included.
package tomledit

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/belay/belay/internal/base/scrub"
)

// Quote returns text as a TOML string.
func Quote(text string) string {
	var quoted strings.Builder
	for _, c := range text {
		if c == '"' || c == '\\' {
			quoted.WriteByte('\\')
		}
		if c < ' ' || c == 0x7f {
			fmt.Fprintf(&quoted, `\u%04x`, c)
		} else {
			quoted.WriteRune(c)
		}
	}
	return `"` + quoted.String() + `"`
}

// Append adds a string to the end of the list at a dotted key, and makes the list if there is none.
func Append(text, key, entry, comment string) (string, error) {
	return edit(text, func(d document) (string, error) {
		item := "  " + Quote(entry) + "," + remark(comment) + "\n"
		i := d.find(key)
		if i < 0 && comment == "" {
			return d.insert(key, "["+Quote(entry)+"]", ""), nil
		} else if i < 0 {
			return d.insert(key, "[\n"+item+"]", ""), nil
		}
		last, end := closeOfList(d.text, d.places[i].value)
		if end < 0 {
			return "", fmt.Errorf("%s is not a list", key)
		}
		comma := ","
		if d.text[last] == ',' || d.text[last] == '[' {
			comma = ""
		}
		if comment == "" && !strings.Contains(d.text[d.places[i].value:end], "\n") {
			space := " "
			if d.text[last] == '[' {
				space = ""
			}
			return d.text[:last+1] + comma + space + Quote(entry) + d.text[last+1:], nil
		}
		gap := strings.TrimRight(d.text[last+1:end], " \t")
		if !strings.HasSuffix(gap, "\n") {
			gap += "\n"
		}
		return d.text[:last+1] + comma + gap + item + d.text[end:], nil
	})
}

// Add sets a dotted key to a value, which is given as TOML. If the key is set already, it changes nothing.
func Add(text, key, value, comment string) (string, error) {
	return edit(text, func(d document) (string, error) {
		if d.find(key) >= 0 {
			return d.text, nil
		}
		return d.insert(key, value, comment), nil
	})
}

// Has reports whether a document sets a dotted key, or has a heading for it.
func Has(text, key string) bool {
	d := parse(strings.TrimPrefix(text, byteOrderMark))
	return slices.ContainsFunc(d.places, func(p place) bool { return strings.EqualFold(p.key, key) })
}

const byteOrderMark = "\ufeff"

// edit applies a change to a valid document, and keeps its byte order mark and its kind of line ending.
func edit(text string, change func(document) (string, error)) (string, error) {
	body, marked := strings.CutPrefix(text, byteOrderMark)
	windows := strings.Contains(body, "\r\n")
	body = strings.ReplaceAll(body, "\r\n", "\n")
	if !valid(body) {
		return "", errors.New("it is not valid TOML")
	}
	if body != "" && !strings.HasSuffix(body, "\n") {
		body += "\n"
	}
	body, err := change(parse(body))
	if err != nil {
		return "", err
	}
	if !valid(body) {
		return "", errors.New("it has another kind of value in that place")
	}
	if windows {
		body = strings.ReplaceAll(body, "\n", "\r\n")
	}
	if marked {
		body = byteOrderMark + body
	}
	return body, nil
}

func valid(text string) bool { return toml.Unmarshal([]byte(text), new(map[string]any)) == nil }

func remark(comment string) string {
	if comment == "" {
		return ""
	}
	return "  # " + scrub.Line(comment, 200)
}

type document struct {
	text   string
	places []place
}

// A place is a heading or a key of a document.
type place struct {
	// key is dotted and whole. table is the part of it that a heading or an inline table gives.
	key, table        string
	heading, isInline bool
	// start is the offset of the key, and value that of the first byte after its "=" and any spaces.
	start, value int
}

func parse(text string) document {
	d := document{text: text}
	var parser unstable.Parser
	parser.Reset([]byte(text))
	table := ""
	for parser.NextExpression() {
		if e := parser.Expression(); e.Kind == unstable.KeyValue {
			d.note(table, e, false)
		} else {
			table = d.note("", e, false)
		}
	}
	return d
}

func (d *document) note(table string, e *unstable.Node, isInline bool) string {
	p := place{key: table, table: table, heading: e.Kind != unstable.KeyValue, isInline: isInline, start: -1}
	for parts := e.Key(); parts.Next(); {
		raw := parts.Node().Raw
		name := string(parts.Node().Data)
		if name == "" || strings.Contains(name, ".") { // bare, it would pass for another key
			name = Quote(name)
		}
		p.key = strings.TrimPrefix(p.key+"."+name, ".")
		p.value = len(d.text) - len(strings.TrimLeft(d.text[raw.Offset+raw.Length:], " \t="))
		if p.start < 0 {
			p.start = int(raw.Offset)
		}
	}
	d.places = append(d.places, p)
	if !p.heading && e.Value().Kind == unstable.InlineTable {
		for inner := e.Value().Children(); inner.Next(); {
			d.note(p.key, inner.Node(), true)
		}
	}
	return p.key
}

func (d document) find(key string) int {
	return slices.IndexFunc(d.places, func(p place) bool { return !p.heading && strings.EqualFold(p.key, key) })
}

// insert writes a key that the document lacks, in whichever form its table already has.
func (d document) insert(key, value, comment string) string {
	table := key[:max(0, strings.LastIndexByte(key, '.'))]
	within := func(inner, outer string) bool {
		return outer == "" || strings.HasPrefix(strings.ToLower(inner), strings.ToLower(outer)+".")
	}
	setting := func(from string) string { return strings.TrimPrefix(key[len(from):], ".") + " = " + value }
	put := func(at int, text string) string { return d.text[:at] + text + d.text[at:] }
	for i, p := range slices.Backward(d.places) {
		switch {
		case p.heading && strings.EqualFold(p.key, table):
			return put(d.endOfSection(i), setting(table)+remark(comment)+"\n")
		case !p.heading && within(key, p.key) && d.text[p.value] == '{':
			if strings.HasPrefix(strings.TrimSpace(d.text[p.value+1:]), "}") {
				return put(p.value+1, setting(p.key))
			}
			return put(p.value+1, setting(p.key)+", ")
		case !p.heading && !p.isInline && within(p.key, table) && len(p.table) < len(table):
			return put(p.start, setting(p.table)+remark(comment)+"\n")
		}
	}
	if table == "" {
		return put(d.endOfSection(-1), setting("")+remark(comment)+"\n")
	}
	return d.text + "\n[" + table + "]\n" + setting(table) + remark(comment) + "\n"
}

// endOfSection returns where the section that starts at a place ends: before the blank lines and comments that lead
// up to the next heading.
func (d document) endOfSection(i int) int {
	next := slices.IndexFunc(d.places[i+1:], func(p place) bool { return p.heading })
	if next < 0 {
		return len(d.text)
	}
	lineStart := func(at int) int { return strings.LastIndexByte(d.text[:at], '\n') + 1 }
	end := lineStart(d.places[i+1+next].start)
	for end > 0 {
		line := strings.TrimSpace(d.text[lineStart(end-1):end])
		if line != "" && line[0] != '#' || strings.Contains(line, `"""`) || strings.Contains(line, "'''") {
			break
		}
		end = lineStart(end - 1)
	}
	return end
}

// closeOfList returns the offsets of the "]" of the list that opens at start, and of the last byte before that which
// is not space or a comment. end is -1 if there is no list.
func closeOfList(text string, start int) (last, end int) {
	if text[start] != '[' {
		return 0, -1
	}
	// The parser gives no offset for the end of a list. It ends at the first "]" that makes it whole.
	for end = start; end < len(text); end++ {
		if text[end] == ']' && valid("list = "+text[start:end+1]) {
			break
		}
	}
	for last = end - 1; last > start && end < len(text); last-- {
		// After the last entry or comma, a closing bracket on the same line makes the list whole. In a comment it does not.
		if !strings.ContainsRune(" \t\n", rune(text[last])) && valid("list = "+text[start:last+1]+"]") {
			break
		}
	}
	if end == len(text) {
		return 0, -1
	}
	return last, end
}
