package teamcmd

import (
	"context"
	"fmt"
	"os"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/agent/recipe"
	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/scrub"
)

// Recipe returns the command `belay recipe`.
func Recipe() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "recipe",
		Short:   "List or check recipes, which are reusable agent definitions",
		Args:    cobra.NoArgs,
		Example: "  belay recipe list\n  belay recipe check shop/coder",
		RunE:    func(*cobra.Command, []string) error { return exit.Usagef("recipe takes list or check") },
	}
	cmd.AddCommand(recipeListCommand(), recipeCheckCommand())
	return cmd
}

func recipeCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check RECIPE",
		Short:   "Check a recipe, and print it with the recipes that it builds on",
		Example: "  belay recipe check coder.toml\n  belay recipe check shop/coder --json",
		Args:    cobra.ExactArgs(1),
	}
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = command.Act(func(_ context.Context, args []string) error {
		r, err := command.LoadRecipe(args[0])
		if err != nil {
			return err
		}
		if *asJSON {
			return render.JSON(r)
		}
		return toml.NewEncoder(os.Stdout).Encode(r)
	})
	return cmd
}

func recipeListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the recipes under ./skills and under belay/skills in your configuration folder",
		Example: "  belay recipe list",
		Args:    cobra.NoArgs,
	}
	asJSON := command.JSONFlag(cmd)
	cmd.RunE = command.Act(func(context.Context, []string) error {
		type row struct {
			Name        string `json:"name"`
			Description string `json:"description,omitempty"`
			Error       string `json:"error,omitempty"`
		}
		rows := []row{}
		for _, ref := range recipe.Roots(".").List() {
			if r, err := command.LoadRecipe(ref); err != nil {
				rows = append(rows, row{Name: ref, Error: "broken: " + err.Error()})
			} else {
				rows = append(rows, row{Name: ref, Description: r.Description})
			}
		}
		if *asJSON {
			return render.JSON(rows)
		}
		if len(rows) == 0 {
			render.Say("there are none; skills/SKILL/recipes/NAME.toml would be SKILL/NAME")
		}
		w := render.NewTable()
		for _, r := range rows {
			fmt.Fprintf(w, "%s\t%s\n", scrub.Line(r.Name, 200), scrub.Line(r.Description+r.Error, 400))
		}
		return w.Flush()
	})
	return cmd
}
