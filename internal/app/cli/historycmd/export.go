package historycmd

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/supervisor"
)

// queryFlag adds --since. It returns a function that builds a RunQuery, and checks that the named agents exist.
func queryFlag(cmd *cobra.Command) func(context.Context, *supervisor.Client, []string) (supervisor.RunQuery, error) {
	var since time.Duration
	command.DurationFlag(cmd, &since, "since", 0, "leave out runs that ended longer ago than this (default: include all)")
	return func(ctx context.Context, c *supervisor.Client, names []string) (q supervisor.RunQuery, err error) {
		q.Names = names
		if cmd.Flags().Changed("since") {
			q.Since = time.Now().Add(-since)
		}
		for _, name := range names {
			if _, err := pickRun(ctx, c, name, 0); err != nil {
				return q, err
			}
		}
		return q, nil
	}
}

// Export returns the command `belay export`.
func Export() *cobra.Command {
	cmd := &cobra.Command{
		Use:         "export DIR [NAME...]",
		Short:       "Copy runs to a folder that belay verify can check anywhere",
		Example:     "  belay export evidence\n  belay export evidence dev --since 1d",
		Annotations: command.Traits(command.PathArgument, command.FolderArgument, command.OptionalNames),
		Args:        cobra.MinimumNArgs(1),
	}
	query := queryFlag(cmd)
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		q, err := query(ctx, c, args[1:])
		if err != nil {
			return err
		}
		folder, err := c.NewExport(args[0])
		if err != nil {
			return err
		}
		return folder.Write(ctx, q)
	})
	return cmd
}
