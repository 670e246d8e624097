package setup

import (
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent/cliconfig"
	"github.com/belay/belay/internal/store/statedir"
)

// surveyCLIs proposes the user's set-up of each agent CLI, and what its MCP servers and hooks need.
func (f *finding) surveyCLIs(state statedir.Dir) {
	for _, cli := range cliconfig.Survey(state) {
		f.grant(Grant{Key: "sandbox.cli_config", Value: cli.Harness, Why: strings.Join(cli.Carried, ", ")})
		f.leave(cli.LeftOut...)
		for _, path := range cli.Paths {
			f.grant(Grant{Key: "sandbox.read", Value: f.Short(path), Why: cli.Harness + ": its settings name it"})
		}
		for _, host := range cli.Hosts {
			f.grant(Grant{Key: "network.allow", Value: host.String(), Why: cli.Harness + ": an MCP server"})
		}
		for _, name := range slices.Sorted(maps.Keys(cli.Credentials)) {
			f.grant(grantsOf(name, cli.Credentials[name], "an MCP server of "+cli.Harness)...)
		}
	}
}
