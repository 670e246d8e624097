package admincmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/agent/preflight"
	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/clusterdoctor"
	"github.com/belay/belay/internal/app/doctor"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/hostrules"
	"github.com/belay/belay/supervisor"
)

// Doctor returns the command `belay doctor`.
func Doctor() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [flags] [-- COMMAND...]",
		Short: "Check that agents can start here, and say how to fix what fails",
		Long: "Run the pre-launch checks for a command, without starting it. The flags are the same as for\n" +
			"spawn. With no command, check this host and each known agent CLI that is on PATH. The exit code\n" +
			"is 1 if a check fails.\n\n" +
			"With --host k8s://NAMESPACE, check the installation in that cluster: the rights, the controller,\n" +
			"the image, the sandbox and the network. That starts one pod, and removes it.",
		Example: "  belay doctor\n  belay doctor --policy qa.toml --identity ~/qa -- codex\n" +
			"  belay doctor --team belay.toml\n  belay doctor --host k8s://agents",
	}
	flags := command.AddAgentFlags(cmd)
	asJSON := command.JSONFlag(cmd)
	name := cmd.Flags().String("name", "doctor", "check the login and budget of this agent")
	file := cmd.Flags().String("team", "", "check each agent of a team `file`")
	cmd.MarkFlagsMutuallyExclusive("team", "recipe")
	profile := cmd.Flags().String("print", "",
		"only print the `profile` that allows level full: apparmor, or seccomp for a container")
	_ = cmd.RegisterFlagCompletionFunc("print", // the flag exists
		cobra.FixedCompletions(hostrules.ProfileNames, cobra.ShellCompDirectiveNoFileComp))
	check := command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		var checks []supervisor.Check
		var err error
		switch {
		case remote.IsCluster(c.Host()):
			checks, err = diagnoseCluster(ctx, cmd, c.Host(), args)
		case *file != "":
			checks, err = doctor.Team(ctx, c, *file, flags.Spec)
		default:
			checks, err = diagnose(ctx, c, flags, *name, args)
		}
		if err != nil {
			return err
		}
		failed := preflight.Err(checks) != nil
		if *asJSON {
			err = render.JSON(struct {
				Ready  bool               `json:"ready"`
				Checks []supervisor.Check `json:"checks"`
			}{!failed, checks})
		} else {
			err = printChecks(checks)
		}
		if failed {
			return exit.Error{Code: exit.CodeFailure}
		}
		return err
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("print") {
			return printProfile(*profile)
		}
		return check(cmd, args)
	}
	return cmd
}

func printProfile(name string) error {
	text, err := hostrules.Profile(name)
	if err != nil {
		return exit.Usagef("%v", err)
	}
	_, err = fmt.Print(text)
	return err
}

// diagnose checks the agent that the flags and the command describe. If they describe none, it checks the host.
func diagnose(
	ctx context.Context, c *supervisor.Client, flags *command.AgentFlags, name string, argv []string,
) ([]supervisor.Check, error) {
	spec, err := flags.Build(argv)
	if err != nil {
		return nil, err
	}
	spec.Name = name
	if len(argv) > 0 || flags.Recipe != "" || flags.Spec.Harness != "" {
		return doctor.Agent(ctx, c, spec), nil
	}
	return doctor.Host(ctx, c, spec)
}

// diagnoseCluster checks an installation, and that its image has the command's program.
func diagnoseCluster(ctx context.Context, cmd *cobra.Command, host string, argv []string) ([]supervisor.Check, error) {
	cluster, err := remote.ParseCluster(host)
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Name != "host" && flag.Name != "json" {
			err = exit.Usagef("--%s does not apply to a cluster: there, doctor checks the installation", flag.Name)
		}
	})
	if err != nil {
		return nil, err
	}
	var program string
	if len(argv) > 0 {
		program = argv[0]
	}
	return clusterdoctor.Check(ctx, cluster, program), nil
}

func printChecks(checks []supervisor.Check) error {
	w := render.NewTable()
	for _, c := range checks {
		fmt.Fprintf(w, "%s\t%s\t%s\n", c.Result, c.Name, render.DescribeCheck(c))
		if c.Fix != "" && c.Result != run.Waived {
			fmt.Fprintf(w, "\t\tfix: %s\n", scrub.Line(c.Fix, 2000))
		}
	}
	return w.Flush()
}
