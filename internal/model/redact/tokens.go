package redact

import (
	"strings"
	"unicode"

	"github.com/belay/belay/internal/base/lazy"
)

// vendorToken matches tokens that announce themselves.
var vendorToken = lazy.Regexp(`\b(?:gh[pousr]_|sk-|xox[a-z]-|AKIA|npm_|hf_)[\w-]{16,}|\bBearer [\w.~+/=-]{20,}`)

// Tokens removes from prose what is surely a credential.
func Tokens(text string) string {
	return vendorToken().ReplaceAllStringFunc(Credentials(text), func(word string) string {
		if countDigits(word) > 0 {
			return Removed
		}
		return word
	})
}

// tokenMarks are how the credentials start that Tokens knows by their form.
var tokenMarks = []string{
	"ghp_", "gho_", "ghs_", "ghu_", "ghr_", "github_pat_", "glpat-", "sk-", "sk_live_", "rk_live_", "xox", "AKIA",
	"AIza", "npm_", "hf_", "eyJ", "Bearer ",
}

// MayHoldToken is a quick test for a large text, over which the patterns themselves would take too long. It passes
// over a password in a URL, since in a manual or in code that is most often an example.
func MayHoldToken(text string) bool {
	const window = 512
	for _, mark := range tokenMarks {
		for rest := text; ; {
			at := strings.Index(rest, mark)
			if at < 0 {
				break
			}
			start := rest[max(at-1, 0):min(at+window, len(rest))]
			startsWord := at == 0 || !unicode.IsLetter(rune(start[0]))
			if startsWord && Tokens(start) != start {
				return true
			}
			rest = rest[at+len(mark):]
		}
	}
	return strings.Contains(text, "PRIVATE KEY-----") || strings.Contains(text, "PRIVATE KEY BLOCK-----")
}
