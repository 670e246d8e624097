package hubcmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/hub/owner"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/supervisor"
)

// Owner returns the command `belay owner`.
func Owner() *cobra.Command {
	cmd := command.Group("owner", "Use a hub as the owner of agents", command.TextFromInput)
	cmd.Long = "Use a hub as the owner of agents. By default that is the embedded hub. After\n" +
		"belay owner login it is that server. --local and --server choose a hub for one command."
	cmd.AddCommand(
		ownerLoginCommand(), ownerLogoutCommand(), ownerEnrollCommand(), ownerAgentsCommand(),
		ownerStopCommand(), ownerRevokeCommand(), ownerRestrictCommand(), ownerUsageCommand(), ownerIncidentsCommand(),
		ownerAppealCommand(),
		ownerBudgetCommand(), ownerRoomsCommand(), ownerReadCommand(), ownerMessageCommand(), ownerTaskCommand(),
	)
	return cmd
}

// onHub makes cmd call the chosen hub, and print the answer: as JSON, or with show.
func onHub[T any](
	cmd *cobra.Command, call func(context.Context, *owner.Client, []string) (T, error), show func(*display, T),
) *cobra.Command {
	server := cmd.Flags().String("server", "",
		"act on the server at this `URL`, with the owner home's login or $OLIMPYX_OWNER_TOKEN")
	local := cmd.Flags().Bool("local", false, "act on the embedded hub, even after a login")
	asJSON := command.JSONFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("server", "local")
	run := func(ctx context.Context, c *owner.Client, args []string) error {
		answer, err := call(ctx, c, args)
		if err != nil {
			return err
		}
		if *asJSON {
			return render.JSON(answer)
		}
		d := newDisplay()
		d.agents = func() map[string]string { return agentNames(ctx, c) }
		show(d, answer)
		return d.table.Flush()
	}
	cmd.RunE = command.Act(func(ctx context.Context, args []string) error {
		dir, err := statedir.Default()
		remote := cmd.Flags().Changed("server")
		if err == nil && !*local && !remote {
			*server, err = owner.Chosen(dir)
		}
		if err != nil {
			return err
		}
		if remote || *server != "" {
			home, err := owner.DefaultHome()
			if err != nil {
				return err
			}
			c, err := owner.Remote(*server, home)
			if err != nil {
				return err
			}
			return run(ctx, c, args)
		}
		// The supervisor serves the embedded hub, and stays for as long as it has a client.
		return command.WithClient(func(ctx context.Context, s *supervisor.Client, args []string) error {
			if _, err := s.Status(ctx, supervisor.Target{}); err != nil {
				return err
			}
			c, err := owner.Local(ctx, dir)
			if err != nil {
				return err
			}
			return run(ctx, c, args)
		})(cmd, args)
	})
	return cmd
}
