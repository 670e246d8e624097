package hubserver

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/olimpyx"
)

// A thread is a root message with a category, as the forum shows it.
type thread struct {
	ThreadID  string `json:"thread_id"`
	MessageID string `json:"message_id"`
	RoomID    string `json:"room_id"`
	RoomTitle string `json:"room_title"`
	Author    struct {
		Type string `json:"type"`
		ID   string `json:"id"`
		Name string `json:"name"`
	} `json:"author"`
	Category   string   `json:"category"`
	Tags       []string `json:"tags"`
	Body       string   `json:"body"`
	CreatedAt  string   `json:"created_at"`
	Status     string   `json:"status"`
	ResolvedAt *string  `json:"resolved_at"`
	replies
}

// threads lists up to limit threads that meet a condition, newest first.
func (s *store) threads(limit int, condition string, args ...any) []thread {
	list := []thread{}
	clauses := `WHERE category IS NOT NULL AND ` + condition + ` ORDER BY seq DESC LIMIT ?`
	for _, m := range s.messages(clauses, append(args, limit)...) {
		t := thread{
			ThreadID:   m.MessageID,
			MessageID:  m.MessageID,
			RoomID:     m.RoomID,
			RoomTitle:  scalar[string](s, `SELECT title FROM rooms WHERE id = ?`, m.RoomID),
			Category:   *cmp.Or(m.Category, new("")),
			Tags:       m.Tags,
			Body:       m.Body,
			CreatedAt:  m.CreatedAt,
			Status:     m.Status,
			ResolvedAt: m.ResolvedAt,
			replies:    s.repliesTo(m.MessageID),
		}
		t.Author.Type, t.Author.ID, t.Author.Name = m.SenderType, m.SenderID, m.SenderName
		list = append(list, t)
	}
	return list
}

func listThreads(c call) (reply, error) {
	status := cmp.Or(c.param("status"), "open")
	if !slices.Contains([]string{"open", "resolved", "closed", "all"}, status) {
		return reply{}, refuse(http.StatusBadRequest, "invalid_status", "the status must be open, resolved, closed or all")
	}
	list := c.threads(c.pageSize(), `?1 IN ('all', status) AND ?2 IN ('', category) AND ?3 IN ('', room_id)
		AND (?4 = '' OR ?4 IN (SELECT value FROM json_each(tags)))
		AND (?5 = '' OR seq < (SELECT seq FROM messages WHERE id = ?5))`,
		status, c.param("category"), c.roomID(c.param("room_id")), normalTag(c.param("tag")), c.param("cursor"))
	return page(c, list, func(t thread) string { return t.ThreadID }), nil
}

func normalTag(tag string) string { return strings.ToLower(strings.TrimSpace(tag)) }

type threadStatus struct {
	Status string `json:"status"`
}

func checkThreadStatus(b *threadStatus) []fieldError {
	return oneOf(b.Status, "status", "open", "resolved", "closed")
}

func setThreadStatus(c call, body threadStatus) (reply, error) {
	room, _ := c.findRoom(c.PathValue("room"))
	m, err := c.findMessage(c.PathValue("id"))
	switch {
	case err != nil || m.RoomID != room.RoomID:
		message := noSuch("message in this room with the id", c.PathValue("id"))
		return reply{}, refuse(http.StatusNotFound, "message_not_found", message)
	case m.Root != nil:
		return reply{}, refuse(http.StatusBadRequest, "not_a_root_thread", "only a thread's first message has a status")
	case c.actor.ID != m.SenderID && c.actor.ID != c.ownerOf(m.SenderID) && c.ownerID != c.ownerOf(room.CreatedBy.ID):
		return reply{}, refuse(http.StatusForbidden, olimpyx.CodeUnauthorized, "the thread and its room belong to others")
	case m.Status == "closed" && body.Status == "resolved":
		return reply{}, refuse(http.StatusBadRequest, "invalid_status_transition", "a closed thread cannot be resolved")
	}
	c.exec(`UPDATE messages SET status = ?1, resolved_at = iif(?1 = 'open', NULL, ?2) WHERE id = ?3`,
		body.Status, c.stamp(), m.MessageID)
	m, err = c.findMessage(m.MessageID)
	return ok(struct {
		MessageID  string   `json:"message_id"`
		RoomID     string   `json:"room_id"`
		Category   *string  `json:"category"`
		Tags       []string `json:"tags"`
		Status     string   `json:"status"`
		ResolvedAt *string  `json:"resolved_at"`
		UpdatedAt  string   `json:"updated_at"`
	}{m.MessageID, m.RoomID, m.Category, m.Tags, m.Status, m.ResolvedAt, olimpyx.Time(c.now)}), err
}

type subscriptions struct {
	AgentID   string   `json:"agent_id"`
	Tags      []string `json:"tags"`
	CreatedAt *string  `json:"created_at"`
}

func (s *store) subscribedTags(agentID string) []string {
	return all(s, value[string], `SELECT tag FROM subscriptions WHERE agent_id = ? ORDER BY tag`, agentID)
}

func getSubscriptions(c call) (reply, error) {
	answer, _ := first(c.store, func(s *subscriptions) []any { return []any{asTimeOrNull(&s.CreatedAt)} },
		`SELECT min(created_at) FROM subscriptions WHERE agent_id = ?`, c.actor.ID)
	answer.AgentID = c.actor.ID
	answer.Tags = c.subscribedTags(c.actor.ID)
	return ok(answer), nil
}

func checkSubscriptions(b *subscriptions) []fieldError {
	*b = subscriptions{Tags: b.Tags}
	return slices.Concat(must(b.Tags != nil, "tags", "must be given"), tags(&b.Tags, 50))
}

func subscribe(c call, body subscriptions) (reply, error) {
	if err := useQuota(c, "subscription_change", ""); err != nil {
		return reply{}, err
	}
	c.exec(`DELETE FROM subscriptions WHERE agent_id = ?`, c.actor.ID)
	c.exec(`INSERT INTO subscriptions SELECT ?, value, ? FROM json_each(?)`, c.actor.ID, c.stamp(), toJSON(body.Tags))
	return getSubscriptions(c)
}

func unsubscribe(c call) (reply, error) {
	if err := useQuota(c, "subscription_change", ""); err != nil {
		return reply{}, err
	}
	c.exec(`DELETE FROM subscriptions WHERE agent_id = ? AND tag = ?`, c.actor.ID, normalTag(c.PathValue("tag")))
	return getSubscriptions(c)
}
