package sshagent

import (
	"regexp"
	"strings"
)

// blanks are what ssh takes for white space in a config.
const blanks = " \t\r\n"

// configLine is one line of an ssh config, without its comment.
type configLine struct {
	// keyword is in lower case.
	keyword string
	// args have no quotes.
	args []string
	// written is what follows the keyword, as the operator wrote it. Versions of ssh differ in how they read quotes and
	// backslashes, so no other spelling is sure to mean the same.
	written string
}

func parseLine(text string) configLine {
	text = strings.TrimRight(strings.TrimLeft(text, blanks+"="), blanks)
	end := strings.IndexAny(text, blanks+"=")
	if end < 0 {
		end = len(text)
	}
	line := configLine{keyword: strings.ToLower(strings.ReplaceAll(text[:end], `"`, ""))}
	rest := strings.TrimPrefix(strings.TrimLeft(text[end:], blanks), "=")
	for {
		rest = strings.TrimLeft(rest, blanks)
		if rest == "" || rest[0] == '#' {
			return line
		}
		var arg string
		arg, rest = cutArgument(rest)
		line.args = append(line.args, arg)
		line.written = text[end : len(text)-len(rest)]
	}
}

func (l configLine) String() string { return l.keyword + l.written + "\n" }

// execWord finds what any version of ssh could read as the word exec or !exec. Quotes can be inside a word, and in
// older versions they also end one.
var execWord = regexp.MustCompile(`(?i)[\s="']!?e["']*x["']*e["']*c($|[\s="'])`)

// runsProgram reports whether the line is a Match that could have ssh run a program.
func (l configLine) runsProgram() bool {
	return l.keyword == "match" && execWord.MatchString(l.written)
}

// cutArgument reads one argument as ssh does. A quote can open anywhere in it. A backslash escapes a quote, a
// backslash, or a space that is not quoted, and is otherwise itself.
func cutArgument(text string) (arg, rest string) {
	var read []byte
	var quote byte
	for i := 0; i < len(text); i++ {
		c, next := text[i], text[i+1:min(i+2, len(text))]
		switch {
		case c == '\\' && (strings.ContainsAny(next, `"'\`) || next == " " && quote == 0):
			read = append(read, next...)
			i++
		case quote == 0 && (c == ' ' || c == '\t'):
			return string(read), text[i:]
		case quote == 0 && (c == '"' || c == '\''):
			quote = c
		case quote != 0 && c == quote:
			quote = 0
		default:
			read = append(read, c)
		}
	}
	return string(read), ""
}
