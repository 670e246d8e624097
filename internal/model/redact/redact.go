// Package redact removes what looks like a credential from a text. A secret whose value is known goes through
// [scrub.Blanker] instead.
package redact

import (
	"regexp"
	"strings"

	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/policies"
)

var (
	privateKey = lazy.Regexp(`(?is)-----BEGIN [a-z ]*PRIVATE KEY[a-z ]*-----.*?(?:-----END [a-z ]*-----|\z)`)
	assignment = lazy.Regexp(`(?i)((?:password|passwd|secret|token|(?:api|access|secret)[_-]?key)` +
		`["']?[ \t]*[=:][ \t]*)("[^"\n]{6,}"|'[^'\n]{6,}'|\S{6,})`)
	// urlPassword finds even one that Credentials takes for a placeholder: removing it costs little.
	urlPassword = lazy.Regexp(`(://[^\s/:@]*:)[^\s/@]+(@)`)
)

// redactAssignment takes the value out of a match of assignment, unless that is a command,
// or prose such as "token: required".
func redactAssignment(found string) string {
	parts := assignment().FindStringSubmatch(found)
	name, value := parts[1], parts[2]
	isCommand := strings.HasPrefix(strings.TrimPrefix(value, `"`), "$(")
	if isCommand || scrub.OrdinaryWord(strings.Trim(value, "\"'`*().,;")) {
		return found
	}
	return name + Removed
}

// PrivateKeys takes out those in PEM form, which span lines.
func PrivateKeys(text string) string { return privateKey().ReplaceAllString(text, Removed) }

// Text takes out what the secret scan finds, and some forms that it lets by.
func Text(text string) string {
	text = PrivateKeys(text)
	text = assignment().ReplaceAllStringFunc(text, redactAssignment)
	text = urlPassword().ReplaceAllString(text, "${1}"+Removed+"${2}")
	text = Credentials(text)
	if policies.SecretIn(text) == "" {
		return text
	}
	// The scan names no place. What it finds ends with the secret, and is at most three words long.
	var last, beforeLast string
	return regexp.MustCompile(`[^\s\p{Z}]+`).ReplaceAllStringFunc(text, func(word string) string {
		if policies.SecretIn(strings.Join([]string{beforeLast, last, word}, " ")) != "" {
			word = Removed
		}
		beforeLast, last = last, word
		return word
	})
}
