// Package doctor makes the pre-launch checks for an agent, a team or this host, and starts no agent.
package doctor

import (
	"cmp"
	"context"
	"maps"
	"os"
	"os/exec"
	"slices"

	"github.com/belay/belay/internal/agent/preflight"
	"github.com/belay/belay/internal/app/systemd"
	"github.com/belay/belay/internal/app/team"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/supervisor"
)

// KnownCLIs are the agent CLIs that belay looks for on PATH when it is given no command.
var KnownCLIs = []string{"claude", "codex", "gemini", "opencode", "pi"}

// Agent checks one agent. A spec that cannot be checked gives one failed check, named launch.
func Agent(ctx context.Context, c *supervisor.Client, spec supervisor.Spec) []supervisor.Check {
	checks, err := c.Ready(ctx, spec)
	if err != nil {
		return []supervisor.Check{preflight.Outcome("launch", "", err)}
	}
	return checks
}

// Host checks this machine, and each of KnownCLIs that is installed. base has the settings to check them with.
func Host(ctx context.Context, c *supervisor.Client, base supervisor.Spec) ([]supervisor.Check, error) {
	if base.Dir == "" {
		// The current directory is not in question. An SSH login starts in a directory where no agent may run.
		dir, err := os.MkdirTemp("", "belay-doctor-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		base.Dir = dir
	}
	checkProgram := func(program string) []supervisor.Check {
		spec := base
		spec.Command = []string{program}
		spec.MCP = maps.Clone(base.MCP)
		return Agent(ctx, c, spec)
	}
	all := slices.DeleteFunc(checkProgram("sh"), isAboutCLI)
	overview, err := c.Status(ctx, supervisor.Target{})
	if err == nil {
		all = append(all, systemd.Logout(ctx, overview.SupervisorPID))
	}
	if dir, err := statedir.Default(); err == nil {
		all = append(all, preflight.Disk(dir)...)
	}
	for _, program := range KnownCLIs {
		if _, err := exec.LookPath(program); err != nil {
			continue
		}
		for _, check := range checkProgram(program) {
			if isAboutCLI(check) {
				all = append(all, check)
			}
		}
	}
	return all, nil
}

func isAboutCLI(check supervisor.Check) bool { return check.Name == "harness" || check.Name == "auth" }

// Team checks each agent of a team file, and names each check AGENT/CHECK.
// Of flags it uses Accept, Substrate and Waivers.
func Team(ctx context.Context, c *supervisor.Client, file string, flags supervisor.Spec) ([]supervisor.Check, error) {
	r, err := team.Open(c, file, func(*team.Change) {})
	if err != nil {
		return nil, err
	}
	if err := r.AdmitHosts(flags.Accept); err != nil {
		return nil, err
	}
	var all []supervisor.Check
	for _, a := range r.Agents {
		a.Substrate = cmp.Or(a.Substrate, flags.Substrate)
		a.Waivers = flags.Waivers
		for _, check := range Agent(ctx, r.Place(a), a.Spec) {
			check.Name = a.Name + "/" + check.Name
			all = append(all, check)
		}
	}
	return all, nil
}
