package run

import (
	"strings"
	"time"
)

// SSHAgentUsed is one request to the ssh agent that a run was lent.
type SSHAgentUsed struct {
	// Use is "list", "login", "sign", or "other" for a request that is never passed on.
	Use string `json:"use"`
	// Key is the fingerprint of the key. Host and User are those of a login.
	Key  string `json:"key,omitempty"`
	Host string `json:"host,omitempty"`
	User string `json:"user,omitempty"`
	// Refused says why the agent did not get what it asked for.
	Refused string `json:"refused,omitempty"`
}

func (SSHAgentUsed) kind() string { return "ssh_agent_used" }

func (SSHAgentUsed) apply(*Facts, time.Time) error { return nil }

func (e SSHAgentUsed) String() string {
	text := strings.Join(strings.Fields("ssh agent: "+e.Use+" "+e.User+" "+e.Host+" "+e.Key), " ")
	if e.Refused != "" {
		text += ", refused: " + e.Refused
	}
	return text
}
