package participant

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// Request is a call of any route that takes a session's token.
type Request struct {
	Method string `json:"method"`
	// Path starts with /v1/, and may have a query.
	Path string          `json:"path"`
	Body json.RawMessage `json:"body,omitempty"`
	// Key is a write's idempotency key. With none, each attempt gets a new one.
	Key string `json:"key,omitempty"`
	// Wait lets the hub hold an empty answer back for this long. A real server ignores it.
	Wait time.Duration `json:"-"`
}

// Writes reports whether the request may change something.
func (r Request) Writes() bool { return r.Method != http.MethodGet && r.Method != http.MethodHead }

// Fingerprint is the same for requests with the same method, path and body.
func (r Request) Fingerprint() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%s %s\n%s", r.Method, r.Path, r.Body)))
}

// Do makes one attempt at a request, and returns the hub's whole answer, which
// is null if it had no body. It checks nothing of what is sent.
func (s *Session) Do(ctx context.Context, r Request) (json.RawMessage, error) {
	if r.Method == "" || !strings.HasPrefix(r.Path, "/v1/") {
		return nil, &hubError{text: "a request takes a method, and a path that starts with /v1/", noEffect: true}
	}
	hub := s.record.endpoint()
	req := request{method: r.Method, path: r.Path, token: s.record.Token, key: r.Key, wait: r.Wait}
	if len(r.Body) > 0 {
		req.body = r.Body
	}
	data, err := hub.exchange(ctx, req)
	switch {
	case err != nil:
		return nil, s.explainUnlink(ctx, asSessionRouteError(err))
	case len(data) == 0:
		return json.RawMessage("null"), nil
	case !json.Valid(data):
		return nil, hub.garbled()
	}
	return data, nil
}
