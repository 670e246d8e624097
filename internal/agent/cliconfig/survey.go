package cliconfig

import (
	"os"
	"os/exec"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// Found is what naming one harness under sandbox.cli_config would do. It holds no secret.
type Found struct {
	Harness string `json:"harness"`
	// Carried names what comes along, such as "~/.claude/skills (3)" or "MCP server docs".
	Carried []string `json:"carried"`
	// LeftOut is what stays behind even if the policy has all of the following.
	LeftOut []spec.LeftOut `json:"left_out,omitempty"`
	// Hosts belong under network.allow, Paths under sandbox.read, and Credentials under credentials.
	Hosts       []policies.Rule                `json:"hosts,omitempty"`
	Paths       []string                       `json:"paths,omitempty"`
	Credentials map[string]policies.Credential `json:"credentials,omitempty"`
}

// Survey looks at the set-up of each harness that is on PATH, or that the user has set up. It runs nothing.
func Survey(state statedir.Dir) (all []Found) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	for _, p := range harness.All(harness.UserDir()) {
		if len(p.Config.Places) == 0 {
			continue
		}
		r := newReader(p, Places(p, home), home, state)
		r.read()
		if _, err := exec.LookPath(p.Name); err == nil || Exists(p, home) {
			all = append(all, r.found)
		}
	}
	return all
}
