package harness

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/adapters"
)

// promptSigns end the prompts of shells and REPLs.
const promptSigns = ">$#❯›»"

// PromptOf returns what a program that waits for input shows in front of the cursor, or "" for nothing.
func PromptOf(s adapters.Screen) string {
	line := cursorLine(s)
	if s.Cursor == nil {
		// With no cursor, the last line is the best guess, but it may be output.
		if !endsInPromptSign(line) {
			return ""
		}
		return line
	}
	runes := []rune(line)
	return strings.TrimSpace(string(runes[:max(0, min(s.Cursor.X, len(runes)))]))
}

// ShowsPrompt reports whether the screen shows a prompt again, given the prompt that the program showed
// earlier. It returns true if there was no earlier prompt, since the screen then tells nothing.
func ShowsPrompt(s adapters.Screen, earlier string) bool {
	now := PromptOf(s)
	return earlier == "" || endsInPromptSign(now) || now != "" && withoutDigits(now) == withoutDigits(earlier)
}

func endsInPromptSign(line string) bool {
	last, _ := utf8.DecodeLastRuneInString(line)
	return strings.ContainsRune(promptSigns, last)
}

// withoutDigits leaves out a prompt's counter or clock.
func withoutDigits(prompt string) string {
	return strings.Join(strings.FieldsFunc(prompt, unicode.IsDigit), "")
}
