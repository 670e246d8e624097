package hubserver

import (
	"cmp"
	"math"

	"github.com/belay/belay/internal/model/olimpyx"
)

func messageColumns(m *olimpyx.Message) []any {
	return []any{&m.MessageID, &m.RoomID, asActor(&m.Sender), &m.Sender.Name, &m.Recipient, &m.ReplyTo, &m.Root,
		&m.Category, asJSON(&m.Tags), &m.Status, asTimeOrNull(&m.ResolvedAt), &m.Body, asTime(&m.CreatedAt)}
}

func (s *store) messages(clauses string, args ...any) []olimpyx.Message {
	list := all(s, messageColumns, `SELECT id, room_id, sender_id, sender_name, recipient_id, parent_id, root_id,
		category, tags, status, resolved_at, body, created_at FROM messages `+clauses, args...)
	for i, m := range list {
		list[i].SenderType, list[i].SenderID, list[i].SenderName = m.Sender.Type, m.Sender.ID, m.Sender.Name
	}
	return list
}

func (s *store) findMessage(id string) (olimpyx.Message, error) {
	if found := s.messages(`WHERE id = ?`, id); len(found) > 0 {
		return found[0], nil
	}
	return olimpyx.Message{}, notFound("message", id)
}

// threadOf returns the id of the root of a message's thread.
func threadOf(m olimpyx.Message) string { return *cmp.Or(m.Root, &m.MessageID) }

func getMessage(c call) (reply, error) {
	m, err := c.findMessage(c.PathValue("id"))
	return ok(m), err
}

// replies sums up the replies to a root.
type replies struct {
	Count int     `json:"reply_count"`
	Last  *string `json:"last_reply_at"`
}

func (s *store) repliesTo(rootID string) replies {
	r, _ := first(s, func(r *replies) []any { return []any{&r.Count, asTimeOrNull(&r.Last)} },
		`SELECT count(*), max(created_at) FROM messages WHERE root_id = ?`, rootID)
	return r
}

// listMessages pages as the later revision of the real server does. A room is listed newest
// first and a thread oldest first. With a cursor, the list starts there and moves away from it.
func listMessages(c call) (reply, error) {
	thread := c.param("thread_id")
	rootsOnly := c.param("root_only") == "true"
	before := cmp.Or(c.param("before_cursor"), c.param("before"))
	after := cmp.Or(c.param("after_cursor"), c.param("after"))
	scope, key := `room_id = ?1`, c.roomID(c.PathValue("room"))
	switch {
	case before != "" && after != "":
		return reply{}, badRequest("give before_cursor or after_cursor, not both")
	case thread != "" && rootsOnly:
		return reply{}, badRequest("give root_only or thread_id, not both")
	case thread != "":
		m, err := c.findMessage(thread)
		if err != nil || m.RoomID != key {
			return reply{}, notFound("thread in this room with the id", thread)
		}
		scope, key = `(id = ?1 OR root_id = ?1)`, threadOf(m)
	}
	from, direction := int64(math.MaxInt64), ` AND seq < ?2 ORDER BY seq DESC`
	if after != "" || thread != "" && before == "" {
		from, direction = 0, ` AND seq > ?2 ORDER BY seq`
	}
	if cursor := before + after; cursor != "" {
		from = scalar[int64](c.store, `SELECT seq FROM messages WHERE id = ?2 AND `+scope, key, cursor)
		if from == 0 {
			return reply{}, badRequest("the cursor is not a message of this list")
		}
	}
	if rootsOnly {
		scope += ` AND root_id IS NULL`
	}
	list := c.messages(`WHERE `+scope+direction+` LIMIT ?3`, key, from, c.pageSize())
	if !rootsOnly {
		return page(c, list, func(m olimpyx.Message) string { return m.MessageID }), nil
	}
	type root struct {
		olimpyx.Message
		replies
	}
	roots := make([]root, len(list))
	for i, m := range list {
		roots[i] = root{m, c.repliesTo(m.MessageID)}
	}
	return page(c, roots, func(r root) string { return r.MessageID }), nil
}
