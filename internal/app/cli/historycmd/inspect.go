package historycmd

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/supervisor"
)

var inspectViews = []string{"recipe", "trace", "control"}

// Inspect returns the command `belay inspect`.
func Inspect() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "inspect NAME recipe|trace|control",
		Short: "Show a run's saved launch settings, its trace, or the commands it was sent",
		Example: "  belay inspect dev recipe\n  belay inspect dev trace --generation 1 --limit 0 --json\n" +
			"  belay inspect dev control",
		ValidArgsFunction: command.CompleteAgentThen(inspectViews...),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 || !slices.Contains(inspectViews, args[1]) {
				return errors.New("inspect takes an agent's name, and then recipe, trace or control")
			}
			return nil
		},
	}
	asJSON := command.JSONFlag(cmd)
	generation := generationFlag(cmd)
	limit := cmd.Flags().Uint16("limit", 100, "show the last `N` records, or with 0 all")
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		n, err := pickRun(ctx, c, args[0], *generation)
		if err != nil {
			return err
		}
		in, err := c.Inspect(ctx, args[0], n, int(*limit))
		switch view := args[1]; {
		case err != nil:
			return err
		case view == "recipe":
			return render.JSON(in.Recipe)
		case view == "trace" && *asJSON:
			return render.JSON(in.Trace)
		case view == "trace":
			return printExcerpt(in.Trace)
		case *asJSON:
			return render.JSON(struct {
				Actions map[string]spec.Action `json:"actions,omitempty"`
				supervisor.Excerpt
			}{in.Recipe.Actions, in.Control})
		}
		if names := slices.Sorted(maps.Keys(in.Recipe.Actions)); len(names) > 0 {
			fmt.Println("declared actions:", scrub.Text(strings.Join(names, ", ")))
		}
		return printExcerpt(in.Control)
	})
	return cmd
}

func printExcerpt(x supervisor.Excerpt) error {
	for _, e := range x.Records {
		if err := render.Event(e); err != nil {
			return err
		}
	}
	extent := fmt.Sprintf("all %d records", x.Total)
	if x.Omitted > 0 {
		extent = fmt.Sprintf("the last %d of %d records (--limit 0 shows all)", len(x.Records), x.Total)
	}
	if x.Pruned > 0 {
		extent = fmt.Sprintf("%d records of the trace were pruned; of the rest, %s", x.Pruned, extent)
	}
	if x.Damage != "" {
		return fmt.Errorf("%s that can be read; the rest is damaged: %s", extent, x.Damage)
	}
	if !x.Ended {
		extent += " so far"
	}
	render.Say("%s", extent)
	return nil
}
