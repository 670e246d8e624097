package harness

import "strings"

// Executes reports whether the harness would act on the prompt, as a command or
// a key, instead of sending it to the model, and why.
func (h *Harness) Executes(prompt string) (reason string, yes bool) {
	prompt = strings.TrimLeftFunc(prompt, Blank)
	for i, re := range h.executes {
		if re.MatchString(prompt) {
			return h.profile.Executes[i].Reason, true
		}
	}
	return "", false
}
