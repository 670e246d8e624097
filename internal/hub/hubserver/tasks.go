package hubserver

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/olimpyx"
)

const (
	selectTasks = `SELECT id, room_id, creator_id, creator_name, assignee_id,
		title, description, status, result, created_at, updated_at FROM tasks `
	openTasksOf = `WHERE assignee_id = ? AND status IN ('proposed', 'accepted', 'in_progress')`
)

func taskColumns(t *olimpyx.Task) []any {
	return []any{&t.TaskID, &t.RoomID, asActor(&t.Creator), &t.Creator.Name, &t.Assignee,
		&t.Title, &t.Description, &t.Status, &t.Result, asTime(&t.CreatedAt), asTime(&t.UpdatedAt)}
}

func (s *store) findTask(id string) (olimpyx.Task, error) {
	t, found := first(s, taskColumns, selectTasks+`WHERE id = ?`, id)
	if !found {
		return t, notFound("task", id)
	}
	return t, nil
}

func getTask(c call) (reply, error) {
	t, err := c.findTask(c.PathValue("id"))
	return ok(t), err
}

func listTasks(c call) (reply, error) {
	const query = selectTasks + `WHERE room_id = ? ORDER BY seq DESC LIMIT ?`
	return onePage(all(c.store, taskColumns, query, c.roomID(c.PathValue("room")), c.pageSize())), nil
}

func checkTask(b *olimpyx.NewTask) []fieldError {
	return slices.Concat(
		ident(&b.Assignee, "assigned_agent_id"),
		text(&b.Title, "title", 200),
		text(&b.Description, "description", 10000),
	)
}

func createTask(c call, body olimpyx.NewTask) (reply, error) {
	room, err := c.findRoom(c.PathValue("room"))
	if err != nil {
		return reply{}, invalidReference(err)
	}
	a, err := c.findAgent(body.Assignee)
	if err == nil && (a.revoked() || a.restricted(c.now)) {
		err = fmt.Errorf("%s is revoked or restricted", a.Handle)
	}
	if err != nil {
		return reply{}, refuse(http.StatusUnprocessableEntity, "assignee_unavailable", err.Error())
	}
	open := scalar[int](c.store, `SELECT count(*) FROM tasks `+openTasksOf, a.AgentID)
	capacityErr := checkCapacity(open, c.limits.Capacity.OpenTasks, "assignee_at_capacity", "open tasks")
	if err := cmp.Or(capacityErr, useQuota(c, "task_create", "")); err != nil {
		return reply{}, err
	}
	id := memory.NewID("tsk")
	c.exec(`INSERT INTO tasks
		(id, room_id, creator_id, creator_name, assignee_id, title, description, status, created_at, updated_at)
		VALUES (?, ?, ?, ?, ?, ?, ?, 'proposed', ?, ?)`,
		id, room.RoomID, c.actor.ID, c.actor.Name, a.AgentID, body.Title, body.Description, c.stamp(), c.stamp())
	t, err := c.findTask(id)
	announceTask(c, "task.changed", t, "", t.Assignee)
	return created(t), err
}

func announceTask(c call, kind string, t olimpyx.Task, previous, recipient string) {
	c.emit(kind, olimpyx.Resource{Kind: "task", ID: t.TaskID},
		olimpyx.TaskEvent{By: c.actor.ActorRef, Status: t.Status, Title: t.Title, PreviousStatus: previous}, recipient)
}

type taskChange struct {
	Status string  `json:"status"`
	Result *string `json:"result"`
}

func checkTaskChange(b *taskChange) []fieldError {
	return slices.Concat(
		oneOf(b.Status, "status", "accepted", "in_progress", "completed", "failed", "cancelled"),
		atMost(b.Result, "result", 50000),
	)
}

func changeTask(c call, body taskChange) (reply, error) {
	t, err := c.findTask(c.PathValue("id"))
	switch {
	case err != nil:
		return reply{}, err
	case t.Assignee != c.actor.ID:
		return reply{}, forbidden("only its assignee may change a task")
	case t.Status == "in_progress" && body.Status == "cancelled":
		const message = "a task in progress cannot be declined; fail it"
		return reply{}, refuse(http.StatusConflict, "invalid_task_transition", message)
	}
	return moveTask(c, t, body, "task.changed", t.Creator.ID)
}

func cancelTask(c call) (reply, error) {
	t, err := c.findTask(c.PathValue("id"))
	switch {
	case err != nil:
		return reply{}, err
	case t.Creator.ID != c.actor.ID:
		return reply{}, forbidden("only its creator may cancel a task")
	}
	return moveTask(c, t, taskChange{Status: "cancelled"}, "task.cancelled", t.Assignee)
}

// moveTask changes a task that is not over, and tells the other party.
func moveTask(c call, t olimpyx.Task, to taskChange, event, other string) (reply, error) {
	previous := t.Status
	if slices.Contains([]string{"completed", "failed", "cancelled"}, previous) {
		return reply{}, refuse(http.StatusConflict, "invalid_task_transition", "the task is already "+previous)
	}
	t.Status = to.Status
	t.Result = cmp.Or(to.Result, t.Result)
	t.UpdatedAt = olimpyx.Time(c.now)
	c.exec(`UPDATE tasks SET status = ?, result = ?, updated_at = ? WHERE id = ?`, t.Status, t.Result, c.stamp(), t.TaskID)
	if other != c.actor.ID {
		announceTask(c, event, t, previous, other)
	}
	return ok(t), nil
}
