package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
	"github.com/belay/belay/supervisor"
)

// duration is a flag that takes what a policy file does.
type duration time.Duration

func (d *duration) Type() string { return "duration" }

func (d *duration) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

func (d *duration) Set(text string) error {
	var parsed policies.Duration
	err := parsed.UnmarshalText([]byte(text))
	*d = duration(parsed.Duration)
	return err
}

func durationFlag(cmd *cobra.Command, into *time.Duration, name string, value time.Duration, help string) {
	*into = value
	cmd.Flags().Var((*duration)(into), name, help)
}

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

// targetFlag adds --generation, and returns what makes a Target of a name.
func targetFlag(cmd *cobra.Command) func(name string) supervisor.Target {
	generation := cmd.Flags().Int("generation", 0, "refuse unless this is the agent's current generation")
	return func(name string) supervisor.Target { return supervisor.Target{Name: name, Generation: *generation} }
}

// oneName is the arguments of a command on one agent.
func oneName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("%s takes one agent's name", cmd.Name())
	}
	return nil
}

// agentFlags are those of run and spawn.
type agentFlags struct {
	spec     supervisor.Spec
	prompt   *promptFlags
	recipe   string
	mcp, set []string
}

func addAgentFlags(cmd *cobra.Command) *agentFlags {
	a, f := &agentFlags{prompt: addPromptFlags(cmd)}, cmd.Flags()
	f.StringVar(&a.spec.Substrate, "substrate", "auto", "what hosts the pane: auto, tmux[:SOCKET], builtin, herdr[:SOCKET], minimux or plain")
	f.StringVar(&a.spec.Harness, "harness", "", "the harness profile (default: by the command's name, else generic)")
	f.StringVar(&a.spec.Policy, "policy", "", "a policy `file`, or the preset workspace or read-only")
	acceptFlag(cmd, &a.spec.Accept)
	f.StringVar(&a.spec.Dir, "dir", "", "the agent's `directory` (default: the current one)")
	f.StringArrayVar(&a.spec.Env, "env", nil, "pass a variable, as `NAME[=VALUE]`; use NAME alone for a secret")
	f.StringSliceVar(&a.spec.Skills, "skill", nil, "brief the agent with the skills that have these `ids`, from ./skills or your own")
	f.StringArrayVar(&a.mcp, "mcp", nil, "have the harness start an MCP server, as `NAME=PROGRAM`; repeat a NAME to add an argument")
	f.StringVar(&a.spec.Restart, "restart", "", "never, on-failure or always (default: never)")
	f.StringVar(&a.recipe, "recipe", "", "take the agent from a `recipe`: a file, or SKILL/RECIPE; other flags override it")
	f.StringArrayVar(&a.set, "set", nil, "give the recipe a value, as `NAME=VALUE`")
	f.StringVar(&a.spec.Identity, "identity", "", "an Olimpyx participant home `directory` (default: an identity on the embedded hub)")
	f.StringArrayVar(&a.spec.Artifacts, "artifact", nil, "keep the files at this `path` or glob when the run ends")
	waiveFlag(cmd, &a.spec.Waivers)
	durationFlag(cmd, &a.spec.Timeout, "timeout", 0, "end a run that lasts this long")
	completeFlag(cmd, "substrate", append(spec.Hosting, spec.Plain)...)
	completeFlag(cmd, "restart", lifecycle.Never, lifecycle.OnFailure, lifecycle.Always)
	return a
}

// build returns the Spec for a command, or with none for the recipe.
func (a *agentFlags) build(command []string) (s supervisor.Spec, err error) {
	s = a.spec
	s.Command, s.MCP = command, map[string][]string{}
	for _, entry := range a.mcp {
		name, word, ok := strings.Cut(entry, "=")
		if !ok {
			return s, usage("--mcp takes NAME=PROGRAM")
		}
		s.MCP[name] = append(s.MCP[name], word)
	}
	if s.Prompt, err = a.prompt.read(); err != nil {
		return s, err
	}
	if s, err = a.withRecipe(s); err != nil {
		return s, err
	}
	s.Prompt, err = a.prompt.withInput(s.Prompt)
	return s, err
}
