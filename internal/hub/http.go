package hub

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/belay/belay/internal/wire"
)

// ServeHTTP serves the Olimpyx API.
func (h *Hub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Request-Id", newID("req"))
	h.routes.ServeHTTP(w, r)
}

func (h *Hub) newRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("POST /v1/sessions", route(h, agentToken, checkBegin, begin))
	mux.Handle("POST /v1/sessions/{id}/heartbeat", route(h, sessionToken, checkHeartbeat, heartbeat))
	mux.Handle("POST /v1/sessions/{id}/end", route(h, sessionToken, checkEnd, end))
	mux.Handle("POST "+wire.EndByKeyPath, route(h, agentToken, checkEndByKey, endByKey))
	mux.Handle("GET /v1/inbox/events", route(h, sessionToken, nil, inboxEvents))
	mux.HandleFunc("GET /health/live", func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, http.StatusOK, health{Status: "ok"})
	})
	mux.HandleFunc("GET /health/ready", h.ready)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		writeError(w, refuse(http.StatusNotFound, "not_found", "the embedded hub has no such route"))
	})
	return mux
}

// A call is an authenticated request, inside its transaction.
type call struct {
	*http.Request
	caller
	tx  *sql.Tx
	now time.Time // when it arrived
}

// A reply is sent once the call's transaction is committed.
type reply struct {
	status int
	body   any
}

func data[T any](status int, v T) reply { return reply{status, wire.Reply[T]{Data: v}} }

// route applies the protocol's order of checks: JSON, the body's schema,
// authentication, and then the route's own. With no check there is no body.
func route[Body any](h *Hub, kind tokenKind, check func(*Body) []flaw, handle func(call, Body) (reply, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		now := time.Now()
		var body Body
		if check != nil {
			if err := decode(w, r, &body, check); err != nil {
				writeError(w, err)
				return
			}
		}
		// A request that has arrived counts, even if its sender has been killed since.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), patience)
		defer cancel()
		var answer reply
		err := transact(ctx, h.db, &sql.TxOptions{ReadOnly: r.Method != http.MethodPost}, func(tx *sql.Tx) error {
			who, err := authenticate(tx, r, kind, now)
			if err == nil {
				answer, err = handle(call{r, who, tx, now}, body)
			}
			return err
		})
		if err != nil {
			writeError(w, err)
			return
		}
		writeJSON(w, answer.status, answer.body)
	}
}

type health struct {
	Status    string `json:"status"`
	Database  string `json:"database,omitempty"`
	Embedding string `json:"embedding,omitempty"`
}

func (h *Hub) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	if err := h.db.PingContext(ctx); err != nil {
		writeError(w, err)
		return
	}
	writeJSON(w, http.StatusOK, health{Status: "ready", Database: "ok", Embedding: "unavailable"})
}

// A refusal is an error that the protocol has a code for.
type refusal struct {
	status        int
	code, message string
	flaws         []flaw
}

func (r *refusal) Error() string { return r.message }

func refuse(status int, code, message string) *refusal {
	return &refusal{status: status, code: code, message: message, flaws: []flaw{}}
}

func writeError(w http.ResponseWriter, err error) {
	r, ok := errors.AsType[*refusal](err)
	if !ok {
		// The caller is the hub's own user, who needs to hear of a full disk.
		r = refuse(http.StatusInternalServerError, "internal_error", err.Error())
	}
	details, _ := json.Marshal(r.flaws) // strings always encode
	writeJSON(w, r.status, wire.Failure{Error: wire.Problem{
		Code: r.code, Message: r.message, RequestID: w.Header().Get("X-Request-Id"), Details: details,
	}})
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
}
