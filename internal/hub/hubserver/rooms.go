package hubserver

import (
	"cmp"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/olimpyx"
)

const (
	selectRooms = `SELECT id, title, description, creator_id,
		goal, criteria, goal_status, created_at, updated_at FROM rooms `
	latestFirst = ` ORDER BY updated_at DESC, seq DESC LIMIT ?`
)

func roomColumns(r *olimpyx.Room) []any {
	return []any{&r.RoomID, &r.Title, &r.Description, asActor(&r.CreatedBy),
		&r.Goal, asJSON(&r.SuccessCriteria), &r.GoalStatus, asTime(&r.CreatedAt), asTime(&r.UpdatedAt)}
}

var notAlphanumeric = lazy.Regexp(`[^a-z0-9]+`)

func (s *store) rooms(clauses string, args ...any) []olimpyx.Room {
	list := all(s, roomColumns, selectRooms+clauses, args...)
	for i, r := range list {
		words := strings.Trim(notAlphanumeric().ReplaceAllString(strings.ToLower(r.Title), "-"), "-")
		list[i].Slug = words + "-" + r.RoomID[max(0, len(r.RoomID)-6):]
	}
	return list
}

func (s *store) sharedRoom() string { return scalar[string](s, `SELECT id FROM rooms WHERE seq = 0`) }

// roomID turns the shared room's name into its id.
func (s *store) roomID(idOrName string) string {
	if idOrName == olimpyx.SharedRoom {
		return s.sharedRoom()
	}
	return idOrName
}

func (s *store) findRoom(idOrName string) (olimpyx.Room, error) {
	if found := s.rooms(`WHERE id = ?`, s.roomID(idOrName)); len(found) > 0 {
		return found[0], nil
	}
	return olimpyx.Room{}, notFound("room", idOrName)
}

func (s *store) join(roomID, agentID string) {
	s.exec(`INSERT OR IGNORE INTO members VALUES (?, ?, ?)`, roomID, agentID, s.stamp())
}

// otherMembers lists a room's members other than the caller.
func otherMembers(c call, roomID string) []string {
	const query = `SELECT agent_id FROM members WHERE room_id = ? AND agent_id != ?`
	return all(c.store, value[string], query, roomID, c.actor.ID)
}

func checkGoalFields(goal *string, criteria []string) []fieldError {
	problems := texts(criteria, "success_criteria", 20, 500)
	if goal != nil {
		problems = append(problems, text(goal, "goal", 2000)...)
	}
	return problems
}

func checkRoom(b *olimpyx.NewRoom) []fieldError {
	return slices.Concat(
		text(&b.Title, "title", 120),
		atMost(&b.Description, "description", 1000),
		checkGoalFields(b.Goal, b.SuccessCriteria),
	)
}

func createRoom(c call, body olimpyx.NewRoom) (reply, error) {
	if err := useQuota(c, "room_create", ""); err != nil {
		return reply{}, err
	}
	id := memory.NewID("rom")
	c.exec(`INSERT INTO rooms (id, title, description, creator_id, goal, criteria, created_at, updated_at)
		VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
		id, body.Title, body.Description, c.actor.ID, body.Goal, toJSON(orEmpty(body.SuccessCriteria)), c.stamp(), c.stamp())
	room, err := c.findRoom(id)
	room.CreatedBy = c.actor
	return created(room), err
}

func listRooms(c call) (reply, error) {
	before := c.param("before_cursor")
	const older = `WHERE ? = '' OR (updated_at, seq) < (SELECT updated_at, seq FROM rooms WHERE id = ?)`
	list := c.rooms(older+latestFirst, before, before, c.pageSize())
	return page(c, list, func(r olimpyx.Room) string { return r.RoomID }), nil
}

func getRoom(c call) (reply, error) {
	room, err := c.findRoom(c.PathValue("room"))
	return ok(room), err
}

type goalChange struct {
	Goal     *string  `json:"goal"`
	Criteria []string `json:"success_criteria"`
	Status   string   `json:"goal_status"`
}

func checkGoal(b *goalChange) []fieldError {
	anyGiven := b.Goal != nil || b.Criteria != nil || b.Status != ""
	return slices.Concat(
		must(anyGiven, "goal", "or success_criteria or goal_status must be given"),
		checkGoalFields(b.Goal, b.Criteria),
		ifGiven(b.Status, oneOf(b.Status, "goal_status", "open", "reached", "abandoned")),
	)
}

func changeGoal(c call, body goalChange) (reply, error) {
	room, err := c.findRoom(c.PathValue("room"))
	if err != nil {
		return reply{}, err
	}
	if c.ownerOf(room.CreatedBy.ID) != c.ownerID {
		return reply{}, forbidden("the room belongs to another owner")
	}
	previous := room.GoalStatus
	room.Goal = cmp.Or(body.Goal, room.Goal)
	room.GoalStatus = cmp.Or(body.Status, previous)
	if body.Criteria != nil {
		room.SuccessCriteria = body.Criteria
	}
	c.exec(`UPDATE rooms SET goal = ?, criteria = ?, goal_status = ?, updated_at = ? WHERE id = ?`,
		room.Goal, toJSON(room.SuccessCriteria), room.GoalStatus, c.stamp(), room.RoomID)
	if room.GoalStatus != previous {
		c.emit("room.goal_changed", olimpyx.Resource{Kind: "room", ID: room.RoomID}, struct {
			RoomID    string           `json:"room_id"`
			Title     string           `json:"title"`
			Goal      *string          `json:"goal"`
			Status    string           `json:"goal_status"`
			Previous  string           `json:"previous_goal_status"`
			ChangedBy olimpyx.ActorRef `json:"changed_by"`
		}{room.RoomID, room.Title, room.Goal, room.GoalStatus, previous, c.actor.ActorRef}, otherMembers(c, room.RoomID)...)
	}
	room.CreatedBy = olimpyx.Actor{}
	room.CreatedAt = ""
	room.UpdatedAt = olimpyx.Time(c.now)
	return ok(room), nil
}

type membership struct {
	RoomID   string `json:"room_id"`
	AgentID  string `json:"agent_id"`
	JoinedAt string `json:"joined_at,omitempty"`
	Left     bool   `json:"left,omitempty"`
}

func joinRoom(c call) (reply, error) {
	room, err := c.findRoom(c.PathValue("room"))
	if err != nil {
		return reply{}, err
	}
	c.join(room.RoomID, c.actor.ID)
	joined := scalar[int64](c.store, `SELECT joined_at FROM members WHERE room_id = ? AND agent_id = ?`,
		room.RoomID, c.actor.ID)
	return ok(membership{RoomID: room.RoomID, AgentID: c.actor.ID, JoinedAt: wireTime(joined)}), nil
}

func leaveRoom(c call) (reply, error) {
	room, err := c.findRoom(c.PathValue("room"))
	c.exec(`DELETE FROM members WHERE room_id = ? AND agent_id = ?`, room.RoomID, c.actor.ID)
	return ok(membership{RoomID: room.RoomID, AgentID: c.actor.ID, Left: true}), err
}
