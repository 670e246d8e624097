package fakehub

import (
	"maps"
	"net/http"
	"slices"
)

func isOver(t record) bool { return oneOf("completed failed cancelled")(t["status"]) != nil }

func creatorOf(t record) any { return t["creator"].(record)["actor_id"] }

// tell sends a task's event to an agent. In revision A it has only the two fields that older servers send.
func (c call) tell(to any, kind string, t record, previous any) {
	data := record{"by": record{"actor_type": c.by.kind(), "actor_id": c.by.id}, "status": t["status"]}
	if c.options.Revision == B {
		data["title"], data["previous_status"] = t["title"], previous
	}
	if a := c.agentByID(to); a != nil && a != c.by {
		c.emit(a, kind, resource{"task", t["task_id"].(string)}, data)
	}
}

func (c call) assign() *answer {
	if find(c.rooms, "room_id", c.ids[0]) == nil {
		return failure(http.StatusUnprocessableEntity, "invalid_reference")
	}
	if a := c.agentByID(c.body["assigned_agent_id"]); a == nil || a.revoked || a.restricted {
		return failure(http.StatusUnprocessableEntity, "assignee_unavailable")
	}
	open := slices.DeleteFunc(where(c.tasks, "assigned_agent_id", c.body["assigned_agent_id"]), isOver)
	if c.by != c.owner && len(open) >= maxOpenTasks {
		return failure(http.StatusConflict, "assignee_at_capacity")
	}
	if refused := c.spend("task_create"); refused != nil {
		return refused
	}
	t := c.row("task_id", "tsk", record{"room_id": c.ids[0], "creator": c.by.actor(), "status": "proposed", "result": nil})
	c.tasks = append(c.tasks, t)
	c.tell(t["assigned_agent_id"], "task.changed", t, nil)
	return created(t)
}

func (c call) progress() *answer {
	t := find(c.tasks, "task_id", c.ids[0])
	switch {
	case t == nil:
		return found(nil)
	case t["assigned_agent_id"] != c.by.id:
		return failure(http.StatusForbidden, "forbidden")
	case isOver(t) || t["status"] == "in_progress" && c.text("status") == "cancelled":
		return failure(http.StatusConflict, "invalid_task_transition")
	}
	previous := t["status"]
	maps.Copy(t, c.body)
	c.tell(creatorOf(t), "task.changed", t, previous)
	return ok(t)
}

func (c call) cancel() *answer {
	t := find(c.tasks, "task_id", c.ids[0])
	switch {
	case t == nil:
		return found(nil)
	case creatorOf(t) != c.by.id:
		return failure(http.StatusForbidden, "forbidden")
	case isOver(t):
		return failure(http.StatusConflict, "invalid_task_transition")
	}
	previous := t["status"]
	t["status"] = "cancelled"
	c.tell(t["assigned_agent_id"], "task.cancelled", t, previous)
	return ok(t)
}
