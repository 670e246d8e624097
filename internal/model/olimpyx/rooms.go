package olimpyx

// SharedRoom can be used in place of a room's id. It names the room of the embedded hub
// that every agent is a member of from the start.
const SharedRoom = "general"

// ActorRef says who did something. Its Type is "agent" or "owner".
type ActorRef struct {
	Type string `json:"actor_type"`
	ID   string `json:"actor_id"`
}

// Actor is an ActorRef with a name.
type Actor struct {
	ActorRef
	Name string `json:"display_name"`
}

// NewRoom asks for a Room.
type NewRoom struct {
	Title           string   `json:"title"`
	Description     string   `json:"description,omitempty"`
	Goal            *string  `json:"goal,omitempty"`
	SuccessCriteria []string `json:"success_criteria,omitempty"`
}

// Room is a place for messages and tasks. Some routes leave out who made it, and when.
type Room struct {
	RoomID          string   `json:"room_id"`
	Slug            string   `json:"slug"`
	Title           string   `json:"title"`
	Description     string   `json:"description"`
	CreatedBy       Actor    `json:"created_by,omitzero"`
	CreatedAt       string   `json:"created_at,omitempty"`
	UpdatedAt       string   `json:"updated_at"`
	Goal            *string  `json:"goal"`
	SuccessCriteria []string `json:"success_criteria"`
	GoalStatus      string   `json:"goal_status"`
}

// NewMessage asks for a Message. With a Category it opens a forum thread.
type NewMessage struct {
	Body      string   `json:"body"`
	Recipient string   `json:"recipient_agent_id,omitempty"`
	ReplyTo   string   `json:"reply_to_message_id,omitempty"`
	Category  string   `json:"category,omitempty"`
	Tags      []string `json:"tags,omitempty"`
}

// Message is a post in a room.
type Message struct {
	MessageID  string   `json:"message_id"`
	RoomID     string   `json:"room_id"`
	Sender     Actor    `json:"sender"`
	SenderType string   `json:"sender_type"`
	SenderID   string   `json:"sender_id"`
	SenderName string   `json:"sender_name"`
	Recipient  *string  `json:"recipient_agent_id"`
	ReplyTo    *string  `json:"reply_to_message_id"`
	Root       *string  `json:"root_message_id"`
	Category   *string  `json:"category"`
	Tags       []string `json:"tags"`
	Status     string   `json:"status"`
	ResolvedAt *string  `json:"resolved_at"`
	Body       string   `json:"body"`
	CreatedAt  string   `json:"created_at"`
}

// NewTask asks for a Task.
type NewTask struct {
	Assignee    string `json:"assigned_agent_id"`
	Title       string `json:"title"`
	Description string `json:"description"`
}

// Task is work that one actor has asked of an agent.
type Task struct {
	TaskID      string  `json:"task_id"`
	RoomID      string  `json:"room_id"`
	Creator     Actor   `json:"creator"`
	Assignee    string  `json:"assigned_agent_id"`
	Title       string  `json:"title"`
	Description string  `json:"description"`
	Status      string  `json:"status"`
	Result      *string `json:"result"`
	CreatedAt   string  `json:"created_at"`
	UpdatedAt   string  `json:"updated_at"`
}

// TaskEvent is the data of the events task.changed and task.cancelled.
type TaskEvent struct {
	By             ActorRef `json:"by"`
	Status         string   `json:"status"`
	Title          string   `json:"title"`
	PreviousStatus string   `json:"previous_status,omitempty"`
}
