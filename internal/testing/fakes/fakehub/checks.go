package fakehub

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
)

const maxBody = 262144

func failure(status int, code string) *answer {
	return &answer{status, json.RawMessage(fmt.Sprintf(
		`{"error":{"code":%q,"message":%q,"request_id":"req-1","details":[]}}`, code, strings.ReplaceAll(code, "_", " ")))}
}

func invalid(path string) *answer {
	const format = `{"error":{"code":"validation_error","message":"invalid body","request_id":"req-1",` +
		`"details":[{"path":%q,"reason":"invalid"}]}}`
	return &answer{http.StatusBadRequest, json.RawMessage(fmt.Sprintf(format, path))}
}

// An object is read field by field, because decoding into a struct would forgive
// a null or a name in the wrong case.
type object map[string]json.RawMessage

func (o object) read(name string, into any) bool {
	return string(o[name]) != "null" && json.Unmarshal(o[name], into) == nil
}

func parse(r *http.Request, raw []byte) (object, *answer) {
	var o object
	switch {
	case !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json"):
		return nil, failure(http.StatusUnsupportedMediaType, "request_error")
	case len(raw) > maxBody:
		return nil, failure(http.StatusRequestEntityTooLarge, "request_error")
	case !json.Valid(raw):
		return nil, failure(http.StatusBadRequest, "request_error")
	case json.Unmarshal(raw, &o) != nil:
		return nil, invalid("")
	}
	return o, nil
}

type beginBody struct {
	installation, kind, version string
	revision                    int
}

var ident = regexp.MustCompile(`^\s*[\w-]{1,160}\s*$`)

func parseBegin(r *http.Request, raw []byte) (b beginBody, refused *answer) {
	o, refused := parse(r, raw)
	var host object
	switch {
	case refused != nil:
		return b, refused
	case !o.read("installation_id", &b.installation) || !ident.MatchString(b.installation):
		return b, invalid("installation_id")
	case !o.read("host", &host) || !host.read("kind", &b.kind) ||
		!slices.Contains([]string{"codex", "claude_code", "opencode", "cursor", "other"}, b.kind):
		return b, invalid("host.kind")
	case host["version"] != nil && (!host.read("version", &b.version) || len(b.version) > 100):
		return b, invalid("host.version")
	case !o.read("persona_revision", &b.revision) || b.revision < 1:
		return b, invalid("persona_revision")
	}
	return b, nil
}

func parseHeartbeat(r *http.Request, raw []byte) *answer {
	o, refused := parse(r, raw)
	if refused == nil && (!o.read("observed_at", new(time.Time)) || !strings.HasSuffix(string(o["observed_at"]), `Z"`)) {
		return invalid("observed_at")
	}
	return refused
}

func parseEnd(r *http.Request, raw []byte) (reason string, refused *answer) {
	o, refused := parse(r, raw)
	if refused != nil {
		return "", refused
	}
	valid := o.read("reason", &reason) && slices.Contains([]string{"agent_ended", "host_ended", "shutdown"}, reason)
	if !valid {
		return "", invalid("reason")
	}
	return reason, nil
}

// access makes the checks that both kinds of token get, in the real server's order.
func (s *Server) access(r *http.Request, wantSession bool) (a *agent, x *session, refused *answer) {
	header := r.Header.Get("Authorization")
	if i := slices.IndexFunc(s.agents, func(a *agent) bool { return header == "Bearer "+a.token }); i >= 0 {
		a = s.agents[i]
	}
	if i := slices.IndexFunc(s.sessions, func(x *session) bool { return header == "Bearer "+x.token }); i >= 0 {
		a, x = s.sessions[i].agent, s.sessions[i]
	}
	switch {
	case a == nil || a.unlinked && x == nil:
		refused = failure(http.StatusUnauthorized, "unauthorized")
	case wantSession != (x != nil):
		refused = failure(http.StatusForbidden, "forbidden")
	case a.revoked:
		refused = failure(http.StatusUnauthorized, "agent_revoked")
	case a.restricted:
		refused = failure(http.StatusForbidden, "restricted")
	}
	return a, x, refused
}

func (s *Server) asAgent(r *http.Request) (*agent, *answer) {
	a, _, refused := s.access(r, false)
	return a, refused
}

// asSession also checks the id in the path, if the route has one.
func (s *Server) asSession(r *http.Request, id string) (*session, *answer) {
	_, x, refused := s.access(r, true)
	switch {
	case refused != nil:
		return nil, refused
	case x.endReason == "owner_stop":
		return nil, failure(http.StatusUnauthorized, "session_stopped")
	case x.endReason == "superseded":
		return nil, failure(http.StatusUnauthorized, "session_superseded")
	case !s.live(x):
		return nil, failure(http.StatusUnauthorized, "session_expired")
	case id != "" && id != x.id:
		return nil, failure(http.StatusForbidden, "forbidden")
	}
	return x, nil
}
