package evidence

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/policies"
)

// A Credential is one that a run could use. The text of a command is left out, since it could hold a secret.
type Credential struct {
	Name string `json:"name"`
	// From is "command", or "$" and the name of the operator's variable.
	From    string          `json:"from"`
	Hosts   []policies.Rule `json:"hosts"`
	Methods []string        `json:"methods,omitempty"`
	Paths   []string        `json:"paths,omitempty"`
}

// CredentialsOf lists a policy's credentials by name.
func CredentialsOf(p policies.Policy) (all []Credential) {
	for _, name := range slices.Sorted(maps.Keys(p.Credentials)) {
		c := p.Credentials[name]
		from := "command"
		if c.Env != "" {
			from = "$" + c.Env
		}
		all = append(all, Credential{name, from, c.Hosts, c.Methods, c.Paths})
	}
	return all
}

// credentialWords says where each credential was sent.
func credentialWords(granted []Credential, sent []run.CredentialSent) (words []string) {
	for _, c := range granted {
		var origins []string
		for _, s := range sent {
			if s.Name == c.Name {
				origins = append(origins, s.Origin)
			}
		}
		if len(origins) == 0 {
			words = append(words, c.Name+" not sent")
		} else {
			words = append(words, c.Name+" sent to "+strings.Join(origins, ", "))
		}
	}
	return words
}
