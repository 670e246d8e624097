// Package scrub makes text from an agent safe to print and to store. It removes control characters, and [Blanker]
// removes secrets whose values are known. Package redact finds the others by their patterns.
package scrub

import (
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Unsafe reports whether a character acts on how the text around it is shown, or hides text from a reader:
// a control character, a change of direction such as U+202E, a line separator, an annotation or a tag.
// The joiners and variation selectors that scripts and emoji need are safe.
func Unsafe(c rune) bool {
	return unicode.IsControl(c) || c >= 0x061c && unicode.In(c, unicode.Bidi_Control, unicode.Zl, unicode.Zp, hiding)
}

var hiding = &unicode.RangeTable{
	R16: []unicode.Range16{{Lo: 0xfff9, Hi: 0xfffb, Stride: 1}},
	R32: []unicode.Range32{{Lo: 0xe0000, Hi: 0xe007f, Stride: 1}},
}

// Text removes escape sequences and Unsafe characters, but for newline and tab. A line separator becomes a space.
func Text(s string) string {
	return strings.Map(func(c rune) rune {
		switch {
		case c == '\u2028' || c == '\u2029':
			return ' '
		case Unsafe(c) && c != '\n' && c != '\t':
			return -1
		}
		return c
	}, ansi.Strip(s))
}

var flattener = strings.NewReplacer("\n", " ", "\t", " ")

// Flat is Text with a space for each newline and tab. Unlike Line, it keeps all other spaces.
func Flat(s string) string { return flattener.Replace(Text(s)) }

// Line is Text, on one line of at most limit characters.
func Line(s string, limit int) string {
	runes := []rune(strings.Join(strings.Fields(Text(s)), " "))
	if len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return string(runes)
}

// LastLines returns up to n of the last lines of a terminal's output that are not blank.
func LastLines(output string, n int) []string {
	var lines []string
	for line := range strings.Lines(output) {
		// A carriage return starts the line again.
		line = strings.TrimRight(line, "\r\n")
		line = strings.TrimRight(Text(line[strings.LastIndexByte(line, '\r')+1:]), " \t")
		if runes := []rune(line); len(runes) > 0 {
			lines = append(lines, string(runes[:min(len(runes), 400)]))
		}
	}
	return lines[max(0, len(lines)-n):]
}

// ShellWord quotes text, so that a shell takes it for one word.
func ShellWord(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
