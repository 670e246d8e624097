package teamcmd

import (
	"cmp"
	"context"
	"fmt"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/cli/command"
	"github.com/belay/belay/internal/app/cli/render"
	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/app/launch"
	"github.com/belay/belay/internal/app/team"
	"github.com/belay/belay/supervisor"
)

// waitFlags holds the flags of `belay up --wait`.
type waitFlags struct {
	*upFlags
	goal    team.Goal
	timeout time.Duration
	out     *command.OutFlags
}

// waitOnlyFlags are the flags that need --wait.
var waitOnlyFlags = []string{"until", "keep-going", "settle", "timeout", "out", "events"}

func addWaitFlags(cmd *cobra.Command, u *upFlags) *waitFlags {
	w := &waitFlags{upFlags: u, out: command.AddOutFlags(cmd)}
	cmd.Flags().StringArrayVar(&w.goal.Until, "until", nil, "with --wait, finish when the agent with this `name` ends")
	cmd.Flags().BoolVar(&w.goal.KeepGoing, "keep-going", false,
		"with --wait, let the other agents finish after one fails; those that need it are skipped")
	command.DurationFlag(cmd, &w.goal.Settle, "settle", 10*time.Second,
		"with --wait and no --until, finish when all agents have been idle this long")
	command.DurationFlag(cmd, &w.timeout, "timeout", 0, "with --wait, fail if the team is not done after this long")
	return w
}

// run runs the team as a job, and writes the evidence whatever has failed.
func (w *waitFlags) run(ctx context.Context, c *supervisor.Client, args []string) error {
	waiting, hurried, release := w.limit(ctx)
	defer release()
	if w.timeout > 0 {
		defer c.GiveUpAfter(w.timeout)()
	}
	if err := w.out.Open(c); err != nil {
		return exit.Refused(err)
	}
	// Survey comes first so that the supervisor exits with this command, even if only the export needs it.
	if _, err := c.Survey(ctx); err != nil {
		return exit.Refused(err)
	}
	r, plan, err := w.prepare(waiting, c, args)
	if err != nil {
		// No agent can have this name, so the evidence holds only the refusal.
		const name = "team file"
		result := exit.Refused(cmp.Or(context.Cause(waiting), err))
		return w.out.Close(ctx, result, []string{name}, exit.Outcome(name, err, nil))
	}
	for _, a := range r.Agents {
		if a.Host != "" && (w.out.Dir != "" || w.out.Events != "") {
			render.Say("%s: its events and evidence stay on %s; see belay --host %[2]s export", a.Name, a.Host)
		}
	}
	w.out.Follow(ctx, r.Names()...)
	job := team.Job{Team: r, Goal: w.goal}
	result := job.Run(ctx, waiting, hurried, plan)
	stopErr := reportChanges(r, job.Stops, w.asJSON, "did not go down cleanly")
	return w.out.Close(ctx, cmp.Or(result, stopErr), r.Names(), job.Outcomes...)
}

func (w *waitFlags) prepare(
	ctx context.Context, c *supervisor.Client, args []string,
) (*team.Reconciler, []*team.Change, error) {
	r, err := openTeam(c, args)
	if err != nil {
		return nil, nil, err
	}
	if err := w.goal.Check(r.Team); err != nil {
		return nil, nil, err
	}
	plan, err := w.plan(ctx, r)
	return r, plan, err
}

// limit returns two contexts. waiting ends at the timeout or the first signal, with the command's error as its cause.
// hurried ends at the second signal.
func (w *waitFlags) limit(ctx context.Context) (waiting, hurried context.Context, release func()) {
	hurried, hurry := context.WithCancel(ctx)
	waiting, interrupt := context.WithCancelCause(ctx)
	if w.timeout > 0 {
		time.AfterFunc(w.timeout, func() {
			interrupt(exit.Error{Err: fmt.Errorf("the team was not done after %v", w.timeout), Code: exit.CodeTimeout})
		})
	}
	first := func(sig syscall.Signal) {
		interrupt(exit.Error{Err: fmt.Errorf("the team was stopped by a signal (%v)", sig), Code: 128 + int(sig)})
	}
	again := func(syscall.Signal) { hurry() }
	return waiting, hurried, launch.CatchInterrupts(first, again)
}
