package admincmd

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/agent/preflight"
	"github.com/belay/belay/internal/agent/recipe"
	"github.com/belay/belay/internal/agent/tool"
	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/supervisor"
)

// Tool returns the command `belay tool`.
func Tool() *cobra.Command {
	cmd := command.Group("tool", "Offer recipes as tools in belay mcp")
	cmd.AddCommand(toolAddCommand(), toolListCommand(), &cobra.Command{
		Use:     "rm NAME",
		Short:   "Remove a tool, but not its recipe",
		Example: "  belay tool rm review",
		Args:    cobra.ExactArgs(1),
		RunE:    withRegistry(func(g tool.Registry, args []string) error { return tool.Remove(g.State, args[0]) }),
	})
	return cmd
}

func withRegistry(body func(tool.Registry, []string) error) command.RunE {
	return command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		dir, err := statedir.Default()
		if _, inside := command.OwnKeeper(); inside {
			return errors.New("only the operator can see and change the tools, from outside a sandbox")
		} else if err != nil {
			return err
		}
		return body(tool.Registry{State: dir, Ready: func(s supervisor.Spec) ([]run.Check, error) {
			return c.Ready(ctx, s)
		}}, args)
	})
}

func toolAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME --from RECIPE",
		Short: "Add or replace a tool that starts an agent from a recipe",
		Args:  cobra.ExactArgs(1),
		Long: "Save a reference to a recipe as a tool. The recipe's arguments become the tool's typed\n" +
			"arguments. Each step is reported. If a step fails before the tool is saved, an existing tool\n" +
			"with that name is kept.",
		Example: "  belay tool add review --from shop/reviewer --default depth=2",
	}
	f := cmd.Flags()
	asJSON := command.JSONFlag(cmd)
	from := f.String("from", "", "the `recipe`: a file, or SKILL/RECIPE")
	dir := f.String("dir", ".", "the `directory` of the agents that it starts")
	defaults := f.StringArray("default", nil, "give an argument a default, as `NAME=VALUE`")
	_ = cmd.MarkFlagRequired("from")
	cmd.RunE = withRegistry(func(g tool.Registry, args []string) error {
		here, err := os.Getwd()
		if err != nil {
			return err
		}
		t := spec.Tool{
			Name:     args[0],
			Recipe:   *from,
			Project:  fspath.Real(here),
			Dir:      fspath.Real(recipe.Path(here, *dir)),
			Defaults: map[string]string{},
		}
		values, err := recipe.ParseValues(*defaults)
		if err != nil {
			return exit.Usagef("--default %w", err)
		}
		for name, value := range values {
			t.Defaults[name] = fmt.Sprint(value)
		}
		report := g.Add(t)
		err = render.Result(report, nil, *asJSON, func(r tool.Report) {
			for _, step := range r.Steps {
				fmt.Printf("%-4s  %-8s  %s\n", step.Result, step.Name, scrub.Line(step.Detail, 2000))
			}
		})
		if failed := preflight.Err(report.Steps); !report.Saved {
			return hint.With(fmt.Errorf("no tool was added or changed: %w", failed), "%s", hint.Of(failed))
		} else if failed != nil {
			render.Say("%s is saved, but not callable from this shell: %s", t.Name, hint.Of(failed))
		}
		return err
	})
	return cmd
}

func toolListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the tools, and whether each is callable now",
		Example: "  belay tool list --json",
		Args:    cobra.NoArgs,
	}
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = withRegistry(func(g tool.Registry, _ []string) error {
		tools, err := tool.Load(g.State)
		if err != nil {
			return err
		}
		reports := []tool.Report{}
		for _, t := range tools {
			reports = append(reports, g.Check(t))
		}
		if *asJSON {
			return render.JSON(reports)
		}
		if len(tools) == 0 {
			render.Say("there are none; belay tool add NAME --from RECIPE makes one")
		}
		w := render.NewTable()
		for _, r := range reports {
			verdict := "callable"
			if err := preflight.Err(r.Steps); err != nil {
				verdict = "not callable: " + err.Error()
			}
			fmt.Fprintf(w, "%s\t%s\t%s\n", r.Name, scrub.Line(r.Recipe, 400), scrub.Line(verdict, 2000))
		}
		return w.Flush()
	})
	return cmd
}
