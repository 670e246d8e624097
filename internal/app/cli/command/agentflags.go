package command

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/agent/recipe"
	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/supervisor"
)

// AgentFlags holds the flags that describe an agent, for run, spawn and doctor.
type AgentFlags struct {
	Spec     supervisor.Spec
	prompt   *promptFlags
	Recipe   string
	mcp, set []string
}

// AddAgentFlags adds the flags that describe an agent.
func AddAgentFlags(cmd *cobra.Command) *AgentFlags {
	a := &AgentFlags{prompt: addPromptFlags(cmd)}
	f := cmd.Flags()
	f.StringVar(&a.Spec.Substrate, "substrate", "auto",
		"the terminal back end: auto, tmux[:SOCKET], builtin, herdr[:SOCKET], minimux or plain")
	f.StringVar(&a.Spec.Harness, "harness", "", "the agent CLI's profile (default: the command's name, or else generic)")
	f.StringVar(&a.Spec.Policy, "policy", "", "a policy `file`, or the preset workspace or read-only")
	MarkFlag(cmd, "policy", ChecksOwnPath) // it may name a preset, not a file
	AcceptFlag(cmd, &a.Spec.Accept)
	f.StringVar(&a.Spec.Dir, "dir", "", "the agent's `directory` (default: the current one)")
	f.StringArrayVar(&a.Spec.Env, "env", nil, "pass a variable, as `NAME[=VALUE]`; use NAME alone for a secret")
	f.StringSliceVar(&a.Spec.Skills, "skill", nil,
		"brief the agent with the skills that have these `ids`, from ./skills or your own")
	f.StringArrayVar(&a.mcp, "mcp", nil,
		"have the agent CLI start an MCP server, as `NAME=PROGRAM`; repeat NAME to add an argument")
	f.StringVar(&a.Spec.Restart, "restart", "", "when to restart the agent: never, on-failure or always (default: never)")
	f.StringVar(&a.Recipe, "recipe", "",
		"take the agent from a `recipe`: a file, or SKILL/RECIPE; other flags override it")
	f.StringArrayVar(&a.set, "set", nil, "give the recipe a value, as `NAME=VALUE`")
	f.StringVar(&a.Spec.Identity, "identity", "",
		"an Olimpyx participant home `directory` (default: an identity on the embedded hub)")
	f.StringArrayVar(&a.Spec.Artifacts, "artifact", nil, "keep the files at this `path` or glob when the run ends")
	WaiveFlag(cmd, &a.Spec.Waivers)
	DurationFlag(cmd, &a.Spec.Timeout, "timeout", 0, "end a run that lasts this long")
	addCapFlags(cmd, &a.Spec)
	addCheckFlags(cmd, &a.Spec)
	addCloneFlags(cmd, &a.Spec)
	PodTemplateFlag(cmd, &a.Spec.PodTemplate)
	addSeatFlags(cmd, &a.Spec.Seat)
	CompleteFlag(cmd, "substrate", append(spec.Hosting, spec.Plain)...)
	CompleteFlag(cmd, "restart", lifecycle.Never, lifecycle.OnFailure, lifecycle.Always)
	return a
}

// Build returns the Spec that the flags describe. command is empty if the flags name a recipe.
func (a *AgentFlags) Build(command []string) (s supervisor.Spec, err error) {
	s = a.Spec
	s.Command = command
	if err := checkSeatFlags(s.Seat); err != nil {
		return s, err
	}
	s.MCP = map[string][]string{}
	for _, entry := range a.mcp {
		name, word, ok := strings.Cut(entry, "=")
		if !ok {
			return s, exit.Usagef("--mcp takes NAME=PROGRAM")
		}
		s.MCP[name] = append(s.MCP[name], word)
	}
	s.Prompt, err = a.prompt.read()
	if err != nil {
		return s, err
	}
	s, err = a.withRecipe(s)
	if err != nil {
		return s, err
	}
	s.Prompt, err = a.prompt.withInput(s.Prompt)
	return s, err
}

// LoadRecipe reads a recipe, given as a file or as SKILL/RECIPE, from the current directory.
func LoadRecipe(ref string) (recipe.Recipe, error) {
	here, err := os.Getwd()
	if err != nil {
		return recipe.Recipe{}, err
	}
	return recipe.Roots(here).Load(ref, here)
}

// withRecipe loads the recipe, if there is one, and overrides its settings with the flags.
func (a *AgentFlags) withRecipe(flags supervisor.Spec) (supervisor.Spec, error) {
	if a.Recipe == "" {
		if len(a.set) > 0 {
			return flags, exit.Usagef("--set gives a value to a --recipe")
		}
		return flags, nil
	}
	values, err := recipe.ParseValues(a.set)
	if err != nil {
		return flags, exit.Usagef("--set %w", err)
	}
	r, err := LoadRecipe(a.Recipe)
	if err != nil {
		return flags, err
	}
	dir, err := filepath.Abs(flags.Dir)
	if err != nil {
		return flags, err
	}
	r.Clone = r.Clone || flags.Clone
	s, err := r.Spec(values, dir)
	if err != nil {
		return flags, fmt.Errorf("%s: %w", r.Path, err)
	}
	s.Name = flags.Name
	s.Substrate = flags.Substrate
	s.Identity = flags.Identity
	s.PodTemplate = flags.PodTemplate
	s.Accept = flags.Accept
	s.Waivers = flags.Waivers
	s.Seat.MayQAAccept, s.Seat.WriteScope = flags.Seat.MayQAAccept, flags.Seat.WriteScope
	s.Harness = cmp.Or(flags.Harness, s.Harness)
	s.Policy = cmp.Or(flags.Policy, s.Policy)
	s.Prompt = cmp.Or(flags.Prompt, s.Prompt)
	s.Restart = cmp.Or(flags.Restart, s.Restart)
	s.Timeout = cmp.Or(flags.Timeout, s.Timeout)
	s.Check = cmp.Or(flags.Check, s.Check)
	s.Attempts = cmp.Or(flags.Attempts, s.Attempts)
	s.CheckTimeout = cmp.Or(flags.CheckTimeout, s.CheckTimeout)
	s.MaxCost = cmp.Or(flags.MaxCost, s.MaxCost)
	s.MaxTokens = cmp.Or(flags.MaxTokens, s.MaxTokens)
	s.Base = cmp.Or(flags.Base, s.Base)
	s.Setup = cmp.Or(flags.Setup, s.Setup)
	s.Copy = slices.Concat(s.Copy, flags.Copy)
	s.Env = slices.Concat(s.Env, flags.Env)
	s.Artifacts = slices.Concat(s.Artifacts, flags.Artifacts)
	s.Skills = slices.Concat(s.Skills, flags.Skills)
	maps.Copy(s.MCP, flags.MCP)
	s.Typed = typedIn(flags)
	return s, nil
}

// typedIn lists the grants that came from flags and not from the recipe.
// The operator typed them, so they need no consent.
func typedIn(flags supervisor.Spec) (typed []string) {
	for key, given := range map[string]bool{
		resolve.TypedPolicy: flags.Policy != "", "harness": flags.Harness != "",
		"restart": flags.Restart != "", "timeout": flags.Timeout != 0,
		spec.ChangeCheck: flags.Check != "", spec.ChangeAttempts: flags.Attempts != 0,
		spec.ChangeCheckTimeout: flags.CheckTimeout != 0, spec.ChangeSetup: flags.Setup != "",
		spec.ChangeClone:     flags.Clone,
		resolve.TypedMaxCost: flags.MaxCost != 0, resolve.TypedMaxTokens: flags.MaxTokens != 0,
	} {
		if given {
			typed = append(typed, key)
		}
	}
	for _, entry := range flags.Env {
		name, _, _ := strings.Cut(entry, "=")
		typed = append(typed, resolve.TypedEnv+name)
	}
	for _, path := range flags.Copy {
		typed = append(typed, resolve.TypedCopy+path)
	}
	for _, id := range flags.Skills {
		typed = append(typed, resolve.TypedSkill+strings.TrimSpace(id))
	}
	slices.Sort(typed)
	return typed
}
