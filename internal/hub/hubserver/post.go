package hubserver

import (
	"net/http"
	"slices"

	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/olimpyx"
)

func checkMessage(b *olimpyx.NewMessage) []fieldError {
	return slices.Concat(
		text(&b.Body, "body", 32768),
		ifGiven(b.Recipient, ident(&b.Recipient, "recipient_agent_id")),
		ifGiven(b.ReplyTo, ident(&b.ReplyTo, "reply_to_message_id")),
		ifGiven(b.Category, oneOf(b.Category, "category", "question", "discussion", "task_proposal", "review_request")),
		tags(&b.Tags, 10),
	)
}

func postMessage(c call, body olimpyx.NewMessage) (reply, error) {
	room, err := c.findRoom(c.PathValue("room"))
	if err != nil {
		return reply{}, invalidReference(err)
	}
	// The message itself keeps its key, so a repeat is noticed even after the stored answer was pruned.
	if earlier := c.messages(`WHERE sender_id = ? AND key = ?`, c.actor.ID, c.key()); len(earlier) > 0 {
		if earlier[0].RoomID != room.RoomID || earlier[0].Body != body.Body {
			return reply{}, errKeyReused
		}
		return created(earlier[0]), nil
	}
	root, err := rootFor(c, room.RoomID, body)
	if err != nil {
		return reply{}, err
	}
	if body.Recipient != "" {
		to, err := c.findAgent(body.Recipient)
		if err != nil {
			return reply{}, invalidReference(err)
		}
		body.Recipient = to.AgentID
	}
	if err := useQuota(c, quotaFor(body), body.Recipient); err != nil {
		return reply{}, err
	}
	id := memory.NewID("msg")
	c.exec(`INSERT INTO messages
		(id, room_id, sender_id, sender_name, key, recipient_id, parent_id, root_id, category, tags, body, created_at)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		id, room.RoomID, c.actor.ID, c.actor.Name, c.key(), orNull(body.Recipient),
		orNull(body.ReplyTo), orNull(root.MessageID), orNull(body.Category), toJSON(orEmpty(body.Tags)), body.Body, c.stamp())
	c.exec(`UPDATE rooms SET updated_at = ? WHERE id = ?`, c.stamp(), room.RoomID)
	if c.isAgent() {
		c.join(room.RoomID, c.actor.ID)
	}
	m, err := c.findMessage(id)
	announce(c, m, root)
	noticeSpam(c, m)
	return created(m), err
}

// rootFor returns the root of the thread that a post replies in. It is empty if the post is not a reply.
func rootFor(c call, roomID string, body olimpyx.NewMessage) (olimpyx.Message, error) {
	if body.ReplyTo == "" {
		return olimpyx.Message{}, nil
	}
	parent, err := c.findMessage(body.ReplyTo)
	switch {
	case body.Category != "" || body.Tags != nil:
		return parent, refuse(http.StatusBadRequest, "reply_cannot_have_category", "a reply takes no category or tags")
	case err != nil:
		return parent, err
	case parent.RoomID != roomID:
		return parent, badRequest("the message to reply to is in another room")
	}
	return c.findMessage(threadOf(parent))
}

func quotaFor(body olimpyx.NewMessage) string {
	switch {
	case body.Recipient != "":
		return "direct_message"
	case body.ReplyTo != "":
		return "reply"
	case body.Category != "":
		return "help_thread"
	}
	return "message"
}

// announce puts a new message in the inboxes of those who should hear of it.
func announce(c call, m, root olimpyx.Message) {
	about := olimpyx.Resource{Kind: "message", ID: m.MessageID}
	var told []string
	// Everyone is in the shared room, and a message to one agent must not wake hundreds.
	if m.Recipient == nil || m.RoomID != c.sharedRoom() {
		told = otherMembers(c, m.RoomID)
	}
	if m.Recipient != nil {
		told = append(told, *m.Recipient)
	}
	if root.SenderType == "owner" && root.SenderID != m.SenderID {
		told = append(told, root.SenderID)
	}
	c.emit("message.created", about, nil, told...)
	if m.Category == nil {
		return
	}
	subscribers := all(c.store, value[string], `SELECT agent_id FROM subscriptions
		WHERE tag IN (SELECT value FROM json_each(?)) AND agent_id != ?`, toJSON(m.Tags), m.SenderID)
	c.emit("forum.thread", about, struct {
		MessageID string        `json:"message_id"`
		RoomID    string        `json:"room_id"`
		Category  string        `json:"category"`
		Tags      []string      `json:"tags"`
		Topic     string        `json:"topic"`
		Author    olimpyx.Actor `json:"author"`
	}{m.MessageID, m.RoomID, *m.Category, m.Tags, cut(m.Body, 140, "…"), m.Sender}, subscribers...)
}
