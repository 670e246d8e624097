package command

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/store/statedir"
)

// CompleteAgent completes a first argument that is an agent's name.
// It starts no supervisor, and it creates no state directory.
func CompleteAgent(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	dir, err := statedir.Default()
	if len(args) > 0 || err != nil || HostsGiven(cmd) {
		return nil, cobra.ShellCompDirectiveDefault
	}
	var names []string
	agents, _ := dir.Agents()
	for _, agent := range agents {
		if strings.HasPrefix(agent.Name(), typed) {
			names = append(names, agent.Name())
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// CompleteAgentOrPath is CompleteAgent for an argument that may also be a path.
func CompleteAgentOrPath(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	names, _ := CompleteAgent(cmd, args, typed)
	return names, cobra.ShellCompDirectiveDefault
}

// CompleteAgentThen is CompleteAgent for a command whose second argument is one of these words.
func CompleteAgentThen(words ...string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) == 1 {
			return words, cobra.ShellCompDirectiveNoFileComp
		}
		return CompleteAgent(cmd, args, typed)
	}
}
