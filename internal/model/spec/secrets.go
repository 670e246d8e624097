package spec

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/scrub"
)

// Secrets holds the values of a run's environment variables.
type Secrets struct {
	Version int `json:"version"`
	// Agent holds the variables that the agent gets.
	Agent map[string]string `json:"agent"`
	// Models are the keys that the keeper adds to model calls, and their base URLs.
	Models map[string]string `json:"models,omitempty"`
	// Credentials are the operator's variables that the policy's credentials name.
	Credentials map[string]string `json:"credentials,omitempty"`
	// CommandEnv is the operator's environment, without unrelated secrets, if a credential has a command to run in it.
	CommandEnv map[string]string `json:"command_env,omitempty"`
	// Keeper is the keeper's own environment: the operator's proxies and certificates.
	Keeper map[string]string `json:"keeper"`
	// Certificates, if set, stand in for SSL_CERT_FILE. They are a copy of that file, and the authorities that the
	// operator's other tools trust.
	Certificates []byte `json:"certificates,omitempty"`
	// Tools are the operator's settings for each tool. They are kept here in case one holds a secret after all.
	Tools map[string]ToolConfig `json:"tools,omitempty"`
	// SSH is set if the policy lends the ssh agent.
	SSH SSH `json:"ssh,omitzero"`
	// Answers are those of the Request.
	Answers map[string]string `json:"answers,omitempty"`
	// Umask is the operator's umask. Without it, the pane would inherit the umask of its server.
	Umask int `json:"umask"`
}

// Redact blanks the values of the agent's variables in what it printed, before that is stored.
func (s Secrets) Redact(text string) string { return scrub.NewBlanker(s.Blanks()).All(text) }

// Blanks maps each value that could be a secret to the text that replaces it. If two variables have the same
// value, the name that sorts first is used.
func (s Secrets) Blanks() map[string]string {
	blanks := map[string]string{}
	all := s.All()
	maps.Copy(all, s.Credentials)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		value := all[name]
		if blanks[value] == "" && couldBeSecret(name, value) {
			blanks[value] = "[$" + name + "]"
		}
	}
	return blanks
}

// All returns the variables that the launch was given: the agent's, and its model keys. It leaves out
// the credentials, which no later step may hand to an agent.
func (s Secrets) All() map[string]string {
	all := map[string]string{}
	maps.Copy(all, s.Agent)
	maps.Copy(all, s.Models)
	return all
}

// shortestSecret keeps a value such as "1" or "true" from being blanked everywhere.
const shortestSecret = 8

func couldBeSecret(name, value string) bool {
	if len(value) < shortestSecret || slices.Contains(OrdinaryVariables, name) {
		return false
	}
	if slices.Contains(ShellSettings(), name) && !strings.Contains(value, "@") && !SeemsSecret(value) {
		return false
	}
	return !scrub.Setting(name, value)
}

// OrdinaryVariables are passed to every agent.
var OrdinaryVariables = []string{
	"PATH", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_MESSAGES", "TZ", "COLORTERM", "NO_COLOR",
}
