package recipe

import (
	"maps"

	"github.com/belay/belay/internal/state"
)

// Secrets are the values of variables.
type Secrets struct {
	Version int `json:"version"`
	// Agent is all that the agent gets of them.
	Agent map[string]string `json:"agent"`
	// Models are the keys that the keeper adds to model calls, and their base URLs.
	Models map[string]string `json:"models,omitempty"`
	// Keeper is the keeper's own environment: the operator's proxies and certificates.
	Keeper map[string]string `json:"keeper"`
	// Certificates are a copy of SSL_CERT_FILE, if an agent could change that file.
	Certificates []byte `json:"certificates,omitempty"`
	// Umask is the operator's, where the pane would have its server's.
	Umask int `json:"umask"`
}

// All returns the variables that the launch was given: the agent's, and those that the keeper holds for it.
func (s Secrets) All() map[string]string {
	all := map[string]string{}
	maps.Copy(all, s.Agent)
	maps.Copy(all, s.Models)
	return all
}

// LoadSecrets reads an agent's secrets.
func LoadSecrets(a state.Agent) (s Secrets, err error) {
	err = load(a.Secrets(), &s, &s.Version)
	return s, err
}
