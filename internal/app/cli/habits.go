package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/store/statedir"
)

// addHabits gives a finished tree of commands its version flag, help and completions.
func addHabits(root *cobra.Command) {
	root.Version = thisBuild().Version
	root.SetVersionTemplate("belay {{.Version}}\n")
	root.Example = "  belay spawn dev -- claude\n  belay send dev 'Fix the failing test'\n  belay top"
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  belay help spawn"
		case "completion":
			cmd.Example = "  source <(belay completion bash)"
			for _, shell := range cmd.Commands() {
				shell.Example = "  " + loadCompletions[shell.Name()]
			}
		case "owner", "hub", "participant": // their names are a hub's
		default:
			completeNames(cmd)
		}
	}
	borrowExamples(root)
}

var loadCompletions = map[string]string{
	"bash":       "source <(belay completion bash)",
	"zsh":        "source <(belay completion zsh)",
	"fish":       "belay completion fish | source",
	"powershell": "belay completion powershell | Out-String | Invoke-Expression",
}

// borrowExamples gives a group of commands that has no example the first of each of its members.
func borrowExamples(cmd *cobra.Command) {
	var examples []string
	for _, member := range cmd.Commands() {
		if borrowExamples(member); member.Example != "" && !member.Hidden {
			first, _, _ := strings.Cut(member.Example, "\n")
			examples = append(examples, first)
		}
	}
	if cmd.Example == "" {
		cmd.Example = strings.Join(examples, "\n")
	}
}

// completeNames has each command whose first argument is NAME complete it.
func completeNames(cmd *cobra.Command) {
	for _, member := range cmd.Commands() {
		completeNames(member)
	}
	if use := strings.Fields(cmd.Use); len(use) > 1 && strings.TrimPrefix(strings.Trim(use[1], "[].…"), "PATH|") == "NAME" && cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = namesOnDisk
	}
}

func completeFlag[T ~string](cmd *cobra.Command, flag string, values ...T) {
	var words []cobra.Completion
	for _, v := range values {
		words = append(words, string(v))
	}
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)))
}

// namesOnDisk starts no supervisor, and makes no state directory.
func namesOnDisk(cmd *cobra.Command, args []string, typed string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	dir, err := statedir.Default()
	if use := strings.Fields(cmd.Use); len(args) == 1 && len(use) > 2 && strings.Contains(use[2], "|") && use[2] == strings.ToLower(use[2]) {
		return strings.Split(use[2], "|"), cobra.ShellCompDirectiveNoFileComp
	} else if len(args) > 0 || err != nil || hostsGiven(cmd) {
		return nil, cobra.ShellCompDirectiveDefault
	}
	agents, _ := dir.Agents()
	for _, a := range agents {
		if strings.HasPrefix(a.Name(), typed) {
			names = append(names, a.Name())
		}
	}
	if strings.Contains(cmd.Use, "PATH|NAME") {
		return names, cobra.ShellCompDirectiveDefault
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
