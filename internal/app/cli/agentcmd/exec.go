package agentcmd

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/enter"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/supervisor"
)

// Exec returns the command `belay exec`.
func Exec() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec NAME [-- COMMAND [ARG...]]",
		Short: "Run a command, or a shell, in an agent's sandbox",
		Long: "Run a command in a live agent's sandbox, with the agent's directory, variables, network and limits.\n" +
			"With no command, start a shell. At a terminal it gets a terminal of its own, and otherwise pipes.\n" +
			"It ends with the run, or when this command does.\n\n" +
			"The exit code is that of the command, or 125 if belay cannot start it.",
		Example:           "  belay exec dev\n  belay exec dev -- npm test",
		Annotations:       command.Traits(command.Interactive, command.TrailingCommand, command.Foreground),
		ValidArgsFunction: command.CompleteAgent,
		Args: func(cmd *cobra.Command, args []string) error {
			switch dash := cmd.ArgsLenAtDash(); {
			case dash == 1 && len(args) == 1:
				return errors.New("exec has no command after --")
			case dash == 1, dash < 0 && len(args) == 1:
				return nil
			}
			return errors.New("exec takes one agent's name, and then -- before a command")
		},
	}
	target := command.TargetFlag(cmd)
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		r, _, err := findLive(ctx, c, target(args[0]))
		if err != nil {
			return exit.Refused(err)
		}
		signals := make(chan os.Signal, 4)
		signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP)
		defer signal.Stop(signals)
		code, err := r.Exec(ctx, enter.Command{
			Args: args[1:], Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Signals: signals,
		})
		if code == 0 {
			return exit.Refused(err)
		}
		return exit.Error{Err: err, Code: code}
	})
	return cmd
}

// findLive returns a live run on this machine, and its state directory.
func findLive(ctx context.Context, c *supervisor.Client, t supervisor.Target) (enter.Run, statedir.Dir, error) {
	if _, inside := command.OwnKeeper(); inside {
		err := errors.New("cannot enter a sandbox from inside one")
		return enter.Run{}, "", hint.With(err, "only the operator can run this command")
	}
	dir, err := statedir.Default()
	if err != nil {
		return enter.Run{}, "", err
	}
	r, err := enter.Find(ctx, c, dir, t)
	return r, dir, err
}
