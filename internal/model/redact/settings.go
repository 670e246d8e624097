package redact

import (
	"strings"

	"github.com/belay/belay/internal/base/lazy"
)

// These patterns remove too much from prose, so they are for configuration files only.
var (
	secretSetting = lazy.Regexp(`(?i)((?:key|pass|pwd|auth|credential|cookie)\w*["']?[ \t]*[=:][ \t]*["']?)` +
		`[\w+=@!#%^*.-]{6,}`)
	longWord = lazy.Regexp(`[A-Za-z0-9_+=-]{24,}`)
)

// Settings removes each plain value whose name suggests a secret. A command in place of the value stays readable.
func Settings(text string) string {
	return secretSetting().ReplaceAllString(text, "${1}"+Removed)
}

// RandomWords removes each long word that has enough digits to be a token. A "name=" at its start stays.
func RandomWords(text string) string { return longWord().ReplaceAllStringFunc(text, hideRandom) }

func hideRandom(word string) string {
	name := word[:strings.IndexByte(strings.TrimRight(word, "="), '=')+1]
	value := word[len(name):]
	if len(value) < 20 || countDigits(value) < 3 {
		return word
	}
	return name + Removed
}
