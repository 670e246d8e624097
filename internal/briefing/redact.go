package briefing

import (
	"regexp"
	"strings"

	"github.com/belay/belay/internal/scrub"
	"github.com/belay/belay/policies"
)

// redact takes out what the secret scan finds, and some forms that it lets by.
func redact(text string) string {
	for _, pattern := range []string{
		`(?is)()-----BEGIN [a-z ]*PRIVATE KEY[a-z ]*-----.*?(?:-----END [a-z ]*-----|\z)`,
		`(?i)((?:password|passwd|secret|token|(?:api|access|secret)[_-]?key)["']?[ \t]*[=:][ \t]*)(?:"[^"\n]{6,}"|'[^'\n]{6,}'|\S{6,})`,
		`(://[^\s/:@]*:)[^\s/@]+(@)`, // even one that scrub takes for a placeholder: removing it costs little
	} {
		text = regexp.MustCompile(pattern).ReplaceAllString(text, "${1}"+scrub.Removed+"${2}")
	}
	if text = scrub.Credentials(text); policies.SecretIn(text) == "" {
		return text
	}
	// The scan names no place. What it finds ends with the secret, and is at most three words long.
	var last, beforeLast string
	return regexp.MustCompile(`[^\s\p{Z}]+`).ReplaceAllStringFunc(text, func(word string) string {
		if policies.SecretIn(strings.Join([]string{beforeLast, last, word}, " ")) != "" {
			word = scrub.Removed
		}
		beforeLast, last = last, word
		return word
	})
}
