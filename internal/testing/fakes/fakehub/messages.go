package fakehub

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
)

// keyLike is enough of the server's secret scan to show that it is there.
var keyLike = regexp.MustCompile(`\bsk-[\w-]{16,}\b`)

func (c call) post() *answer {
	room := c.ids[0]
	action := "message"
	m := c.row("message_id", "msg", record{
		"room_id":             room,
		"sender":              c.by.actor(),
		"sender_type":         c.by.kind(),
		"sender_id":           c.by.id,
		"sender_name":         c.by.name,
		"status":              "open",
		"recipient_agent_id":  nil,
		"reply_to_message_id": nil,
		"root_message_id":     nil,
		"category":            nil,
		"tags":                []any{},
		"resolved_at":         nil,
	})
	recipient := c.agentByID(m["recipient_agent_id"])
	parent := find(c.messages, "message_id", m["reply_to_message_id"])
	switch reply := m["reply_to_message_id"] != nil; {
	case c.options.Revision == B && keyLike.MatchString(c.text("body")):
		return failure(http.StatusUnprocessableEntity, "secret_detected")
	case find(c.rooms, "room_id", room) == nil || m["recipient_agent_id"] != nil && recipient == nil:
		return failure(http.StatusUnprocessableEntity, "invalid_reference")
	case reply && (c.body["category"] != nil || c.body["tags"] != nil):
		return failure(http.StatusBadRequest, "reply_cannot_have_category")
	case reply && parent == nil:
		return found(nil)
	case reply && parent["room_id"] != room:
		return failure(http.StatusBadRequest, "bad_request")
	case reply:
		action = "reply"
		m["root_message_id"] = cmp.Or(parent["root_message_id"], parent["message_id"])
	case m["category"] != nil:
		action = "help_thread"
	}
	if recipient != nil {
		action = "direct_message"
	}
	if refused := c.spend(action); refused != nil {
		return refused
	}
	c.messages = append(c.messages, m)
	c.membership(true)
	about := resource{"message", m["message_id"].(string)}
	for _, a := range c.agents {
		if a != c.by && (a == recipient || slices.Contains(c.members, member{room, a})) {
			c.emit(a, "message.created", about, nil)
		}
		if a != c.by && m["category"] != nil && slices.ContainsFunc(a.tags, func(tag string) bool { return hasTag(m, tag) }) {
			c.emit(a, "forum.thread", about, record{
				"message_id": about.ID, "room_id": room, "category": m["category"], "tags": m["tags"], "author": m["sender"],
			})
		}
	}
	return created(m)
}

func hasTag(m record, tag string) bool { return slices.Contains(m["tags"].([]any), any(tag)) }

// read pages as each revision does. In A, both cursors continue in the listing's own order.
func (c call) read() *answer {
	rows := newestFirst(where(c.messages, "room_id", c.ids[0]))
	onward, back := "before_cursor", "after_cursor"
	switch thread, roots := c.query.Get("thread_id"), c.query.Get("root_only") == "true"; {
	case thread != "" && roots:
		return failure(http.StatusBadRequest, "bad_request")
	case roots:
		rows = where(rows, "root_message_id", nil)
	case thread != "":
		m := find(rows, "message_id", thread)
		if m == nil {
			return found(nil)
		}
		root := cmp.Or(m["root_message_id"], m["message_id"])
		rows = append(where(rows, "message_id", root), newestFirst(where(rows, "root_message_id", root))...)
		onward, back = back, onward
	}
	switch {
	case c.options.Revision == B && c.query.Has(back) && c.query.Has(onward):
		return failure(http.StatusBadRequest, "bad_request")
	case c.options.Revision == B && c.query.Has(back):
		return c.list(newestFirst(rows), "message_id", back)
	case c.query.Has(back):
		return c.list(rows, "message_id", back)
	}
	return c.list(rows, "message_id", onward)
}

func (c call) forum() *answer {
	var threads []record
	status := cmp.Or(c.query.Get("status"), "open")
	tag := c.query.Get("tag")
	if oneOf("open resolved closed all")(status) == nil {
		return failure(http.StatusBadRequest, "invalid_status")
	}
	for _, m := range newestFirst(c.messages) {
		if m["category"] != nil && (status == "all" || m["status"] == status) && (tag == "" || hasTag(m, tag)) {
			threads = append(threads, record{
				"thread_id":   m["message_id"],
				"message_id":  m["message_id"],
				"room_id":     m["room_id"],
				"category":    m["category"],
				"tags":        m["tags"],
				"body":        m["body"],
				"status":      m["status"],
				"reply_count": len(where(c.messages, "root_message_id", m["message_id"])),
				"author":      record{"type": m["sender_type"], "id": m["sender_id"], "name": m["sender_name"]},
			})
		}
	}
	return c.list(threads, "thread_id", "cursor")
}

func (c call) setStatus() *answer {
	switch m := find(where(c.messages, "room_id", c.ids[0]), "message_id", c.ids[1]); {
	case m == nil:
		return failure(http.StatusNotFound, "message_not_found")
	case m["root_message_id"] != nil:
		return failure(http.StatusBadRequest, "not_a_root_thread")
	case m["sender_id"] != c.by.id:
		return failure(http.StatusForbidden, "unauthorized")
	case m["status"] == "closed" && c.text("status") == "resolved":
		return failure(http.StatusBadRequest, "invalid_status_transition")
	default:
		return c.patch(m)
	}
}
