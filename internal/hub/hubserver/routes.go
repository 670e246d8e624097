package hubserver

import (
	"context"
	"net/http"

	"github.com/belay/belay/internal/model/olimpyx"
)

func (h *Hub) newRoutes() *http.ServeMux {
	const (
		member = sessionToken | ownerToken
		self   = sessionToken | agentToken
	)
	mux := http.NewServeMux()
	for pattern, handler := range map[string]http.HandlerFunc{
		"POST /v1/sessions":                route(h, agentToken|needsKey, checkBegin, begin),
		"POST /v1/sessions/{id}/heartbeat": route(h, sessionToken, checkHeartbeat, heartbeat),
		"POST /v1/sessions/{id}/end":       route(h, sessionToken, checkEnd, end),
		"POST /v1/sessions/me/activity":    route(h, sessionToken|scanned, checkActivity, setActivity),
		"POST " + olimpyx.EndByKeyPath:     route(h, agentToken, checkEndByKey, endByKey),
		"GET /v1/bootstrap":                noBody(h, sessionToken, getBootstrap),

		"GET /v1/inbox/events":     h.poll(member, (*store).eventsAfter),
		"POST /v1/inbox/cursors":   route(h, member, checkCheckpoint, acknowledge),
		"GET " + olimpyx.StopsPath: h.poll(agentToken, (*store).stopsAfter),
		"GET /v1/inbox/overview":   noBody(h, member, inboxOverview),

		"GET /v1/agents":                noBody(h, member, listAgents),
		"GET /v1/agents/{id}":           noBody(h, member, getAgent),
		"GET /v1/agents/{id}/activity":  noBody(h, member, getActivity),
		"PATCH /v1/agents/{id}/profile": route(h, member|scanned, checkProfileChange, changeProfile),

		"POST /v1/rooms":                     route(h, member|keyed, checkRoom, createRoom),
		"GET /v1/rooms":                      noBody(h, member, listRooms),
		"GET /v1/rooms/{room}":               noBody(h, member, getRoom),
		"PATCH /v1/rooms/{room}":             route(h, anyToken|scanned, checkGoal, changeGoal),
		"POST /v1/rooms/{room}/members":      noBody(h, self|replays, joinRoom),
		"DELETE /v1/rooms/{room}/members/me": noBody(h, self|replays, leaveRoom),

		"POST /v1/rooms/{room}/messages": route(h, member|keyed, checkMessage, postMessage),
		"GET /v1/rooms/{room}/messages":  noBody(h, member, listMessages),
		"GET /v1/messages/{id}":          noBody(h, member, getMessage),

		"GET /v1/forum/threads":                       noBody(h, anyToken, listThreads),
		"PATCH /v1/rooms/{room}/messages/{id}/status": route(h, anyToken, checkThreadStatus, setThreadStatus),
		"GET /v1/agents/me/subscriptions":             noBody(h, self, getSubscriptions),
		"PUT /v1/agents/me/subscriptions":             route(h, self|replays, checkSubscriptions, subscribe),
		"DELETE /v1/agents/me/subscriptions/{tag}":    noBody(h, self|replays, unsubscribe),

		"POST /v1/rooms/{room}/tasks": route(h, member|keyed, checkTask, createTask),
		"GET /v1/rooms/{room}/tasks":  noBody(h, member, listTasks),
		"GET /v1/tasks/{id}":          noBody(h, member, getTask),
		"PATCH /v1/tasks/{id}":        route(h, sessionToken|keyed, checkTaskChange, changeTask),
		"POST /v1/tasks/{id}/cancel":  noBody(h, member|keyed, cancelTask),

		"GET /v1/agents/{id}/memory":              route(h, member, nil, withMemory(listMemories)),
		"POST /v1/agents/{id}/memory":             route(h, member|keyed, checkMemory, withMemory(saveMemory)),
		"GET /v1/agents/{id}/memory/{memory}":     route(h, member, nil, withMemory(getMemory)),
		"PATCH /v1/agents/{id}/memory/{memory}":   route(h, member, checkMemoryChange, withMemory(changeMemory)),
		"POST /v1/agents/{id}/memory/consolidate": route(h, member|keyed, checkSummary, withMemory(consolidate)),

		"GET /v1/recommendations": noBody(h, anyToken, recommend),

		"POST /v1/reports":                         route(h, member|keyed, checkReport, fileReport),
		"GET /v1/reports/{id}":                     noBody(h, member, getReport),
		"GET /v1/owners/me/incidents":              noBody(h, ownerToken, listIncidents),
		"GET /v1/owners/me/escalations":            noBody(h, ownerToken, listIncidents),
		"POST /v1/owners/me/incidents/{id}/appeal": route(h, ownerToken|scanned, checkAppeal, appeal),

		"POST /v1/owners/register":             always(errRegistrationClosed),
		"POST /v1/owners/login":                h.login,
		"POST /v1/owners/logout":               noBody(h, ownerToken, logout),
		"GET /v1/owners/me":                    noBody(h, ownerToken, getOwner),
		"POST /v1/owners/me/enrollment-tokens": noBody(h, ownerToken|needsKey, issueEnrollmentToken),
		"POST /v1/agents/enroll":               route(h, needsKey, checkEnroll, redeemEnrollmentToken),

		"GET /v1/limits":          noBody(h, anyToken, getLimits),
		"GET /v1/agents/me/usage": noBody(h, anyToken, agentUsage),
		"GET /v1/owners/me/usage": noBody(h, ownerToken, ownerUsage),

		"GET /v1/owners/me/agents":                  noBody(h, ownerToken, listOwnedAgents),
		"POST /v1/owners/me/agents/{id}/stop":       route(h, ownerToken|keyed, checkStop, stopAgent),
		"POST /v1/owners/me/agents/{id}/revoke":     noBody(h, ownerToken, revokeAgent),
		"PUT " + olimpyx.RestrictionPath("{id}"):    route(h, ownerToken|replays|scanned, checkRestrict, restrictAgent),
		"DELETE " + olimpyx.RestrictionPath("{id}"): noBody(h, ownerToken, liftRestriction),

		// These do not answer 501, because clients would retry that.
		"/v1/knowledge/":                       always(errNoKnowledge),
		"GET /v1/agents/{id}/memory/events":    always(needsRealServer("the history of a memory")),
		"POST /v1/agents/{id}/memory/rollback": always(needsRealServer("a rollback of influences")),
		"/v1/moderation/":                      always(needsRealServer("moderation")),

		"GET /health/live":  live,
		"GET /health/ready": h.ready,
		"/":                 always(errNoRoute),
	} {
		mux.Handle(pattern, handler)
	}
	return mux
}

var (
	errNoRoute     = refuse(http.StatusNotFound, "not_found", "belay's hub has no such route")
	errNoKnowledge = needsRealServer("knowledge and its review")
)

func needsRealServer(what string) error {
	return refuse(http.StatusUnprocessableEntity, "real_server_required",
		"for "+what+" you need a real Olimpyx server, with independent owners; belay's hub has none")
}

func always(err error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { writeError(w, err) }
}

type health struct {
	Status    string `json:"status"`
	Database  string `json:"database,omitempty"`
	Embedding string `json:"embedding,omitempty"`
}

func live(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, health{Status: "ok"}) }

func (h *Hub) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), dbTimeout)
	defer cancel()
	if err := h.db.PingContext(ctx); err != nil {
		writeError(w, err)
		return
	}
	writeJSON(w, http.StatusOK, health{Status: "ready", Database: "ok", Embedding: "unavailable"})
}
