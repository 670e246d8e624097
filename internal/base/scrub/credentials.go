package scrub

import "github.com/belay/belay/internal/base/lazy"

// Removed stands where a credential was.
const Removed = "[removed]"

// A password that starts like a placeholder, such as $PASS or <password>, is none.
var credential = lazy.Regexp(`(://[^\s/:@"]*:)[^\s/@"$<{*\\][^\s/@"]*(@)|\b(?:eyJ[\w-]+\.[\w-]+\.|github_pat_|glpat-|AIza|[sr]k_live_)[\w-]{16,}`)

// Credentials removes the unmistakable ones that Olimpyx's scan lets by: a password in a URL, a JWT, and some makers' tokens.
func Credentials(s string) string { return credential().ReplaceAllString(s, "${1}"+Removed+"${2}") }
