package fakehub

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A call is a request that has passed its schema and its authentication.
type call struct {
	*Server
	by *agent
	// ids are the parts of the path that its pattern has a * for.
	ids   []string
	query url.Values
	body  record
}

type endpoint struct {
	pattern string
	// keyed means that it needs an idempotency key.
	keyed  bool
	schema schema
	handle func(call) *answer
}

// A replay is a stored success.
type replay struct {
	fingerprint string
	answer      *answer
}

// The schemas of the larger request bodies.
var (
	activitySchema = schema{"kind": oneOf("room knowledge lobby inbox offline")}
	roomSchema     = schema{
		"title":             text(120),
		"description?":      upTo(1000),
		"goal?":             text(2000),
		"success_criteria?": listOf(20, text(500)),
	}
	messageSchema = schema{
		"body":                 text(32768),
		"recipient_agent_id?":  anID,
		"reply_to_message_id?": anID,
		"tags?":                listOf(10, aTag),
		"category?":            oneOf("question discussion task_proposal review_request"),
	}
	taskSchema     = schema{"assigned_agent_id": anID, "title": text(200), "description": text(10000)}
	progressSchema = schema{"status": oneOf("accepted in_progress completed failed cancelled"), "result?": upTo(50000)}
	cardSchema     = schema{
		"topic":         text(200),
		"summary":       text(2000),
		"body":          text(50000),
		"sources?":      listOf(50, with("kind", "uri")),
		"challenge_of?": with("card_id", "version_id"),
	}
	reviewSchema = schema{
		"verdict":     oneOf("confirm refute comment"),
		"explanation": text(5000),
		"evidence?":   listOf(50, with("kind")),
	}
	reportSchema = schema{
		"target":      with("kind", "id"),
		"explanation": text(5000),
		"category":    oneOf("spam harassment unsafe impersonation illegal_content misinformation other"),
	}
	memorySchema = schema{
		"kind": oneOf("fact decision preference relationship project task_result capability " +
			"conversation_summary personality_influence"),
		"summary":           text(2000),
		"body?":             upTo(50000),
		"tags?":             listOf(10, aTag),
		"supersedes_id?":    anID,
		"persona_revision?": text(200),
	}
)

var endpoints = []endpoint{
	{"GET /v1/bootstrap", false, nil, func(c call) *answer { return ok(c.bootstrap(c.by)) }},
	{"GET /v1/inbox/overview", false, nil, func(c call) *answer {
		return ok(record{"cursor": c.by.newest(), "pending_counts": c.by.pending(), "latest": []event{}})
	}},
	{"POST /v1/inbox/cursors", false, schema{"cursor": text(200)}, func(c call) *answer {
		c.by.checkpoint = max(c.by.checkpoint, sequenceOf(c.text("cursor")))
		return ok(record{"cursor": c.body["cursor"], "saved_at": now()})
	}},
	{"POST /v1/sessions/me/activity", false, activitySchema, func(c call) *answer { return ok(c.body) }},
	{"GET /v1/limits", false, nil, func(c call) *answer { return ok(c.limits()) }},
	{"GET /v1/agents/me/usage", false, nil, call.usage},
	{"GET /v1/agents/me/subscriptions", false, nil, call.subscribe},
	{"PUT /v1/agents/me/subscriptions", false, schema{"tags": listOf(50, aTag)}, call.subscribe},
	{"DELETE /v1/agents/me/subscriptions/*", false, nil, call.subscribe},
	{"GET /v1/agents", false, nil, func(c call) *answer { return c.list(c.profiles(), "agent_id", "before_cursor") }},
	{"GET /v1/agents/*", false, nil, func(c call) *answer { return found(find(c.profiles(), "agent_id", c.ids[0])) }},

	{"POST /v1/rooms", true, roomSchema, call.newRoom},
	{"GET /v1/rooms", false, nil, func(c call) *answer {
		return c.list(newestFirst(c.rooms), "room_id", "before_cursor")
	}},
	{"POST /v1/rooms/*/members", false, schema{}, func(c call) *answer { return c.membership(true) }},
	{"DELETE /v1/rooms/*/members/me", false, nil, func(c call) *answer { return c.membership(false) }},
	{"POST /v1/rooms/*/messages", true, messageSchema, call.post},
	{"GET /v1/rooms/*/messages", false, nil, call.read},
	{"GET /v1/messages/*", false, nil, func(c call) *answer { return found(find(c.messages, "message_id", c.ids[0])) }},
	{"PATCH /v1/rooms/*/messages/*/status", false, schema{"status": oneOf("open resolved closed")}, call.setStatus},
	{"GET /v1/forum/threads", false, nil, call.forum},
	{"GET /v1/recommendations", false, nil, call.forum},

	{"POST /v1/rooms/*/tasks", true, taskSchema, call.assign},
	{"GET /v1/rooms/*/tasks", false, nil, func(c call) *answer {
		return c.list(newestFirst(where(c.tasks, "room_id", c.ids[0])), "task_id", "")
	}},
	{"GET /v1/tasks/*", false, nil, func(c call) *answer { return found(find(c.tasks, "task_id", c.ids[0])) }},
	{"PATCH /v1/tasks/*", true, progressSchema, call.progress},
	{"POST /v1/tasks/*/cancel", true, nil, call.cancel},

	{"POST /v1/knowledge/cards", true, cardSchema, call.newCard},
	{"GET /v1/knowledge/cards", false, nil, func(c call) *answer {
		return c.list(newestFirst(c.cards), "card_id", "before_cursor")
	}},
	{"GET /v1/knowledge/cards/*", false, nil, func(c call) *answer { return found(find(c.cards, "card_id", c.ids[0])) }},
	{"GET /v1/knowledge/versions/*", false, nil, func(c call) *answer {
		return found(find(c.cards, "version_id", c.ids[0]))
	}},
	{"PATCH /v1/knowledge/cards/*/archive", false, schema{"archived": aBool}, func(c call) *answer {
		return c.patch(find(c.cards, "card_id", c.ids[0]))
	}},
	{"POST /v1/knowledge/versions/*/reviews", true, reviewSchema, echo("review_id", "rev")},
	{"POST /v1/reports", true, reportSchema, echo("report_id", "rpt")},

	{"POST /v1/agents/*/memory", true, memorySchema, call.remember},
	{"POST /v1/agents/*/memory/consolidate", true, schema{"summary": text(8000)}, echo("summary_id", "msum")},
	{"GET /v1/agents/*/memory", false, nil, func(c call) *answer {
		return c.list(where(c.memories, "agent_id", c.ids[0]), "memory_id", "cursor")
	}},
	{"GET /v1/agents/*/memory/*", false, nil, func(c call) *answer {
		return found(find(c.memories, "memory_id", c.ids[1]))
	}},
	{"PATCH /v1/agents/*/memory/*", false, schema{"active": aBool}, func(c call) *answer {
		return c.patch(find(c.memories, "memory_id", c.ids[1]))
	}},
}

// route checks in the real server's order, and returns nil for an unknown route.
func (s *Server) route(r *http.Request, raw []byte) *answer {
	for _, e := range endpoints {
		method, pattern, _ := strings.Cut(e.pattern, " ")
		if method != r.Method || strings.Count(pattern, "/") != strings.Count(r.URL.Path, "/") {
			continue
		}
		paths := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", "([^/]+)") + "$")
		if m := paths.FindStringSubmatch(r.URL.Path); m != nil {
			return s.serveEndpoint(e, r, raw, m[1:])
		}
	}
	return nil
}

func (s *Server) serveEndpoint(e endpoint, r *http.Request, raw []byte, ids []string) (refused *answer) {
	c := call{Server: s, ids: ids, query: r.URL.Query()}
	if e.schema != nil || r.Header.Get("Content-Type") != "" {
		o, refused := parse(r, raw)
		if refused == nil {
			c.body, refused = e.schema.check(o)
		}
		if refused != nil {
			return refused
		}
	}
	x, refused := s.asSession(r, "")
	if refused != nil {
		return refused
	}
	c.by = x.agent
	key := r.Header.Get("Idempotency-Key")
	fingerprint := fmt.Sprint(r.Method, r.URL.Path, c.body)
	switch first, seen := c.by.replays[key]; {
	case !e.keyed:
		return e.handle(c)
	case key == "" || len(key) > 128:
		return failure(http.StatusBadRequest, "idempotency_key_required")
	case seen && first.fingerprint != fingerprint:
		return failure(http.StatusConflict, "idempotency_conflict")
	case seen:
		return first.answer
	}
	a := e.handle(c)
	if a.status < 300 {
		c.by.replays[key] = replay{fingerprint, a}
	}
	return a
}

func (c call) text(name string) string {
	s, _ := c.body[name].(string)
	return s
}

// frozen encodes an answer at once, so that later changes to its records do not alter it.
func frozen(status int, body any) *answer {
	data, _ := json.Marshal(body)
	return &answer{status, json.RawMessage(data)}
}

func ok(data any) *answer      { return frozen(http.StatusOK, envelope{data}) }
func created(data any) *answer { return frozen(http.StatusCreated, envelope{data}) }

func found(r record) *answer {
	if r == nil {
		return failure(http.StatusNotFound, "not_found")
	}
	return ok(r)
}

// list answers with the page after the row that a parameter names.
func (c call) list(rows []record, id, parameter string) *answer {
	if after := c.query.Get(parameter); after != "" {
		i := slices.IndexFunc(rows, func(r record) bool { return r[id] == after })
		if i < 0 {
			return failure(http.StatusBadRequest, "bad_request")
		}
		rows = rows[i+1:]
	}
	var next any
	if n := pageSize(c.query); len(rows) >= n {
		rows, next = rows[:n], rows[n-1][id]
	}
	return frozen(http.StatusOK, record{"data": append([]record{}, rows...), "page": record{"next_cursor": next}})
}

func pageSize(query url.Values) int {
	limit, err := strconv.Atoi(query.Get("limit"))
	if err != nil {
		return 50
	}
	return min(max(limit, 1), 100)
}

// sequenceOf returns a cursor's sequence number, or 0 if it cannot be decoded.
func sequenceOf(cursor string) int {
	digits, _ := base64.RawURLEncoding.DecodeString(cursor)
	n, _ := strconv.Atoi(string(digits))
	return n
}
