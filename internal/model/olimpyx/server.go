package olimpyx

import (
	"net/url"
	"strings"
)

// IsToken reports whether s can be sent as a bearer token.
func IsToken(s string) bool {
	return s != "" && len(s) <= 512 && !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}

// IsHTTPServer reports whether s is an HTTP or HTTPS URL with no user, query or fragment.
func IsHTTPServer(s string) bool {
	u, err := url.Parse(s)
	if err != nil {
		return false
	}
	isHTTP := u.Scheme == "http" || u.Scheme == "https"
	return isHTTP && u.Hostname() != "" && u.User == nil && !strings.ContainsAny(s, "?# ")
}
