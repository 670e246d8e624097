package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/agent/preflight"
	"github.com/belay/belay/internal/app/systemd"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/supervisor"
)

// waivers is a flag that takes CHECK=REASON.
type waivers struct{ into *map[string]string }

func (waivers) Type() string   { return "waiver" }
func (waivers) String() string { return "" }

func (w waivers) Set(text string) error {
	name, reason, _ := strings.Cut(text, "=")
	if strings.TrimSpace(reason) == "" {
		return errors.New("a waiver needs a reason: write CHECK=REASON")
	}
	if *w.into == nil {
		*w.into = map[string]string{}
	}
	(*w.into)[name] = reason
	return nil
}

func waiveFlag(cmd *cobra.Command, into *map[string]string) {
	cmd.Flags().Var(waivers{into}, "waive", "go on if the check tier or auth fails, as `CHECK=REASON`; the reason is recorded")
}

// harnessNames are those that doctor looks for when it is given no command.
var harnessNames = []string{"claude", "codex", "gemini", "opencode", "pi"}

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "doctor [flags] [-- COMMAND...]", Short: "Check that an agent could be launched here, and say how to mend what fails",
		Long: "Make the checks of the readiness gate for a command and the flags of spawn, and start nothing.\n" +
			"With no command, check this host, and each known harness that is on PATH. The exit code is 1 if a check fails.",
		Example: "  belay doctor\n  belay doctor --policy qa.toml --identity ~/qa -- codex\n  belay doctor --team belay.toml",
	}
	flags, asJSON := addAgentFlags(cmd), jsonFlag(cmd)
	name := cmd.Flags().String("name", "doctor", "the agent whose login and budget to look at")
	file := cmd.Flags().String("team", "", "check each agent of a team `file`")
	cmd.MarkFlagsMutuallyExclusive("team", "recipe")
	cmd.RunE = withClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		var checks []supervisor.Check
		var err error
		if *file != "" {
			checks, err = diagnoseTeam(ctx, c, flags, *file)
		} else {
			checks, err = diagnose(ctx, c, flags, *name, args)
		}
		if err != nil {
			return err
		}
		failed := preflight.Err(checks) != nil
		if *asJSON {
			err = printJSON(struct {
				Ready  bool               `json:"ready"`
				Checks []supervisor.Check `json:"checks"`
			}{!failed, checks})
		} else {
			err = printChecks(checks)
		}
		if failed {
			return failure{code: exitFailure}
		}
		return err
	})
	return cmd
}

func diagnose(ctx context.Context, c *supervisor.Client, flags *agentFlags, name string, command []string) (all []supervisor.Check, err error) {
	check := func(command []string) []supervisor.Check {
		spec, bad := flags.build(command)
		if err = errors.Join(err, bad); bad != nil {
			return nil
		}
		spec.Name = name
		checks, wrong := c.Ready(ctx, spec)
		if wrong != nil {
			return []supervisor.Check{preflight.Outcome("launch", "", wrong)}
		}
		return checks
	}
	if len(command) > 0 || cmp.Or(flags.recipe, flags.spec.Harness) != "" {
		return check(command), err
	}
	if flags.spec.Dir == "" {
		// The host is the question, and an SSH login lands where no agent may run.
		if flags.spec.Dir, err = os.MkdirTemp("", "belay-doctor-"); err != nil {
			return nil, err
		}
		defer os.RemoveAll(flags.spec.Dir)
	}
	ofHarness := func(c supervisor.Check) bool { return c.Name == "harness" || c.Name == "auth" }
	for _, c := range check([]string{"sh"}) {
		if !ofHarness(c) {
			all = append(all, c)
		}
	}
	if o, err := c.Status(ctx, supervisor.Target{}); err == nil {
		all = append(all, systemd.Logout(ctx, o.SupervisorPID))
	}
	if dir, err := statedir.Default(); err == nil {
		all = append(all, preflight.Disk(dir)...)
	}
	for _, program := range harnessNames {
		if _, missing := exec.LookPath(program); missing == nil {
			for _, c := range check([]string{program}) {
				if ofHarness(c) {
					all = append(all, c)
				}
			}
		}
	}
	return all, err
}

// diagnoseTeam puts its agent's name before that of each check.
func diagnoseTeam(ctx context.Context, c *supervisor.Client, flags *agentFlags, file string) (all []supervisor.Check, err error) {
	crew, err := loadCrew(c, []string{file})
	if err == nil {
		err = crew.Admit(flags.spec.Accept)
	}
	if err != nil {
		return nil, err
	}
	for _, a := range crew.Agents {
		a.Substrate, a.Waivers = cmp.Or(a.Substrate, flags.spec.Substrate), flags.spec.Waivers
		checks, wrong := crew.Place(a).Ready(ctx, a.Spec)
		if wrong != nil {
			checks = []supervisor.Check{preflight.Outcome("launch", "", wrong)}
		}
		for _, check := range checks {
			check.Name = a.Name + "/" + check.Name
			all = append(all, check)
		}
	}
	return all, nil
}

func describeCheck(c supervisor.Check) string {
	if c.Result == run.Waived {
		return scrub.Line(c.Detail+"; waived: "+c.Waiver, 2000)
	}
	return scrub.Line(c.Detail, 2000)
}

func printChecks(checks []supervisor.Check) error {
	w := newTable()
	for _, c := range checks {
		if fmt.Fprintf(w, "%s\t%s\t%s\n", c.Result, c.Name, describeCheck(c)); c.Fix != "" && c.Result != run.Waived {
			fmt.Fprintf(w, "\t\tfix: %s\n", scrub.Line(c.Fix, 2000))
		}
	}
	return w.Flush()
}
