package scrub

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/lazy"
)

// ordinaryWords say how something is set, or what state it is in. Shorter words are never blanked, and are not listed.
var ordinaryWords = strings.Fields(`
	absent accepted allowed always anonymous automatic available boolean changed checked compulsory configured
	created critical default defined deleted denied deprecated development disabled elsewhere enabled encrypted
	essential expired expires exported failed forbidden generate generated hashed headless hidden ignored
	inactive incorrect inherited integration interactive internal invalid issued localhost mandatory masked
	missing necessary needed noninteractive nothing number obtain offline omitted optional passed pending present
	preview production provided readonly received recommended redacted refresh refreshed refused rejected release
	removed renewed replace replaced request require required requires revoke revoked rotate rotated sandbox
	separate should skipped staging standard stored string supplied testing unchanged undefined unknown
	unlimited unneeded unused update updated verbose verified warning whatever
`)

// OrdinaryWord reports whether word is one of a fixed list that settings and prose use, such as "production"
// or "required". It goes by a list because any other word could be a password.
func OrdinaryWord(word string) bool { return slices.Contains(ordinaryWords, strings.ToLower(word)) }

var (
	secretName  = lazy.Regexp(`(?i)key|token|secret|pass|pw|cred|auth|salt|seed|sign|cookie|session|private|(^|_)pin`)
	settingName = lazy.Regexp(`(?i)(^|_)(env|environment|stage|mode|level|format|region|zone|model|profile|` +
		`name|namespace|project|branch|editor|pager|shell|term|locale|encoding|platform|target|version)$`)
	// plainValue is up to six parts, each a word, a number, or a word with a short number, as in xterm-256color.
	plainValue = lazy.Regexp(`^/?` + plainPart + `([-_./:]` + plainPart + `){0,5}$`)
)

const plainPart = `([A-Z]?[a-z]{1,14}[0-9]{0,3}|[A-Z]{1,14}|[0-9]{1,8}|[0-9]{1,3}[a-z]{1,8})`

// Setting reports whether a variable is surely no secret, as NODE_ENV=production and AWS_REGION=eu-west-1 are.
func Setting(name, value string) bool {
	if secretName().MatchString(name) {
		return false
	}
	return OrdinaryWord(value) || settingName().MatchString(name) && plainValue().MatchString(value)
}
