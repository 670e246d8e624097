package cli

import "github.com/spf13/cobra"

// loadCompletions has the command that loads belay's completions in each shell.
var loadCompletions = map[string]string{
	"bash":       "source <(belay completion bash)",
	"zsh":        "source <(belay completion zsh)",
	"fish":       "belay completion fish | source",
	"powershell": "belay completion powershell | Out-String | Invoke-Expression",
}

// addCompletion adds cobra's completion command, with examples.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion := subcommand(root, "completion")
	completion.Short = "Print a script that completes belay's commands in your shell"
	completion.Example = "  " + loadCompletions["bash"]
	for _, shell := range completion.Commands() {
		shell.Example = "  " + loadCompletions[shell.Name()]
	}
}
