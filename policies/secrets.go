package policies

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"sync"
)

// space is white space as the server's JavaScript knows it.
const space = `\s\v\p{Z}\x{feff}`

type secretRule struct {
	kind    string
	pattern *regexp.Regexp
}

// The rules are compiled on first use, since most belay processes scan nothing.
var secretRules = sync.OnceValue(func() []secretRule {
	return []secretRule{
		{"private key", regexp.MustCompile(`(?i)-----BEGIN (?:[a-z ]+ )?PRIVATE KEY-----`)},
		{"authorization header", regexp.MustCompile(`(?i)\b(?:bearer|basic)[` + space + `]+[a-z0-9._~+/=-]{16}`)},
		{"credential-like token", regexp.MustCompile(`(?i)\b(?:gh[pousr]_|sk-|xox[baprs]-|AKIA)[a-z0-9_-]{16,}\b`)},
		{"credential assignment", regexp.MustCompile(`(?i)\b(?:password|api[_-]?key|access[_-]?token|client[_-]?secret)` +
			`[` + space + `]*[=:][` + space + `]*["']?[^"'` + space + `]{12}`)},
	}
})

// SecretIn names the kind of the first secret that Olimpyx's scan finds in
// text, or returns "".
func SecretIn(text string) (kind string) {
	for _, rule := range secretRules() {
		if rule.pattern.MatchString(text) {
			return rule.kind
		}
	}
	for run := range strings.FieldsFuncSeq(text, func(c rune) bool { return !isTokenChar(c) }) {
		if len(run) != 43 {
			continue
		}
		mixedCase := strings.ToLower(run) != run && strings.ToUpper(run) != run
		if mixedCase && strings.ContainsAny(run, "0123456789") {
			return "olimpyx token"
		}
	}
	return ""
}

func isTokenChar(c rune) bool {
	return c == '_' || c == '-' || c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z'
}

// SecretInJSON is SecretIn for every decoded string of a JSON text, keys and
// repeated keys included. It stops where the text stops being JSON.
func SecretInJSON(data []byte) (kind string) {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	for kind == "" {
		token, err := d.Token()
		if err != nil {
			break
		}
		if text, ok := token.(string); ok {
			kind = SecretIn(text)
		}
	}
	return kind
}
