package credential

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/policies"
)

// A gitLogin is a placeholder that git offers to the URLs below one.
type gitLogin struct {
	url string
	*credential
}

// gitSettings gives git a credential helper for each host, in the form of GIT_CONFIG_PARAMETERS.
func (b *Broker) gitSettings() string {
	var logins []gitLogin
	for _, c := range b.all {
		for _, rule := range c.Hosts {
			for _, origin := range originsOf(rule) {
				// The bare origin comes last, so that a push outside the paths gets belay's reason, and no prompt.
				for _, path := range append(slices.Clone(c.Paths), "/") {
					logins = append(logins, gitLogin{origin + literalPrefix(path), c})
				}
			}
		}
	}
	// git takes the first helper that answers.
	slices.SortStableFunc(logins, func(x, y gitLogin) int {
		return cmp.Or(strings.Count(y.url, "/")-strings.Count(x.url, "/"), x.gitRank()-y.gitRank())
	})
	var settings []string
	for _, l := range logins {
		helper := fmt.Sprintf(`!f() { test "$1" = get || return 0; grep -q ^username= || echo username=%s; `+
			`echo password=%s; }; f`, gitUser, l.placeholder)
		if setting := "'credential." + l.url + ".helper=" + helper + "'"; !slices.Contains(settings, setting) {
			settings = append(settings, setting)
		}
		if len(settings) == maxGitLogins {
			break
		}
	}
	return strings.Join(settings, " ")
}

// pathToList returns the entry of paths that would allow a request. For git that is the repository, since a fetch or a
// push makes several requests below it.
func pathToList(path string) string {
	for _, service := range []string{"/info/refs", "/info/lfs/", "/git-upload-pack", "/git-receive-pack"} {
		if repository, _, ok := strings.Cut(path, service); ok && repository != "" {
			return repository
		}
	}
	return path
}

// maxGitLogins keeps the variable within the size that Linux allows.
const maxGitLogins = 200

// gitRank is lower for a credential that is likelier to be meant for git.
func (c *credential) gitRank() (rank int) {
	if len(c.Methods) > 0 && !slices.Contains(c.Methods, "POST") {
		rank += 2
	}
	if len(c.Paths) > 0 && !strings.Contains(strings.Join(c.Paths, " "), ".git") {
		rank++
	}
	return rank
}

// literalPrefix returns the segments of a pattern up to the first that git's settings cannot spell.
func literalPrefix(pattern string) string {
	if i := strings.IndexAny(pattern, "*'=! "); i >= 0 {
		pattern = pattern[:strings.LastIndexByte(pattern[:i], '/')]
	}
	return strings.TrimSuffix(pattern, "/")
}

// originsOf returns the origins at which a rule lets a secret be sent.
func originsOf(rule policies.Rule) (origins []string) {
	host, port := split(rule)
	hosts := []string{host}
	if isLoopback(host) {
		hosts = append(hosts, "localhost")
	}
	for _, name := range hosts {
		origins = append(origins, target{name, cmp.Or(port, 443), true}.origin())
		if port != 0 || isLoopback(host) {
			origins = append(origins, target{name, cmp.Or(port, 80), false}.origin())
		}
	}
	return origins
}
