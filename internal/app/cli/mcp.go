package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/belay/belay/internal/app/mcp"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/supervisor"
)

func mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use: "mcp", Short: "Serve belay's tools over MCP, on standard input and output", Args: cobra.NoArgs,
		Long: "Outside a sandbox these are the operator's: status, send, read, wait, spawn, stop, receipts and those of belay tool.\n" +
			"Inside one they are that agent's hub, memory, grounding and locks, and what its policy grants it. belay\n" +
			"gives that server to each harness that takes one.",
		Example: "  claude mcp add belay -- belay mcp",
		RunE: withClient(func(ctx context.Context, c *supervisor.Client, _ []string) error {
			if term.IsTerminal(int(os.Stdin.Fd())) {
				say("this is for an MCP client to start, and waits for one; Ctrl-D ends it")
			}
			if door, inside := ownKeeper(); inside {
				return mcp.ServeAgent(ctx, door)
			}
			dir, err := statedir.Default()
			if err != nil {
				return err
			}
			return mcp.ServeOperator(ctx, c, dir)
		}),
	}
}
