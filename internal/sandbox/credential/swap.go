package credential

import (
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/lazy"
)

// gitUser is the user name that goes with a token, where git has no other.
const gitUser = "x-access-token"

var (
	// loginName matches the headers and query parameters that carry a secret. A server may store any other, such as
	// User-Agent or a title, where the agent can read it by another way.
	loginName = lazy.Regexp(`(?i)auth(?:$|[^o]|ori[sz])|token|key|secret|pass|credential|jwt|session|^cookie$|^app_?id$`)
	// storedName matches those among them that a server is known to store.
	storedName = lazy.Regexp(`(?i)-meta-|idempotency|^sec-websocket-`)
)

func carriesLogin(name string) bool {
	return loginName().MatchString(name) && !storedName().MatchString(name)
}

// basic returns the decoded content of a header value of the Basic scheme, or "".
func basic(value string) string {
	scheme, encoded, _ := strings.Cut(value, " ")
	decoded, err := base64.RawStdEncoding.DecodeString(strings.Trim(encoded, " ="))
	if err != nil || !strings.EqualFold(scheme, "Basic") {
		return ""
	}
	return string(decoded)
}

func (c *credential) isIn(value string) bool {
	return strings.Contains(value, c.placeholder) || strings.Contains(basic(value), c.placeholder)
}

// find looks for the placeholder in a request's headers and query. It reports whether it is in one that carries a
// login, and names one of the others that has it.
func (c *credential) find(r *http.Request) (asLogin bool, elsewhere string) {
	for name, values := range r.Header {
		if found := slices.ContainsFunc(values, c.isIn); found && carriesLogin(name) {
			asLogin = true
		} else if found {
			elsewhere = name
		}
	}
	for pair := range strings.SplitSeq(r.URL.RawQuery, "&") {
		if c.isLogin(pair) {
			asLogin = true
		} else if strings.Contains(pair, c.placeholder) {
			elsewhere, _, _ = strings.Cut(pair, "=")
		}
	}
	return asLogin, elsewhere
}

// swap puts the secret wherever a login has the placeholder. It returns the encodings that it made of the secret.
func (c *credential) swap(r *http.Request, secret string) (encodings []string) {
	for name, values := range r.Header {
		for i, value := range values {
			if !carriesLogin(name) {
				continue
			}
			values[i] = strings.ReplaceAll(value, c.placeholder, secret)
			login := basic(value)
			if !strings.Contains(login, c.placeholder) {
				continue
			}
			if login == gitUser+":"+c.placeholder && strings.Contains(secret, ":") {
				login = c.placeholder // the secret has a user name of its own
			}
			encoded := base64.StdEncoding.EncodeToString([]byte(strings.ReplaceAll(login, c.placeholder, secret)))
			values[i] = "Basic " + encoded
			encodings = append(encodings, escapings(encoded)...)
		}
	}
	pairs := strings.Split(r.URL.RawQuery, "&")
	for i, pair := range pairs {
		if name, value, _ := strings.Cut(pair, "="); c.isLogin(pair) {
			pairs[i] = name + "=" + strings.ReplaceAll(value, c.placeholder, url.QueryEscape(secret))
		}
	}
	r.URL.RawQuery = strings.Join(pairs, "&")
	return encodings
}

// isLogin reports whether a pair of a query is a login with the placeholder.
func (c *credential) isLogin(pair string) bool {
	name, value, _ := strings.Cut(pair, "=")
	before, _, found := strings.Cut(value, c.placeholder)
	// On some servers a semicolon starts another parameter.
	return found && carriesLogin(name) && !strings.Contains(name+before, ";") && strings.Count(value, c.placeholder) == 1
}

// strip removes each login that has the placeholder, so that the request goes as one with no login.
func (c *credential) strip(r *http.Request) {
	for name, values := range r.Header {
		if carriesLogin(name) && slices.ContainsFunc(values, c.isIn) {
			delete(r.Header, name)
		}
	}
	r.URL.RawQuery = strings.Join(slices.DeleteFunc(strings.Split(r.URL.RawQuery, "&"), c.isLogin), "&")
}
