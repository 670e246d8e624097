package delivery

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/internal/harness"
	"github.com/belay/belay/internal/hint"
)

const (
	// MaxSize is the largest prompt, in bytes.
	MaxSize = 1 << 20
	// maxCanonicalLine is where a terminal in canonical mode silently cuts a line.
	maxCanonicalLine = 4095

	// RawAdvice ends the hints for text that could be sent raw. A caller with no such option cuts it off.
	RawAdvice = ", or send with --raw"

	pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"
)

// Clean returns the text to type, with CRLF as LF, or why it is refused. With
// raw, control characters and the harness's own commands are let through. With
// no harness, only what holds for all of them is checked.
func Clean(text string, raw bool, h *harness.Harness) (string, error) {
	switch {
	case len(text) > MaxSize:
		return "", hint.With(errors.New("the prompt is over the limit of 1 MB"), "put it in a file in the agent's directory, and send the file's name")
	case !utf8.ValidString(text):
		return "", errors.New("the prompt is not UTF-8 text")
	case strings.TrimFunc(text, harness.Blank) == "":
		return "", hint.With(errors.New("the prompt is empty"), "to press Enter alone, use belay keys NAME Enter")
	}
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if raw {
		return text, nil
	}
	if i := strings.IndexFunc(text, func(c rune) bool { return unicode.IsControl(c) && c != '\n' && c != '\t' }); i >= 0 {
		c, _ := utf8.DecodeRuneInString(text[i:])
		return "", hint.With(fmt.Errorf("the prompt has the control character %U on line %d, which a terminal would act on", c, 1+strings.Count(text[:i], "\n")),
			"remove it (colour codes go with --no-color or NO_COLOR=1 for the program that wrote them)"+RawAdvice)
	}
	if h != nil {
		if reason, yes := h.Executes(text); yes {
			return "", hint.With(fmt.Errorf("the harness would run the prompt, not send it: %s", reason),
				"reword it, as by putting a word in front"+RawAdvice)
		}
	}
	return text, nil
}

// Sum is a prompt's SHA-256, in hex.
func Sum(text string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.ReplaceAll(text, "\r\n", "\n"))))
}

// checkTabs refuses a tab where it would be the Tab key, which a line editor takes for completion.
func checkTabs(text string, m Modes) error {
	if i := strings.IndexByte(text, '\t'); i >= 0 && m.Raw && !m.Paste {
		return hint.With(fmt.Errorf("the prompt has a tab on line %d, and the agent reads keys with no bracketed paste, so it could take that for the Tab key", 1+strings.Count(text[:i], "\n")),
			"use spaces"+RawAdvice)
	}
	return nil
}

// Encode returns the bytes that type text, without the Enter.
func Encode(text string, m Modes) (string, error) {
	if m.Paste {
		text = pasteStart + text + pasteEnd
	} else {
		text = strings.TrimSuffix(text, "\n") // the Enter ends the last line
	}
	for line := range strings.SplitSeq(text, "\n") {
		if m.Canonical && len(line) > maxCanonicalLine {
			return "", hint.With(fmt.Errorf("a line has %d bytes, and the agent's terminal is in canonical mode, which would cut it at %d", len(line), maxCanonicalLine),
				"break the line, or pass the text in a file")
		}
	}
	return text, nil
}
