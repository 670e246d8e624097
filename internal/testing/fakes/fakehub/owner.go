package fakehub

import "slices"

// asOwner makes a call as the one owner, and returns the id of the last row of a table.
func (s *Server) asOwner(handle func(call) *answer, id string, body record, table *[]record, field string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := handle(call{Server: s, by: s.owner, ids: []string{id}, body: body})
	if a.status >= 300 {
		s.t.Errorf("the stand-in refused its owner: %s", a.body)
		return ""
	}
	return (*table)[len(*table)-1][field].(string)
}

// Room makes a room, of which the agents so far are members.
func (s *Server) Room() (roomID string) {
	roomID = s.asOwner(call.newRoom, "", record{"title": "team"}, &s.rooms, "room_id")
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.agents {
		s.members = append(s.members, member{roomID, a})
	}
	return roomID
}

// Say posts a message as the owner.
func (s *Server) Say(roomID, body string) (messageID string) {
	return s.asOwner(call.post, roomID, record{"body": body}, &s.messages, "message_id")
}

// Assign gives an agent a task, as the owner.
func (s *Server) Assign(roomID, agentID, title string) (taskID string) {
	body := record{"assigned_agent_id": agentID, "title": title, "description": "Do it."}
	return s.asOwner(call.assign, roomID, body, &s.tasks, "task_id")
}

// Cancel calls off a task that Assign gave.
func (s *Server) Cancel(taskID string) { s.asOwner(call.cancel, taskID, nil, &s.tasks, "task_id") }

// Bodies lists what an agent has posted, oldest first.
func (s *Server) Bodies(agentID string) (all []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range where(s.messages, "sender_id", agentID) {
		all = append(all, m["body"].(string))
	}
	return all
}

// Unacknowledged counts the events after an agent's checkpoint.
func (s *Server) Unacknowledged(agentID string) (n int) {
	s.with(agentID, func(a *agent) {
		n = len(slices.DeleteFunc(slices.Clone(a.inbox), func(e event) bool { return e.seq <= a.checkpoint }))
	})
	return n
}
