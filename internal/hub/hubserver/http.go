package hubserver

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/policies"
)

// ServeHTTP serves the Olimpyx API.
func (h *Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Request-Id", memory.NewID("req"))
	h.routes.ServeHTTP(w, r)
}

// A call is an authenticated request, inside its transaction.
type call struct {
	*http.Request
	*store
	caller
}

func (c call) key() string              { return c.Header.Get("Idempotency-Key") }
func (c call) param(name string) string { return c.URL.Query().Get(name) }

// pageSize is the request's limit, clamped.
func (c call) pageSize() int {
	n, err := strconv.Atoi(c.param("limit"))
	if err != nil {
		return 50
	}
	return min(max(n, 1), 100)
}

// A reply is sent once the call's transaction is committed.
type reply struct {
	status int
	body   any
}

func ok[T any](v T) reply      { return reply{http.StatusOK, olimpyx.Reply[T]{Data: v}} }
func created[T any](v T) reply { return reply{http.StatusCreated, olimpyx.Reply[T]{Data: v}} }

// onePage replies with a list that has no next page.
func onePage[T any](list []T) reply {
	return reply{http.StatusOK, olimpyx.Reply[[]T]{Data: list, Page: &olimpyx.Page{}}}
}

// page replies with a list. If the list fills a page, the id of its last row is the cursor for the next.
func page[T any](c call, list []T, id func(T) string) reply {
	if len(list) < c.pageSize() {
		return onePage(list)
	}
	next := &olimpyx.Page{NextCursor: new(id(list[len(list)-1]))}
	return reply{http.StatusOK, olimpyx.Reply[[]T]{Data: list, Page: next}}
}

// route wraps a handler in the protocol's checks, in this order: JSON syntax, the body's
// schema, authentication, and idempotency. The handler's own checks come last.
func route[Body any](
	h *Hub, a access, check func(*Body) []fieldError, handle func(call, Body) (reply, error),
) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body Body
		if check != nil {
			if err := decode(w, r, &body, check); err != nil {
				writeError(w, err)
				return
			}
		}
		var secret string
		if a&scanned != 0 {
			secret = policies.SecretInJSON([]byte(toJSON(body)))
		}
		answer, err := h.answer(r, a, func(c call) (reply, error) {
			valid := isKey(c.key())
			switch {
			case !valid && a&needsKey != 0:
				const message = "send an Idempotency-Key of 1 to 128 characters"
				return reply{}, refuse(http.StatusBadRequest, "idempotency_key_required", message)
			case secret != "":
				r := refuse(http.StatusUnprocessableEntity, "secret_detected", "the text seems to hold a secret: "+secret)
				return reply{}, r.with(map[string]string{"kind": secret})
			case valid && a&replays != 0:
				return replayable(c, body, handle)
			}
			return handle(c, body)
		})
		writeReply(w, answer, err)
	}
}

// noBody is a route that reads no body.
func noBody(h *Hub, a access, handle func(call) (reply, error)) http.HandlerFunc {
	return route(h, a, nil, func(c call, _ struct{}) (reply, error) { return handle(c) })
}

// answer authenticates and handles a request in one transaction.
func (h *Hub) answer(r *http.Request, a access, handle func(call) (reply, error)) (answer reply, err error) {
	do := func(s *store) (err error) {
		c := call{Request: r, store: s}
		if a&anyToken != 0 {
			c.caller, err = s.authenticate(r, a)
			if err != nil {
				return err
			}
		}
		answer, err = handle(c)
		return err
	}
	for {
		err = h.transact(r.Context(), r.Method == http.MethodGet, do)
		retry := endsSession(r) && freedSpace(h.dir, err)
		if !retry {
			return answer, err
		}
	}
}

var errKeyReused = refuse(http.StatusConflict, "idempotency_conflict", "the key was used for another request")

// replayable stores a request's answer in the same transaction as its effect, and returns that
// answer again for the same key. Do not use it for answers that hold a token.
func replayable[Body any](c call, body Body, handle func(call, Body) (reply, error)) (reply, error) {
	type replay struct {
		fingerprint, body []byte
		status            int
	}
	fingerprint := hash(toJSON([]any{c.Method, c.URL.Path, body}))
	earlier, found := first(c.store, func(r *replay) []any { return []any{&r.fingerprint, &r.status, &r.body} },
		`SELECT fingerprint, status, body FROM replays WHERE actor_id = ? AND key = ?`, c.actor.ID, c.key())
	if found && !bytes.Equal(earlier.fingerprint, fingerprint) {
		return reply{}, errKeyReused
	}
	if found {
		return reply{earlier.status, json.RawMessage(earlier.body)}, nil
	}
	answer, err := handle(c, body)
	if err == nil {
		c.exec(`INSERT INTO replays VALUES (?, ?, ?, ?, ?, ?)`,
			c.actor.ID, c.key(), fingerprint, answer.status, toJSON(answer.body), c.stamp())
	}
	return answer, err
}

// A refusal is an error that the protocol has a code for.
type refusal struct {
	status        int
	code, message string
	details       any
	retryAfter    int // in seconds
}

func (r *refusal) Error() string { return r.message }

func (r *refusal) with(details any) *refusal {
	r.details = details
	return r
}

func refuse(status int, code, message string) *refusal {
	return &refusal{status: status, code: code, message: message, details: []fieldError{}}
}

func forbidden(why string) error  { return refuse(http.StatusForbidden, olimpyx.CodeForbidden, why) }
func badRequest(why string) error { return refuse(http.StatusBadRequest, "bad_request", why) }

func noSuch(kind, id string) string { return fmt.Sprintf("there is no %s %.160q", kind, id) }

func notFound(kind, id string) error {
	return refuse(http.StatusNotFound, "not_found", noSuch(kind, id))
}

// invalidReference is the refusal for a write that refers to something that does not exist.
func invalidReference(cause error) error {
	return refuse(http.StatusUnprocessableEntity, "invalid_reference", cause.Error())
}

func writeReply(w http.ResponseWriter, answer reply, err error) {
	if err != nil {
		writeError(w, err)
		return
	}
	writeJSON(w, answer.status, answer.body)
}

func writeError(w http.ResponseWriter, err error) {
	r, ok := errors.AsType[*refusal](err)
	if !ok {
		// The cause is not hidden: the hub serves one team, which needs to know of a full disk.
		r = refuse(http.StatusInternalServerError, "internal_error", err.Error())
	}
	if r.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(r.retryAfter))
	}
	writeJSON(w, r.status, olimpyx.Failure{Error: olimpyx.Problem{
		Code:      r.code,
		Message:   r.message,
		RequestID: w.Header().Get("X-Request-Id"),
		Details:   json.RawMessage(toJSON(r.details)),
	}})
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // this fails only if the caller has gone
}
