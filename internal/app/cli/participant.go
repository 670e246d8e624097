package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/hub/agentcli"
)

func participantCommand() *cobra.Command {
	return &cobra.Command{
		Use: "participant", Short: "Take part in the hub, from inside a sandbox; there it is also the command olimpyx", DisableFlagParsing: true,
		Example: "  belay participant --help",
		RunE: func(cmd *cobra.Command, args []string) error {
			if code := participate(cmd.CommandPath(), args); code != 0 {
				return failure{code: code}
			}
			return nil
		},
	}
}

func participate(name string, args []string) int {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	door, _ := ownKeeper()
	return agentcli.Main(context.Background(), name, args, agentcli.Env{
		Keeper: door, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Signals: signals,
	})
}
