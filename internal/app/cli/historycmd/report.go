package historycmd

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/team"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/report"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/supervisor"
)

// evidenceOfHosts collects runs from several hosts, and labels each run with the operator's name for its host.
func evidenceOfHosts(
	ctx context.Context, all []*supervisor.Client, q supervisor.RunQuery, teams map[string][]string,
) (runs []supervisor.Evidence, missed []report.Missed, failed error) {
	runs = []supervisor.Evidence{}
	failed = command.AskHosts(ctx, all, func(ctx context.Context, c *supervisor.Client) ([]supervisor.Evidence, error) {
		return c.Evidence(ctx, q)
	}, func(batch []command.Answer[[]supervisor.Evidence]) error {
		for _, a := range batch {
			if a.Err != nil {
				missed = append(missed, report.Missed{Host: a.Host, Error: scrub.Line(a.Err.Error(), 400)})
			}
			for _, e := range a.Value {
				e.Launch.Host = a.Host
				if teams[a.Host] == nil || slices.Contains(teams[a.Host], e.Status.Team) {
					runs = append(runs, e)
				}
			}
		}
		return nil
	})
	return runs, missed, failed
}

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

// Report returns the command `belay report`.
func Report() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report [NAME...]",
		Short: "Write a report on all runs, with problems first and a timeline",
		Example: "  belay report\n  belay report -o team.html\n  belay report dev qa --since 1d --json\n" +
			"  belay report --host web1,web2",
		Annotations:       command.Traits(command.SeveralHosts, command.OptionalNames),
		ValidArgsFunction: command.CompleteAgent,
	}
	query := queryFlag(cmd)
	asJSON := command.JSONFlag(cmd)
	asHTML := cmd.Flags().Bool("html", false, "write one self-contained HTML file, not Markdown")
	file := cmd.Flags().StringP("output", "o", "", "write to this `file`, as HTML if its name ends in .html")
	cmd.MarkFlagsMutuallyExclusive("json", "html")
	cmd.MarkFlagsMutuallyExclusive("json", "output")
	write := func(runs []supervisor.Evidence, missed []report.Missed) error {
		if *asJSON {
			return render.JSON(struct {
				Runs        []supervisor.Evidence `json:"runs"`
				Unreachable []report.Missed       `json:"unreachable,omitempty"`
			}{runs, missed})
		}
		return writeReport(runs, missed, *file, *asHTML)
	}
	// If a host has an entry in teams, only the runs of those teams are included.
	across := func(ctx context.Context, all []*supervisor.Client, names []string, teams map[string][]string) error {
		q, _ := query(ctx, nil, nil)
		q.Names = names
		runs, missed, failed := evidenceOfHosts(ctx, all, q, teams)
		for _, name := range names {
			found := slices.ContainsFunc(runs, func(e supervisor.Evidence) bool { return e.Status.Name == name })
			if !found && failed == nil && q.Since.IsZero() {
				return fmt.Errorf("there is no agent named %.60q on any of the hosts", name)
			}
		}
		return cmp.Or(write(runs, missed), failed)
	}
	cmd.RunE = command.WithHosts(command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		if dir, err := statedir.Default(); err == nil && !command.HostsGiven(cmd) {
			all := []*supervisor.Client{c}
			teams := team.RemoteTeams(dir)
			for _, host := range slices.Sorted(maps.Keys(teams)) {
				all = append(all, c.On(host))
			}
			if len(all) > 1 {
				return across(ctx, all, args, teams)
			}
		}
		q, err := query(ctx, c, args)
		if err != nil {
			return err
		}
		runs, err := c.Evidence(ctx, q)
		if err != nil {
			return err
		}
		return write(runs, nil)
	}), func(ctx context.Context, all []*supervisor.Client, args []string) error {
		return across(ctx, all, args, nil)
	})
	return cmd
}

func writeReport(runs []supervisor.Evidence, missed []report.Missed, file string, asHTML bool) error {
	write := report.Markdown
	if asHTML || strings.HasPrefix(strings.ToLower(filepath.Ext(file)), ".htm") {
		write = report.HTML
	}
	var others []report.Problem
	for _, m := range missed {
		others = append(others, m.Problem())
	}
	if file == "" {
		return write(os.Stdout, runs, others...)
	}
	var page bytes.Buffer
	if err := write(&page, runs, others...); err != nil {
		return err
	}
	return trust.Default().WriteFile(file, page.Bytes(), 0o666)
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
