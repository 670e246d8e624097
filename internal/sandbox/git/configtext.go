package git

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/nolink"
)

// configText is one config file, without what it includes.
type configText struct {
	text       string
	statements []statement
	values     map[string][]setting
}

func readConfigText(path string) (configText, error) {
	data, err := nolink.Read(path, maxText)
	if err != nil {
		return configText{}, err
	}
	c, sound := parseConfigText(string(data))
	if !sound {
		return c, &fs.PathError{Op: "read", Path: path, Err: errors.New("it is not a valid git config")}
	}
	return c, nil
}

func parseConfigText(text string) (c configText, sound bool) {
	c = configText{text: text, values: map[string][]setting{}}
	c.statements, sound = parseConfig(text)
	for _, s := range c.statements {
		if !s.isHeader() {
			c.values[s.key] = append(c.values[s.key], s.setting)
		}
	}
	return c, sound
}

// differences returns the keys whose values differ between two files, in order.
func (c configText) differences(other configText) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(c.values)), maps.Keys(other.values))
	slices.Sort(keys)
	return slices.DeleteFunc(slices.Compact(keys), func(key string) bool {
		return slices.Equal(c.values[key], other.values[key])
	})
}

// with returns the file with the values that another has for some keys, which are sorted. The rest of its text stays.
func (c configText) with(other configText, keys []string) configText {
	if len(keys) == 0 {
		return c
	}
	var text strings.Builder
	copied := 0
	for _, s := range c.replaced(keys) {
		text.WriteString(strings.TrimRight(c.text[copied:s.start], " \t"))
		copied = s.end
		if s.isHeader() && strings.HasPrefix(c.text[copied:], "\n") {
			copied++
		}
	}
	text.WriteString(c.text[copied:])
	// A blank line ends a last line that has no newline, or that ends in a backslash.
	if kept := text.String(); !strings.HasSuffix(kept, "\n") || strings.HasSuffix(strings.TrimRight(kept, "\r\n"), `\`) {
		text.WriteString("\n\n")
	}
	var added []setting
	for _, key := range keys {
		added = append(added, other.values[key]...)
	}
	result, _ := parseConfigText(text.String() + formatConfig(added))
	return result
}

// replaced returns the statements of some keys, and the headers of the sections that would be empty without them.
func (c configText) replaced(keys []string) (all []statement) {
	for rest := c.statements; len(rest) > 0; {
		length := 1 + slices.IndexFunc(rest[1:], statement.isHeader)
		if length == 0 {
			length = len(rest)
		}
		section := rest[:length]
		rest = rest[length:]
		named := slices.DeleteFunc(slices.Clone(section), func(s statement) bool {
			_, found := slices.BinarySearch(keys, s.key)
			return !found
		})
		if len(named) > 0 && len(named) == len(section)-1 && section[0].isHeader() {
			named = section
		}
		all = append(all, named...)
	}
	return all
}
