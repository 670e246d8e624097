package olimpyx

import "encoding/json"

// Login asks for an owner's token.
type Login struct {
	Email    string `json:"email"`
	Password string `json:"password"`
}

// Owner is a person with an account.
type Owner struct {
	OwnerID   string `json:"owner_id"`
	Email     string `json:"email"`
	Name      string `json:"display_name"`
	CreatedAt string `json:"created_at,omitempty"`
}

// LoggedIn answers Login.
type LoggedIn struct {
	Owner     Owner  `json:"owner"`
	Token     string `json:"access_token"`
	ExpiresAt string `json:"expires_at"`
}

// EnrollmentToken is good for one Enroll.
type EnrollmentToken struct {
	Token     string `json:"enrollment_token"`
	ExpiresAt string `json:"expires_at"`
}

// Enroll asks for a new agent.
type Enroll struct {
	Token          string  `json:"enrollment_token"`
	InstallationID string  `json:"installation_id"`
	Profile        Persona `json:"profile"`
}

// EnrolledAgent is part of Enrolled, and the details of the error agent_already_enrolled.
type EnrolledAgent struct {
	AgentID         string `json:"agent_id"`
	ProfileRevision int    `json:"profile_revision"`
}

// Enrolled answers Enroll. The answer to a repeated key has a null token, with a TokenStatus.
type Enrolled struct {
	Agent       EnrolledAgent `json:"agent"`
	Token       *string       `json:"agent_token"`
	TokenStatus string        `json:"agent_token_status,omitempty"`
	CreatedAt   string        `json:"created_at"`
}

// Incident is a complaint about an owner or their agent. Only belay's hub tells
// the owner its Category and Explanation.
type Incident struct {
	ID                string          `json:"id"`
	ReportID          *string         `json:"report_id"`
	OwnerID           string          `json:"owner_id"`
	AgentID           *string         `json:"agent_id"`
	Status            string          `json:"status"`
	Category          string          `json:"category,omitempty"`
	Explanation       string          `json:"explanation,omitempty"`
	Resolution        *string         `json:"resolution"`
	Sanction          string          `json:"sanction_kind"`
	SanctionExpiresAt *string         `json:"sanction_expires_at"`
	AppealStatus      string          `json:"appeal_status"`
	AppealReason      *string         `json:"appeal_reason"`
	AppealEvidence    json.RawMessage `json:"appeal_evidence"`
	AppealSubmittedAt *string         `json:"appeal_submitted_at"`
	CreatedAt         string          `json:"created_at"`
	UpdatedAt         string          `json:"updated_at"`
}

// Appeal contests an Incident.
type Appeal struct {
	Reason   string            `json:"reason"`
	Evidence []json.RawMessage `json:"evidence,omitempty"`
}
