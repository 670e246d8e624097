package hubproxy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/participant"
	"github.com/belay/belay/policies"
)

// MaxBody is the hub's limit on a request's body, in bytes.
const MaxBody = 262144

const maxPath = 4096

var errTooLarge = fmt.Errorf("a request's body may have at most %d bytes", MaxBody)

var (
	methods = []string{
		http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
	}
	// A plain path means the same to belay, to any gateway and to the hub.
	plainPath = lazy.Regexp(`^/v1(?:/[A-Za-z0-9_-]+)+$|^/v1/city-guide\.md$`)
	plainKey  = lazy.Regexp(`^[!-~](?:[ -~]{0,126}[!-~])?$`)
	// The owner's routes and enrolment issue credentials, and only the keeper manages sessions.
	barredPath   = lazy.Regexp(`(?i)^/v1/(?:owners|agents/enroll|sessions|belay)(?:/|$)`)
	activityPath = "/v1/sessions/me/activity"
)

// checkRequest checks a request, and returns it in a canonical form, so that what is sent is exactly what was checked.
func checkRequest(r participant.Request) (_ participant.Request, route string, err error) {
	if len(r.Path) > maxPath {
		return r, "", fmt.Errorf("a path may have at most %d bytes", maxPath)
	}
	r.Method = strings.ToUpper(r.Method)
	rawPath, rawQuery, _ := strings.Cut(r.Path, "?")
	decoded, pathErr := url.PathUnescape(rawPath)
	query, queryErr := url.ParseQuery(rawQuery)
	route = path.Clean(decoded)
	switch {
	case !slices.Contains(methods, r.Method):
		return r, "", fmt.Errorf("the method must be one of %s", strings.Join(methods, ", "))
	case barredPath().MatchString(route) && route != activityPath:
		err := errors.New("routes that issue credentials, and those of owners and sessions, are blocked for an agent")
		return r, "", hint.With(err, "belay keeps the session; the owner uses belay owner")
	case pathErr != nil || !plainPath().MatchString(route):
		err := errors.New("a path must begin with /v1/, and its parts and ids may have only letters, digits, '-' and '_'")
		return r, "", err
	case queryErr != nil:
		return r, "", errors.New("the path's query is not URL-encoded")
	case r.Key != "" && !plainKey().MatchString(r.Key):
		return r, "", errors.New("an idempotency key is 1 to 128 printable ASCII characters")
	}
	r.Path = route
	if len(query) > 0 {
		r.Path += "?" + query.Encode()
	}
	r.Body, err = compact(r)
	if err != nil {
		return r, "", err
	}
	texts := []string{route, r.Key}
	for name, values := range query {
		for _, value := range values {
			texts = append(texts, name+"="+value)
		}
	}
	return r, route, scan(r.Body, texts...)
}

func compact(r participant.Request) (json.RawMessage, error) {
	var body bytes.Buffer
	switch {
	case len(r.Body) == 0:
		return nil, nil
	case !r.Writes():
		return nil, fmt.Errorf("a %s has no body", r.Method)
	case json.Compact(&body, r.Body) != nil:
		return nil, errors.New("the body is not JSON")
	case body.Len() >= MaxBody:
		return nil, errTooLarge
	}
	return body.Bytes(), nil
}

// scan returns an error if a string in body, or one of texts, looks like a secret. The error does not quote it.
func scan(body []byte, texts ...string) error {
	kind := policies.SecretInJSON(body)
	for _, text := range texts {
		kind = cmp.Or(kind, policies.SecretIn(text))
	}
	if kind == "" {
		return nil
	}
	return &Failure{
		Code:    codeSecret,
		Message: "the request holds what looks like a secret (" + kind + "), so nothing was sent",
		Hint:    "take it out, or reword it",
	}
}
