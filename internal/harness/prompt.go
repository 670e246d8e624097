package harness

import (
	"strings"
	"unicode"
)

// Executes reports whether the harness would act on the prompt, as a command or
// a key, instead of sending it to the model, and why.
func (h *Harness) Executes(prompt string) (reason string, yes bool) {
	prompt = strings.TrimLeftFunc(prompt, unicode.IsSpace)
	for i, re := range h.executes {
		if re.MatchString(prompt) {
			return h.profile.Executes[i].Reason, true
		}
	}
	return "", false
}

// Same reports whether the text that a hook reported is the text sent, but for
// what the harness is known to do to a paste.
func (h *Harness) Same(sent, reported string) bool {
	return h.canonical(sent) == h.canonical(reported)
}

func (h *Harness) canonical(text string) string {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if n := h.profile.Input.TabSpaces; n > 0 {
		text = strings.ReplaceAll(text, "\t", strings.Repeat(" ", n))
	}
	return strings.TrimSpace(text)
}
