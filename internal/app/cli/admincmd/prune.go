package admincmd

import (
	"context"
	"encoding"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/retention"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
	"github.com/belay/belay/supervisor"
)

func pruneCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Delete old traces and recordings, or set how much to keep",
		Long: "Limit each agent's traces and recordings by size and age, as the supervisor does every hour. The\n" +
			"oldest are deleted first, and the rest still verify. A flag overrides a limit once, or\n" +
			"permanently with --save. A limit of 0 means no limit.",
		Example: "  belay store prune --dry-run\n  belay store prune --recording-age 3d --trace-size 64MB --save",
		Args:    cobra.NoArgs,
	}
	var limits retention.Limits
	flags := map[string]encoding.TextUnmarshaler{
		"trace-age": &limits.Traces.Age, "trace-size": &limits.Traces.Size, "recording-age": &limits.Recordings.Age,
		"recording-size": &limits.Recordings.Size,
	}
	f := cmd.Flags()
	usual := retention.Default()
	f.String("trace-age", "",
		fmt.Sprintf("keep earlier runs and trace segments for this `duration` (initially %s)", inDays(usual.Traces.Age)))
	f.String("trace-size", "", fmt.Sprintf("keep this `size` of traces for each agent (initially %s)", usual.Traces.Size))
	f.String("recording-age", "",
		fmt.Sprintf("keep recordings for this `duration` (initially %s)", inDays(usual.Recordings.Age)))
	f.String("recording-size", "",
		fmt.Sprintf("keep this `size` of recordings for each agent (initially %s)", usual.Recordings.Size))
	save := f.Bool("save", false, "save these limits")
	dryRun := f.Bool("dry-run", false, "list what would be deleted, and delete nothing")
	asJSON := command.JSONFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("save", "dry-run")
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, _ []string) error {
		dir, err := statedir.Default()
		if err == nil {
			limits, err = retention.Load(dir)
		}
		if err != nil {
			return err
		}
		for name, into := range flags {
			if flag := f.Lookup(name); flag.Changed {
				if err := into.UnmarshalText([]byte(flag.Value.String())); err != nil {
					return exit.Usagef("--%s: %w", name, err)
				}
			}
		}
		all, err := c.Prune(ctx, limits, *dryRun) // first, since it may make the room to save them
		if err == nil && *save {
			err = limits.Save(dir)
		}
		if err != nil {
			return err
		}
		return printPruned(limits, all, *dryRun, *asJSON)
	})
	return cmd
}

func printPruned(limits retention.Limits, all []supervisor.Pruned, dryRun, asJSON bool) error {
	var err error
	if asJSON {
		err = render.JSON(struct {
			Limits retention.Limits    `json:"limits"`
			Agents []supervisor.Pruned `json:"agents"`
		}{limits, all})
	} else {
		render.Say("each agent keeps traces of %s and %s, and recordings of %s and %s",
			inDays(limits.Traces.Age), limits.Traces.Size, inDays(limits.Recordings.Age), limits.Recordings.Size)
		if len(all) == 0 {
			render.Say("nothing is past that")
		}
	}
	verb := "removed"
	if dryRun {
		verb = "would remove"
	}
	for _, r := range all {
		if !asJSON {
			runs := evidence.Count(r.Runs, "run")
			segments := evidence.Count(r.Segments, "trace segment")
			recordings := evidence.Count(r.Recordings, "recording")
			megabytes := float64(r.Bytes) / (1 << 20)
			fmt.Printf("%s: %s %s, %s and %s, of %.1f MB\n", r.Agent, verb, runs, segments, recordings, megabytes)
		}
		if r.Error != "" {
			render.Say("%s: %s", r.Agent, scrub.Line(r.Error, 2000))
			err = exit.Error{Code: exit.CodeFailure}
		}
	}
	return err
}

func inDays(d policies.Duration) string {
	const day = 24 * time.Hour
	if d.Duration > 0 && d.Duration%day == 0 {
		return fmt.Sprintf("%dd", d.Duration/day)
	}
	return d.String()
}
