package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/agent/recipe"
	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/supervisor"
)

func loadRecipe(ref string) (recipe.Recipe, error) {
	here, err := os.Getwd()
	if err != nil {
		return recipe.Recipe{}, err
	}
	return recipe.Roots(here).Load(ref, here)
}

// commandOrRecipe checks what an agent is to be made of.
func commandOrRecipe(cmd *cobra.Command, command []string) error {
	switch named := cmd.Flags().Changed("recipe"); {
	case named && len(command) > 0:
		return errors.New("a recipe has its own command, so give it values with --set")
	case !named && len(command) == 0:
		return fmt.Errorf("%s takes the agent's command, after --, or a --recipe", cmd.Name())
	}
	return nil
}

// withRecipe puts the flags' Spec on top of the recipe's, if they name one.
func (a *agentFlags) withRecipe(flags supervisor.Spec) (supervisor.Spec, error) {
	if a.recipe == "" {
		if len(a.set) > 0 {
			return flags, usage("--set gives a value to a --recipe")
		}
		return flags, nil
	}
	values, err := recipe.ParseValues(a.set)
	if err != nil {
		return flags, usage("--set %w", err)
	}
	r, err := loadRecipe(a.recipe)
	if err != nil {
		return flags, err
	}
	dir, err := filepath.Abs(flags.Dir)
	if err != nil {
		return flags, err
	}
	s, err := r.Spec(values, dir)
	if err != nil {
		return flags, fmt.Errorf("%s: %w", r.Path, err)
	}
	s.Name, s.Substrate, s.Identity, s.Accept, s.Waivers = flags.Name, flags.Substrate, flags.Identity, flags.Accept, flags.Waivers
	s.Harness, s.Policy, s.Prompt = cmp.Or(flags.Harness, s.Harness), cmp.Or(flags.Policy, s.Policy), cmp.Or(flags.Prompt, s.Prompt)
	s.Restart, s.Timeout, s.Env = cmp.Or(flags.Restart, s.Restart), cmp.Or(flags.Timeout, s.Timeout), slices.Concat(s.Env, flags.Env)
	s.Artifacts = slices.Concat(s.Artifacts, flags.Artifacts)
	s.Skills = slices.Concat(s.Skills, flags.Skills)
	maps.Copy(s.MCP, flags.MCP)
	s.Typed = typedIn(flags)
	return s, nil
}

// typedIn lists the grants that flags put in place of a recipe's. They are the operator's, and need no consent.
func typedIn(flags supervisor.Spec) (typed []string) {
	for key, given := range map[string]bool{
		resolve.TypedPolicy: flags.Policy != "", "harness": flags.Harness != "",
		"restart": flags.Restart != "", "timeout": flags.Timeout != 0,
	} {
		if given {
			typed = append(typed, key)
		}
	}
	for _, entry := range flags.Env {
		name, _, _ := strings.Cut(entry, "=")
		typed = append(typed, resolve.TypedEnv+name)
	}
	for _, id := range flags.Skills {
		typed = append(typed, resolve.TypedSkill+strings.TrimSpace(id))
	}
	slices.Sort(typed)
	return typed
}

func recipeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "recipe", Short: "List the recipes of skills, and check one", Args: cobra.NoArgs,
		Example: "  belay recipe list\n  belay recipe check shop/coder",
		RunE:    func(*cobra.Command, []string) error { return usage("recipe takes list or check") },
	}
	cmd.AddCommand(recipeListCommand(), recipeCheckCommand())
	return cmd
}

func recipeCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "check RECIPE", Short: "Print a recipe with all that it delegates to, or what is wrong with it",
		Example: "  belay recipe check coder.toml\n  belay recipe check shop/coder --json", Args: cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = act(func(_ context.Context, args []string) error {
		r, err := loadRecipe(args[0])
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(r)
		}
		return toml.NewEncoder(os.Stdout).Encode(r)
	})
	return cmd
}

func recipeListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List the recipes under ./skills and under belay/skills in your configuration folder",
		Example: "  belay recipe list", Args: cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = act(func(context.Context, []string) error {
		type row struct {
			Name        string `json:"name"`
			Description string `json:"description,omitempty"`
			Error       string `json:"error,omitempty"`
		}
		rows := []row{}
		for _, ref := range recipe.Roots(".").List() {
			if r, err := loadRecipe(ref); err != nil {
				rows = append(rows, row{Name: ref, Error: "broken: " + err.Error()})
			} else {
				rows = append(rows, row{Name: ref, Description: r.Description})
			}
		}
		if *asJSON {
			return printJSON(rows)
		}
		if len(rows) == 0 {
			say("there are none; skills/SKILL/recipes/NAME.toml would be SKILL/NAME")
		}
		w := newTable()
		for _, r := range rows {
			fmt.Fprintf(w, "%s\t%s\n", scrub.Line(r.Name, 200), scrub.Line(r.Description+r.Error, 400))
		}
		return w.Flush()
	})
	return cmd
}
