package admincmd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/setup"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

// Setup returns the command `belay setup`.
func Setup() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "setup",
		Short: "Find what your tools need, and write your default policy",
		Long: "Find your package registries, caches, logins, agent CLI settings, and the git remotes of the\n" +
			"current directory. Show what agents would be granted, and ask before writing it to your default\n" +
			"policy. Secrets stay where they are, and your own files are not changed. Running it again adds\n" +
			"only what is new. With no terminal and no --yes, it only shows.",
		Example:     "  belay setup\n  belay setup --yes",
		Annotations: command.Traits(command.Interactive),
		Args:        cobra.NoArgs,
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "write the policy without asking")
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = command.WithState(func(ctx context.Context, dir statedir.Dir, _ []string) error {
		if _, inside := command.OwnKeeper(); inside {
			return hint.With(errors.New("cannot set up from inside a sandbox"), "ask your operator to run belay setup")
		}
		here, _ := os.Getwd() // a directory that has gone has no remotes
		proposal, err := setup.Survey(ctx, dir, here)
		if err != nil {
			return err
		}
		change, err := setup.Prepare(proposal, trust.Of(dir), resolve.DefaultPolicyPath())
		if err != nil {
			return err
		}
		if !*asJSON {
			fmt.Print(change)
		}
		if change.Needed() && (*yes || !*asJSON && render.AtTerminal() && confirmed(ctx, "Write it? [y/N] ")) {
			if err := change.Write(); err != nil {
				return err
			}
		}
		return render.Result(change, nil, *asJSON, sayOutcome)
	})
	cmd.AddCommand(setupSecret())
	return cmd
}

func sayOutcome(change *setup.Change) {
	switch {
	case change.Written:
		render.Say("Wrote %s. New agents get it.", change.Path)
	case change.Needed():
		render.Say("Nothing was written. To write it: belay setup --yes")
	}
}

func confirmed(ctx context.Context, question string) bool {
	fmt.Fprint(os.Stderr, question)
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}

func setupSecret() *cobra.Command {
	return &cobra.Command{
		Use:    setup.SecretCommand + " TOOL NAME...",
		Short:  "Print a secret from a tool's settings, as the command of a credential",
		Hidden: true,
		Args:   cobra.MinimumNArgs(2),
		RunE: command.WithState(func(ctx context.Context, dir statedir.Dir, args []string) error {
			secret, err := setup.Secret(ctx, trust.Of(dir), args[0], args[1:]...)
			if err != nil {
				return err
			}
			if term.IsTerminal(1) {
				secret = "(found, and not shown on a terminal)"
			}
			_, err = fmt.Println(secret)
			return err
		}),
	}
}
