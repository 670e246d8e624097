package redact

import "github.com/belay/belay/internal/base/lazy"

// Removed stands where a credential was.
const Removed = "[removed]"

// credential does not match a password that starts like a placeholder, such as $PASS or <password>.
var credential = lazy.Regexp(`(://[^\s/:@"]*:)[^\s/@"$<{*\\][^\s/@"]*(@)|` +
	`\b(?:eyJ[\w-]+\.[\w-]+\.|github_pat_|glpat-|AIza|[sr]k_live_)[\w-]{16,}`)

// Credentials removes the unmistakable credentials that Olimpyx's scan misses:
// a password in a URL, a JWT, and some vendors' tokens.
func Credentials(s string) string { return credential().ReplaceAllString(s, "${1}"+Removed+"${2}") }
