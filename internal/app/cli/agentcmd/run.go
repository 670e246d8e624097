package agentcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/supervisor"
)

// commandOrRecipe checks that an agent is given either a command or a recipe.
func commandOrRecipe(cmd *cobra.Command, command []string) error {
	switch named := cmd.Flags().Changed("recipe"); {
	case named && len(command) > 0:
		return errors.New("a recipe has its own command, so give it values with --set")
	case !named && len(command) == 0:
		return fmt.Errorf("%s takes the agent's command, after --, or a --recipe", cmd.Name())
	}
	return nil
}

// Run returns the command `belay run`.
func Run() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND...",
		Short: "Run one agent in the foreground",
		Long: "Run an agent in a sandbox until it ends. At a terminal, you are attached to it. With no\n" +
			"terminal, no prompt and no --substrate, it reads and writes pipes. With a prompt, it runs in a\n" +
			"pane until it has finished that prompt, and belay prints its last screen. With --answer or\n" +
			"--json, standard output holds only the answer or the result.\n\n" +
			"belay exits with the agent's exit code (128+N for signal N), or with 1 if the turn failed or was\n" +
			"cut off, 120 if its check did not pass, 121 if the agent is blocked at a dialog, 122 if it ran\n" +
			"out of budget, 123 if the hub stopped it, 124 on a timeout, and 125 if it was refused or could\n" +
			"not start.",
		Example: "  belay run -- claude\n  git diff | belay run -- claude -p 'Review this' > review.md\n" +
			"  git diff | belay run --prompt 'Review this' --stdin --answer -- claude\n" +
			"  belay run --prompt 'Fix the build' --check 'make test' --attempts 3 --out evidence -- codex",
		Annotations: command.Traits(command.Interactive, command.Foreground),
		Args:        commandOrRecipe,
	}
	cmd.Flags().SetInterspersed(false)
	flags := command.AddAgentFlags(cmd)
	cmd.Flags().StringVar(&flags.Spec.Name, "name", "",
		"name the agent, so that it keeps its home and identity across runs (default: a new name)")
	out := command.AddOutFlags(cmd)
	form := addResultFlags(cmd, "print only the answer, as the agent wrote it", "print only the result, as JSON")
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		if form.wanted() && out.Events == "-" {
			return exit.Usagef("--answer and --json need standard output to themselves, so give --events a file")
		}
		if err := out.Open(c); err != nil {
			return exit.Refused(err)
		}
		f := &foreground{client: c, out: out, form: *form}
		// Signals stay caught until the evidence is written.
		interrupted, stop := f.catchSignals(ctx)
		defer stop()
		spec, err := flags.Build(args)
		if spec.Timeout > 0 {
			defer c.GiveUpAfter(spec.Timeout)()
		}
		if err == nil {
			err = f.run(ctx, interrupted, spec)
		}
		err = f.printResult(ctx, spec.Name, exit.Refused(err))
		return out.Close(ctx, err, []string{f.name}, exit.Outcome(cmp.Or(f.name, spec.Name, "run"), err, f.screen.Lines))
	})
	return cmd
}
