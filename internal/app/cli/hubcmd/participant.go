package hubcmd

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/hub/agentcli"
)

// Participant returns the command `belay participant`.
func Participant() *cobra.Command {
	return &cobra.Command{
		Use:                "participant",
		Short:              "Use the hub from inside a sandbox, where it is also called olimpyx",
		DisableFlagParsing: true,
		Example:            "  belay participant --help",
		RunE: func(cmd *cobra.Command, args []string) error {
			code := Participate(cmd.CommandPath(), args)
			if code != 0 {
				return exit.Error{Code: code}
			}
			return nil
		},
	}
}

// Participate runs an agent's hub command under this name, and returns its exit code.
func Participate(name string, args []string) int {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	door, _ := command.OwnKeeper()
	return agentcli.Main(context.Background(), name, args, agentcli.Env{
		Keeper: door, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Signals: signals,
	})
}
