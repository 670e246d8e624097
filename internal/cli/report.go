package cli

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/report"
	"github.com/belay/belay/supervisor"
)

// queryFlag adds --since, and returns what makes a RunQuery of the names of agents that exist.
func queryFlag(cmd *cobra.Command) func(context.Context, *supervisor.Client, []string) (supervisor.RunQuery, error) {
	var since time.Duration
	durationFlag(cmd, &since, "since", 0, "leave out runs that ended longer ago than this (default: none)")
	return func(ctx context.Context, c *supervisor.Client, names []string) (q supervisor.RunQuery, err error) {
		if q.Names = names; cmd.Flags().Changed("since") {
			q.Since = time.Now().Add(-since)
		}
		for i := 0; i < len(names) && err == nil; i++ {
			_, err = pickRun(ctx, c, names[i], 0)
		}
		return q, err
	}
}

func reportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "report [NAME...]", Short: "Write the team's page, with problems first and a timeline",
		Example: "  belay report\n  belay report -o team.html\n  belay report dev qa --since 1d --json",
	}
	query, asJSON := queryFlag(cmd), jsonFlag(cmd)
	asHTML := cmd.Flags().Bool("html", false, "write one self-contained HTML file, not Markdown")
	file := cmd.Flags().StringP("output", "o", "", "write to this `file`, as HTML if its name ends in .html")
	cmd.MarkFlagsMutuallyExclusive("json", "html")
	cmd.MarkFlagsMutuallyExclusive("json", "output")
	cmd.RunE = withClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		q, err := query(ctx, c, args)
		if err != nil {
			return err
		}
		runs, err := c.Evidence(ctx, q)
		if err != nil {
			return err
		} else if *asJSON {
			return printJSON(struct {
				Runs []supervisor.Evidence `json:"runs"`
			}{runs})
		}
		return writeReport(runs, *file, *asHTML)
	})
	return cmd
}

func writeReport(runs []supervisor.Evidence, file string, asHTML bool) error {
	write := report.Markdown
	if asHTML || strings.HasPrefix(strings.ToLower(filepath.Ext(file)), ".htm") {
		write = report.HTML
	}
	if file == "" {
		return write(os.Stdout, runs)
	}
	var page bytes.Buffer
	if err := write(&page, runs); err != nil {
		return err
	}
	return os.WriteFile(file, page.Bytes(), 0o666)
}

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export DIR [NAME...]", Short: "Copy runs to a folder that belay verify can check anywhere",
		Example: "  belay export evidence\n  belay export evidence dev --since 1d", Args: cobra.MinimumNArgs(1),
	}
	query := queryFlag(cmd)
	cmd.RunE = withClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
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
