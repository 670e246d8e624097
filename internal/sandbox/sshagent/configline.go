package sshagent

import (
	"slices"
	"strings"
	"unicode"
)

// splitLine returns the keyword of a line of an ssh config, in lower case, and its arguments with no quotes and no
// comment.
func splitLine(line string) (keyword string, args []string) {
	line = strings.TrimRightFunc(strings.TrimLeft(line, " \t="), unicode.IsSpace)
	end := strings.IndexAny(line, " \t=")
	if end < 0 {
		end = len(line)
	}
	keyword = strings.ToLower(strings.ReplaceAll(line[:end], `"`, ""))
	rest := strings.TrimPrefix(strings.TrimSpace(line[end:]), "=")
	for {
		rest = strings.TrimSpace(rest)
		if rest == "" || rest[0] == '#' {
			return keyword, args
		}
		var arg string
		arg, rest = cutArgument(rest)
		args = append(args, arg)
	}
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

var escapeQuoted = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// joinLine writes a line that ssh reads as this keyword and these arguments.
func joinLine(keyword string, args []string) string {
	for _, arg := range args {
		if arg == "" || arg[0] == '=' || strings.ContainsAny(arg, `#'"\`) || strings.ContainsFunc(arg, unicode.IsSpace) {
			arg = `"` + escapeQuoted.Replace(arg) + `"`
		}
		keyword += " " + arg
	}
	return keyword + "\n"
}

// runsProgram reports whether ssh could read an exec in the criteria of a Match. Older versions know no backslash
// there, so for them a quote in an argument could end it, and start an exec.
func runsProgram(criteria []string) bool {
	text := strings.ToLower(strings.Join(criteria, " "))
	words := strings.FieldsFunc(text, func(c rune) bool { return c == '=' || unicode.IsSpace(c) })
	unquoted := strings.ReplaceAll(text, `"`, "")
	return slices.Contains(words, "exec") || slices.Contains(words, "!exec") ||
		unquoted != text && strings.Contains(unquoted, "exec")
}
