package git

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
)

// A setting is one statement of a config file.
type setting struct {
	// key is spelled as `git config --list` does: section, subsection if any, and name.
	key, value string
	// bare means that it has no equals sign, which git reads as true.
	bare bool
}

// split returns the parts of the key. Only the subsection can have dots or capitals.
func (s setting) split() (section, subsection, name string) {
	first, last := strings.IndexByte(s.key, '.'), strings.LastIndexByte(s.key, '.')
	if first < 0 {
		return "", "", s.key
	}
	if first < last {
		subsection = s.key[first+1 : last]
	}
	return s.key[:first], subsection, s.key[last+1:]
}

// on reads the value as a boolean.
func (s setting) on() bool {
	if n, err := strconv.Atoi(s.value); err == nil {
		return n != 0
	}
	return s.bare || slices.Contains([]string{"true", "yes", "on"}, strings.ToLower(s.value))
}

// A statement is a setting or a section's header, and where it lies in the text. A header's key ends in a dot.
type statement struct {
	setting
	start, end int
}

func (s statement) isHeader() bool { return strings.HasSuffix(s.key, ".") }

// settings yields the settings of a config file.
func settings(text string) iter.Seq[setting] {
	return func(yield func(setting) bool) {
		all, _ := parseConfig(text)
		for _, s := range all {
			if !s.isHeader() && !yield(s.setting) {
				return
			}
		}
	}
}

// parseConfig reads a config file as git does. Where git would give up, it goes on at the next line, and reports
// that the file is not sound.
func parseConfig(text string) (all []statement, sound bool) {
	p := scanner{text: text, at: len(text) - len(strings.TrimPrefix(text, "\ufeff"))}
	sound = !strings.Contains(text, "\x00")
	section := ""
	for p.at < len(text) {
		s := statement{start: p.at}
		var ok bool
		switch c := p.next(); {
		case isBlank(c) || c == '\n':
			continue
		case c == '#' || c == ';':
			p.skipLine()
			continue
		case c == '[':
			section, ok = p.header()
			s.key = section
		case isLetter(c):
			p.at = s.start
			s.setting, ok = p.setting(section)
		}
		s.end = p.at
		if ok {
			all = append(all, s)
		} else {
			sound = false
			p.skipLine()
		}
	}
	return all, sound
}

type scanner struct {
	text string
	at   int
}

// next returns the next byte. CRLF and the end of the text are both a newline.
func (p *scanner) next() byte {
	if p.at == len(p.text) {
		return '\n'
	}
	if strings.HasPrefix(p.text[p.at:], "\r\n") {
		p.at++
	}
	p.at++
	return p.text[p.at-1]
}

// skipLine moves past the end of the line that the last byte was in.
func (p *scanner) skipLine() {
	for p.at < len(p.text) && p.text[p.at-1] != '\n' {
		p.at++
	}
}

// word reads letters, digits and the bytes in extra, and returns them in lower case.
func (p *scanner) word(extra string) string {
	start := p.at
	for ; p.at < len(p.text); p.at++ {
		c := p.text[p.at]
		if !isLetter(c) && (c < '0' || c > '9') && strings.IndexByte(extra, c) < 0 {
			break
		}
	}
	return strings.ToLower(p.text[start:p.at])
}

// header reads what follows a "[", and returns the start of the section's keys.
func (p *scanner) header() (prefix string, ok bool) {
	name := p.word("-.")
	c := p.next()
	if !isBlank(c) {
		return name + ".", c == ']' && name != ""
	}
	for isBlank(c) {
		c = p.next()
	}
	if c != '"' {
		return "", false
	}
	var subsection []byte
	for c = p.next(); c != '"'; c = p.next() {
		if c == '\\' {
			c = p.next()
		}
		if c == '\n' {
			return "", false
		}
		subsection = append(subsection, c)
	}
	return name + "." + string(subsection) + ".", p.next() == ']'
}

// setting reads a name and its value, through the end of the line.
func (p *scanner) setting(section string) (s setting, ok bool) {
	s.key = section + p.word("-")
	c := p.next()
	for c == ' ' || c == '\t' {
		c = p.next()
	}
	if c != '=' {
		s.bare = true
		return s, c == '\n'
	}
	s.value, ok = p.value()
	return s, ok
}

func (p *scanner) value() (_ string, ok bool) {
	var value, blanks []byte
	for quoted := false; ; {
		c := p.next()
		switch {
		case c == '\n':
			return string(value), !quoted
		case !quoted && (c == '#' || c == ';'):
			p.skipLine()
			return string(value), true
		case !quoted && isBlank(c):
			if len(value) > 0 {
				blanks = append(blanks, ' ')
			}
			continue
		}
		value = append(value, blanks...)
		blanks = blanks[:0]
		switch c {
		case '"':
			quoted = !quoted
		case '\\':
			escaped := p.next()
			if i := strings.IndexByte(`tbn\"`, escaped); i >= 0 {
				value = append(value, "\t\b\n\\\""[i])
			} else if escaped != '\n' {
				return "", false
			}
		default:
			value = append(value, c)
		}
	}
}

func isBlank(c byte) bool  { return c == ' ' || c == '\t' || c == '\r' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

var quote = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// formatConfig returns the text of a config file with these settings, in order.
func formatConfig(all []setting) string {
	var text strings.Builder
	last := ""
	for _, s := range all {
		section, subsection, name := s.split()
		header := "[" + section + "]\n"
		if strings.Count(s.key, ".") > 1 {
			header = fmt.Sprintf("[%s \"%s\"]\n", section, quote.Replace(subsection))
		}
		if header != last {
			text.WriteString(header)
			last = header
		}
		value := quote.Replace(s.value)
		if strings.ContainsAny(value, "#;\t\r") || strings.Trim(value, " ") != value {
			value = `"` + value + `"`
		}
		if s.bare {
			fmt.Fprintf(&text, "\t%s\n", name)
		} else {
			fmt.Fprintf(&text, "\t%s = %s\n", name, value)
		}
	}
	return text.String()
}
