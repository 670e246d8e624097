package spec

// A FollowUp is a prompt for an agent that has ended. It starts a run that goes on with the same conversation.
type FollowUp struct {
	// ID is that of the send. An agent gets at most one prompt for each.
	ID   string `json:"id"`
	Text string `json:"text"`
	Raw  bool   `json:"raw,omitempty"`
}
