package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/export"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/supervisor"
)

// A clusterPlace is where a command runs if its host is a cluster. The controller's pod is not the operator's machine,
// as an ssh host is: it has none of the operator's files, and runs no agent.
type clusterPlace int

const (
	// asOnAnyHost leaves it to the command's traits, with the controller as the host.
	asOnAnyHost clusterPlace = iota
	// onThisMachine is for a command that needs the operator's files, variables or repository.
	onThisMachine
	inAgentsPod
	// nowhere is for a command that sets a machine up.
	nowhere
)

func placeInCluster(cmd *cobra.Command) clusterPlace {
	switch path := strings.Fields(cmd.CommandPath())[1:]; strings.Join(path, " ") {
	case "spawn", "run", "up", "down", "queue add", "stop", "rm", "discard", "attach", "top", "export", "mcp", "doctor",
		"init", "policy check", "recipe list", "recipe check", "tool add", "tool list", "tool rm":
		return onThisMachine
	case "exec":
		return inAgentsPod
	case "setup", "login", "demo", "service", "service run", "policy apply", "store keygen", "store migrate",
		"store rekey", "store decrypt-all":
		return nowhere
	case "verify": // of commits or of an export, and not of an agent
		isPath := func(arg string) bool { return spec.CheckName(arg) != nil || export.Holds(arg) }
		if cmd.Flags().Changed("commits") || slices.ContainsFunc(cmd.Flags().Args(), isPath) {
			return onThisMachine
		}
	}
	return asOnAnyHost
}

// hostToRunOn returns the host that runs the whole of a command which is given one other host, or else remote.Local.
func hostToRunOn(cmd *cobra.Command, args []string, host string) (string, error) {
	place := asOnAnyHost
	if cluster, err := remote.ParseCluster(host); err == nil && cluster.Pod == "" {
		place = placeInCluster(cmd)
	}
	switch {
	case place == nowhere:
		err := fmt.Errorf("cannot run %s in a cluster: it is for a machine that runs agents itself", cmd.CommandPath())
		return "", exit.WithCode(hint.With(err, "for this machine, give --host %s", remote.Local), exit.CodeUsage)
	case place == inAgentsPod:
		c, err := command.NewClient(host, false)
		if err != nil {
			return "", exit.Refused(err)
		}
		defer c.Close()
		pod, err := command.HostOfRun(cmd.Context(), c, supervisor.Target{Name: args[0]})
		return pod, exit.Refused(err)
	case place == asOnAnyHost && runsOnHost(cmd):
		return host, nil
	}
	return remote.Local, nil
}
