package toolfiles

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/belay/belay/internal/model/redact"
)

// The most that is shown of one file's difference, in lines and in characters a line.
const (
	maxLines = 40
	maxWidth = 300
)

// lines returns a difference as lines of a diff. It has no lines of context, since those may hold the
// operator's secrets.
func (d difference) lines(hide func(string) string) (lines []string) {
	before, after := d.before, d.after
	if before.Late {
		before = file{}
	}
	if remark := modeRemark(before, after); remark != "" {
		lines = append(lines, remark)
	}
	if after.exists() && !after.Known {
		return append(lines, "(too large to show, or unreadable)")
	}
	if before.exists() && !before.Known {
		lines = append(lines, "(what it held before was too large to keep, or unreadable)")
	}
	old, now := before.shown(hide), after.shown(hide)
	unified, err := udiff.ToUnified("", "", old, udiff.Lines(old, now), 0)
	if err != nil || unified == "" {
		return lines
	}
	changed := strings.Split(strings.TrimSuffix(unified, "\n"), "\n")[2:] // after the two files' names
	shown := min(len(changed), maxLines)
	for _, line := range changed[:shown] {
		lines = append(lines, showLine(line))
	}
	if more := len(changed) - shown; more > 0 {
		lines = append(lines, fmt.Sprintf("(%d more lines)", more))
	}
	return lines
}

func modeRemark(before, after file) string {
	switch {
	case !after.exists() || after.Mode.IsDir():
		return ""
	case before.exists() && before.Mode != after.Mode:
		return fmt.Sprintf("(mode %v, was %v)", after.Mode, before.Mode)
	case !before.exists() && after.Mode&(fs.ModeType|0o111) != 0:
		return fmt.Sprintf("(mode %v)", after.Mode)
	}
	return ""
}

// shown returns the file as text to compare. A private key spans lines, so it is removed before the text is
// split.
func (f file) shown(hide func(string) string) string {
	text := hide(string(f.Text))
	if f.Mode&fs.ModeSymlink != 0 {
		text = "link to " + text
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	return redact.PrivateKeys(text)
}

// showLine returns a line of a tool file with no credential in it, safe to print, and short.
func showLine(line string) string {
	// Padding must not push the end of a line out of sight.
	text := strings.TrimLeft(line[1:], " \t")
	indent := len(line) - 1 - len(text)
	line = line[:1] + strings.Repeat(" ", min(indent, 16)) + strings.Join(strings.FieldsFunc(text, isBlank), " ")

	const maxScanned = 8 * maxWidth
	tooLong := len(line) > maxScanned
	line = redact.Text(line[:min(len(line), maxScanned)])
	line = redact.Settings(line)
	line = line[:1] + redact.RandomWords(line[1:])
	if runes := []rune(visible(line)); tooLong || len(runes) > maxWidth {
		return string(runes[:min(len(runes), maxWidth)]) + "… (cut)"
	}
	return visible(line)
}

func isBlank(c rune) bool { return c == ' ' || c == '\t' }

// visible spells out each character that a terminal would obey or not show. Removing them could hide a command.
func visible(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		c, size := utf8.DecodeRuneInString(text)
		if unicode.IsPrint(c) && c != utf8.RuneError {
			out.WriteRune(c)
		} else {
			quoted := strconv.QuoteToASCII(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return out.String()
}
