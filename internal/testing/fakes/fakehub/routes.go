package fakehub

import (
	"bytes"
	"encoding/json"
	"io"
	"math"
	"net/http"
	"regexp"
	"strconv"
	"time"
)

// An answer is a status and the JSON that goes with it.
type answer struct {
	status int
	body   any
}

type envelope struct {
	Data any `json:"data"`
}

var sessionRoute = regexp.MustCompile(`^POST /v1/sessions/([^/]+)/(heartbeat|end)$`)

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	s.mu.Lock()
	s.paths = append(s.paths, r.URL.Path)
	s.mu.Unlock()

	s.callHook(r, body, false)
	a := s.dispatch(r, body)
	s.callHook(r, body, true)

	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.Header().Set("X-Request-Id", "req-1")
	if q, ok := a.body.(overQuota); ok {
		w.Header().Set("Retry-After", strconv.Itoa(q.Error.Details.RetryAfter))
	}
	w.WriteHeader(a.status)
	_ = json.NewEncoder(w).Encode(a.body) // the sender may have been killed
}

func (s *Server) callHook(r *http.Request, body []byte, after bool) {
	s.mu.Lock()
	hook := s.hook
	s.mu.Unlock()
	if hook != nil {
		r.Body = io.NopCloser(bytes.NewReader(body))
		hook(r, after)
	}
}

func (s *Server) dispatch(r *http.Request, body []byte) *answer {
	s.mu.Lock()
	defer s.mu.Unlock()
	route := r.Method + " " + r.URL.Path
	switch m := sessionRoute.FindStringSubmatch(route); {
	case route == "GET /health/live":
		return &answer{http.StatusOK, json.RawMessage(`{"status":"ok"}`)}
	case route == "POST /v1/sessions":
		return s.begin(r, body)
	case m != nil && m[2] == "heartbeat":
		return s.heartbeat(r, body, m[1])
	case m != nil:
		return s.end(r, body, m[1])
	case route == "GET /v1/inbox/events":
		return s.events(r)
	case route == "GET /v1/limits":
		// It takes either kind of token.
		_, refused := s.asAgent(r)
		if refused == nil {
			return ok(s.limits())
		}
		if _, session, _ := s.access(r, true); session == nil {
			return refused
		}
	}
	if a := s.route(r, body); a != nil {
		return a
	}
	// The real server's web framework gives this answer, in which error is a string.
	const notFound = `{"message":"Route not found","error":"Not Found","statusCode":404}`
	return &answer{http.StatusNotFound, json.RawMessage(notFound)}
}

type begun struct {
	ID          string  `json:"session_id"`
	Token       *string `json:"session_token"`
	TokenStatus string  `json:"session_token_status,omitempty"`
	ExpiresAt   string  `json:"expires_at"`
	Heartbeat   int     `json:"heartbeat_interval_seconds"`
	Presence    float64 `json:"presence_timeout_seconds"`
	InboxCursor string  `json:"inbox_cursor"`
	Bootstrap   record  `json:"bootstrap"`
}

func (s *Server) begin(r *http.Request, raw []byte) *answer {
	body, refused := parseBegin(r, raw)
	if refused != nil {
		return refused
	}
	a, refused := s.asAgent(r)
	if refused != nil {
		return refused
	}
	key := r.Header.Get("Idempotency-Key")
	if key == "" || len(key) > 128 {
		return failure(http.StatusBadRequest, "idempotency_key_required")
	}
	var live []*session
	for _, x := range s.sessions {
		if x.agent == a && x.key == key && s.options.Revision == B {
			return s.replay(x, body)
		}
		if x.agent == a && s.live(x) {
			live = append(live, x)
		}
	}
	now := time.Now()
	for _, x := range live[:max(len(live)-2, 0)] {
		x.ended, x.endReason = now, "superseded"
	}
	x := &session{id: newID("ses"), token: newToken(), agent: a, key: key, begun: body, created: now, lastBeat: now}
	s.sessions = append(s.sessions, x)
	return created(s.describe(x))
}

func (s *Server) replay(x *session, body beginBody) *answer {
	if x.begun != body {
		return failure(http.StatusConflict, "idempotency_conflict")
	}
	b := s.describe(x)
	b.Token, b.TokenStatus = nil, "already_issued"
	return ok(b)
}

func (s *Server) describe(x *session) begun {
	return begun{
		ID:          x.id,
		Token:       &x.token,
		ExpiresAt:   stamp(x.created.Add(24 * time.Hour)),
		InboxCursor: x.agent.newest(),
		Bootstrap:   s.bootstrap(x.agent),
		Heartbeat:   s.options.HeartbeatSeconds,
		Presence:    math.Ceil(s.options.PresenceTimeout.Seconds()),
	}
}

func (s *Server) heartbeat(r *http.Request, raw []byte, id string) *answer {
	if refused := parseHeartbeat(r, raw); refused != nil {
		return refused
	}
	x, refused := s.asSession(r, id)
	if refused != nil {
		return refused
	}
	x.lastBeat = time.Now()
	x.heartbeats++
	return &answer{http.StatusOK, envelope{struct {
		ID   string `json:"session_id"`
		Now  string `json:"server_time"`
		Next string `json:"next_heartbeat_at"`
	}{x.id, stamp(x.lastBeat), stamp(x.lastBeat.Add(time.Duration(s.options.HeartbeatSeconds) * time.Second))}}}
}

func (s *Server) end(r *http.Request, raw []byte, id string) *answer {
	reason, refused := parseEnd(r, raw)
	if refused != nil {
		return refused
	}
	x, refused := s.asSession(r, id)
	if refused != nil {
		return refused
	}
	x.ended, x.endReason = time.Now(), reason
	return &answer{http.StatusOK, envelope{struct {
		ID string `json:"session_id"`
		At string `json:"ended_at"`
	}{x.id, stamp(x.ended)}}}
}

func (s *Server) events(r *http.Request) *answer {
	x, refused := s.asSession(r, "")
	if refused != nil {
		return refused
	}
	after := sequenceOf(r.URL.Query().Get("after_cursor"))
	limit := pageSize(r.URL.Query())
	var list struct {
		Data []event `json:"data"`
		Page struct {
			Next *string `json:"next_cursor"`
		} `json:"page"`
	}
	list.Data = []event{}
	for _, e := range x.agent.inbox {
		if e.seq > after && len(list.Data) < limit {
			list.Data = append(list.Data, e)
			list.Page.Next = &e.Cursor
		}
	}
	return &answer{http.StatusOK, list}
}
