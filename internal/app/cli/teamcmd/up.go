package teamcmd

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/app/team"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/supervisor"
)

// upFlags holds the flags of `belay up`.
type upFlags struct {
	dryRun, asJSON bool
	substrate      string
	podTemplate    string
	accept         supervisor.Acceptance
	waivers        map[string]string
}

// Up returns the command `belay up`.
func Up() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up [FILE]",
		Short: "Start or update a team to match its file",
		Long: "Start the agents of a team file, by default belay.toml. They start in parallel, except where the\n" +
			"file sets an order. Healthy agents whose settings are unchanged keep running, others are\n" +
			"replaced, and agents that are no longer in the file are stopped. An agent that needs others\n" +
			"starts when they have finished well, so the command waits for them.\n\n" +
			"If any file has an error, nothing starts. An agent that the hub has stopped stays down until you\n" +
			"run belay restart.",
		Example:     "  belay up\n  belay up review.toml --dry-run\n  belay up --wait --timeout 30m --out results",
		Annotations: command.Traits(command.PathArgument),
		Args:        cobra.MaximumNArgs(1),
	}
	var u upFlags
	f := cmd.Flags()
	f.BoolVar(&u.dryRun, "dry-run", false, "say what would change, and change nothing")
	f.BoolVar(&u.asJSON, "json", false, "print JSON")
	f.StringVar(&u.substrate, "substrate", "", "the terminal back end for agents that name none (default: auto)")
	command.CompleteFlag(cmd, "substrate", spec.Hosting...)
	command.PodTemplateFlag(cmd, &u.podTemplate)
	command.AcceptFlag(cmd, &u.accept)
	command.WaiveFlag(cmd, &u.waivers)
	wait := f.Bool("wait", false, "wait until the team is done, then stop it; the exit codes are the same as for run")
	command.MarkFlag(cmd, "wait", command.Foreground)
	waited := addWaitFlags(cmd, &u)
	cmd.MarkFlagsMutuallyExclusive("wait", "dry-run")
	cmd.RunE = command.WithClient(func(ctx context.Context, c *supervisor.Client, args []string) error {
		ctx = command.SayingLeftOut(ctx)
		if *wait {
			return waited.run(ctx, c, args)
		}
		if i := slices.IndexFunc(waitOnlyFlags, f.Changed); i >= 0 {
			return exit.Usagef("--%s needs --wait", waitOnlyFlags[i])
		}
		reconciler, err := openTeam(c, args)
		if err != nil {
			return err
		}
		changes, err := u.plan(ctx, reconciler)
		if err != nil || u.dryRun {
			return err
		}
		defer command.SayPodTrouble(ctx, c, reconciler.Names()...)()
		if err := reconciler.Up(ctx, changes, false); err != nil {
			return err
		}
		for _, change := range changes {
			if change.Status != nil && change.Host == "" {
				command.MentionLeftOut(*change.Status)
			}
		}
		return reportChanges(reconciler, changes, u.asJSON, "are not up")
	})
	return cmd
}

// plan returns the changes to make, or an error if any of them cannot be made. For a dry run, it also prints them.
func (u upFlags) plan(ctx context.Context, reconciler *team.Reconciler) ([]*team.Change, error) {
	inPods := false
	for i := range reconciler.Agents {
		a := &reconciler.Agents[i]
		if a.Substrate == "" && u.substrate != "" {
			a.Typed = []string{"substrate"}
		}
		a.Substrate = cmp.Or(a.Substrate, u.substrate)
		if remote.IsCluster(reconciler.Place(*a).Host()) {
			a.PodTemplate, inPods = u.podTemplate, true
		}
		a.Accept = u.accept
		a.Waivers = u.waivers
	}
	if u.podTemplate != "" && !inPods {
		return nil, exit.Usagef("--pod-template is for agents in a cluster, and the team has none")
	}
	changes, err := reconciler.Plan(ctx)
	if err != nil {
		return nil, err
	}
	var refused bool
	for _, change := range changes {
		exit.Error{Err: change.Err}.Report(os.Stderr)
		refused = refused || change.Err != nil
		for _, grant := range change.Wider {
			render.Say("%s: grants more access: %s", change.Name, scrub.Line(grant.String(), 400))
		}
	}
	if u.dryRun && !u.asJSON {
		err = printPlan(changes)
	}
	unaccepted := team.Unaccepted(changes)
	if u.dryRun || refused || unaccepted != nil {
		err = cmp.Or(reportChanges(reconciler, changes, u.asJSON, "cannot start, so nothing was changed"), err)
	}
	if u.dryRun {
		exit.Error{Err: unaccepted}.Report(os.Stderr)
		return changes, err
	}
	return changes, cmp.Or(err, unaccepted)
}
