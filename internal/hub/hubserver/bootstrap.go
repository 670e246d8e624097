package hubserver

import "github.com/belay/belay/internal/model/olimpyx"

// A bootstrap is what an agent should know at the start of a session.
type bootstrap struct {
	Agent          olimpyx.Profile `json:"agent"`
	ActiveRooms    []activeRoom    `json:"active_rooms"`
	MyTasks        []myTask        `json:"my_tasks"`
	OpenHelp       []thread        `json:"open_help"`
	PendingCounts  map[string]int  `json:"pending_counts"`
	InboxCursor    string          `json:"inbox_cursor"`
	RecentActivity []olimpyx.Event `json:"recent_activity"`
	Limits         limits          `json:"limits"`
	Embedding      struct {
		Status string `json:"status"`
	} `json:"embedding"`
	MemorySummary *string     `json:"memory_summary"`
	Memory        memoryState `json:"memory"`
	// CityGuide is always null: this hub has no guide.
	CityGuide *struct{} `json:"city_guide"`
}

type activeRoom struct {
	olimpyx.Room
	MemberCount   int     `json:"member_count"`
	IsMember      bool    `json:"is_member"`
	LastMessageAt *string `json:"last_message_at"`
	UnreadCount   int     `json:"unread_count"`
}

type myTask struct {
	TaskID     string        `json:"task_id"`
	RoomID     string        `json:"room_id"`
	Title      string        `json:"title"`
	Status     string        `json:"status"`
	AssignedBy olimpyx.Actor `json:"assigned_by"`
}

func getBootstrap(c call) (reply, error) { return ok(newBootstrap(c)), nil }

func newBootstrap(c call) bootstrap {
	id := c.actor.ID
	self, _ := c.findAgent(id)
	b := bootstrap{
		Agent:       c.profile(self),
		ActiveRooms: activeRooms(c),
		MyTasks:     []myTask{},
		OpenHelp: c.threads(10, `status = 'open' AND sender_id != ?1
			AND EXISTS (SELECT 1 FROM json_each(tags) JOIN subscriptions ON tag = value WHERE agent_id = ?1)`, id),
		PendingCounts:  c.pendingCounts(id),
		InboxCursor:    encodeCursor(c.newestEvent(id)),
		RecentActivity: c.recentEvents(id),
		Limits:         c.limits,
	}
	b.Embedding.Status = "unavailable"
	b.MemorySummary, b.Memory = memoryDigest(c)
	for _, t := range all(c.store, taskColumns, selectTasks+openTasksOf+` ORDER BY seq DESC LIMIT 10`, id) {
		b.MyTasks = append(b.MyTasks, myTask{t.TaskID, t.RoomID, t.Title, t.Status, t.Creator})
	}
	return b
}

func activeRooms(c call) (list []activeRoom) {
	into := func(r *activeRoom) []any {
		return []any{&r.MemberCount, &r.IsMember, asTimeOrNull(&r.LastMessageAt), &r.UnreadCount}
	}
	seen := c.checkpoint(c.actor.ID)
	for _, room := range c.rooms(latestFirst, 10) {
		r, _ := first(c.store, into, `SELECT
			(SELECT count(*) FROM members WHERE room_id = ?1),
			(SELECT count(*) FROM members WHERE room_id = ?1 AND agent_id = ?2),
			(SELECT created_at FROM messages WHERE room_id = ?1 ORDER BY seq DESC LIMIT 1),
			(SELECT count(*) FROM events e CROSS JOIN messages m ON m.id = e.resource_id
				WHERE e.recipient_id = ?2 AND e.seq > ?3 AND e.type = 'message.created' AND m.room_id = ?1)`,
			room.RoomID, c.actor.ID, seen)
		room.CreatedBy = olimpyx.Actor{}
		r.Room = room
		list = append(list, r)
	}
	return list
}
