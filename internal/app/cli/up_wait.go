package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app/team"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

// teamRun is one `belay up --wait`.
type teamRun struct {
	*upFlags
	goal    team.Goal
	timeout time.Duration
	out     *outFlags

	crew *team.Crew
	// outcomes are those of the agents that the command's failure is due to.
	outcomes []supervisor.Outcome
}

// waitFlags are those that only --wait takes.
var waitFlags = []string{"until", "settle", "timeout", "out", "events"}

func addWaitFlags(cmd *cobra.Command, u *upFlags) *teamRun {
	r := &teamRun{upFlags: u, out: addOutFlags(cmd)}
	cmd.Flags().StringArrayVar(&r.goal.Until, "until", nil, "with --wait, be done when the agent of this `name` has ended")
	durationFlag(cmd, &r.goal.Settle, "settle", 10*time.Second, "with --wait and no --until, be done when all have been idle for this long")
	durationFlag(cmd, &r.timeout, "timeout", 0, "with --wait, fail if the team is not done by then")
	return r
}

// run starts the team, waits for it, stops it, and leaves the evidence whatever has failed.
func (r *teamRun) run(ctx context.Context, c *supervisor.Client, args []string) error {
	waiting, hurried, release := r.limit(ctx)
	defer release()
	if r.timeout > 0 {
		defer c.GiveUpAfter(r.timeout)()
	}
	if err := r.out.open(c); err != nil {
		return refusal(err)
	}
	// This comes first so that the supervisor leaves with the command, even if only the export needs it.
	if _, err := c.Survey(ctx); err != nil {
		return refusal(err)
	}
	moves, err := r.prepare(waiting, c, args)
	if err != nil {
		// No agent has this name, so the evidence holds only the refusal.
		names := []string{"team file"}
		return r.out.close(ctx, refusal(cmp.Or(context.Cause(waiting), err)), names, outcome(names[0], err, nil))
	}
	var names []string
	for _, a := range r.crew.Agents {
		if names = append(names, a.Name); a.Host != "" && r.out.dir+r.out.events != "" {
			say("%s: its events and evidence stay on %s; see belay --host %[2]s export", a.Name, a.Host)
		}
	}
	r.out.follow(ctx, names...)
	result := r.await(waiting, moves)

	runs, err := r.crew.Runs(ctx)
	stopHurrying := context.AfterFunc(hurried, func() { r.crew.Kill(ctx, runs) })
	r.stop(ctx, runs, result)
	stopHurrying()
	for _, m := range runs {
		// A turn may have begun, or failed, since the team was seen to be done.
		if result == nil && m.Status != nil && slices.Contains(names, m.Name) && m.Status.Judge().Bad() && !m.Status.LeftOver() {
			result = r.blame(ctx, *m.Status, nil)
		}
	}
	r.crew.Tidy(ctx, runs)
	err = cmp.Or(err, r.crew.Withdraw(ctx, runs))
	if result != nil && r.outcomes == nil {
		for _, name := range names {
			if !slices.ContainsFunc(runs, func(m *team.Move) bool { return m.Name == name && m.Finished() }) {
				r.outcomes = append(r.outcomes, outcome(name, result, nil))
			}
		}
	}
	return r.out.close(ctx, cmp.Or(result, err, reportMoves(r.crew, runs, r.asJSON, "did not go down cleanly")), names, r.outcomes...)
}

// stop ends the team, and has the record of each agent that it cuts short say why.
func (r *teamRun) stop(ctx context.Context, runs []*team.Move, result error) {
	switch {
	case r.outcomes != nil:
		r.crew.CutOff(ctx, runs, lifecycle.DefaultGrace, "its teammate "+r.outcomes[0].Agent+" failed")
	case result != nil:
		r.crew.Stop(ctx, runs, lifecycle.DefaultGrace, outcome("", result, nil).Failure)
	case r.goal.Until != nil:
		r.crew.Stop(ctx, runs, lifecycle.DefaultGrace, run.TeamDone)
	default:
		r.crew.Stop(ctx, runs, lifecycle.DefaultGrace, "")
	}
}

func (r *teamRun) prepare(ctx context.Context, c *supervisor.Client, args []string) (_ []*team.Move, err error) {
	if r.crew, err = loadCrew(c, args); err != nil {
		return nil, err
	}
	if err := r.goal.Check(r.crew.Team); err != nil {
		return nil, err
	}
	return r.plan(ctx, r.crew)
}

// await returns the command's result, while the team still runs.
func (r *teamRun) await(ctx context.Context, moves []*team.Move) error {
	if err := r.crew.Up(ctx, moves, true); err != nil || ctx.Err() != nil {
		return refusal(cmp.Or(context.Cause(ctx), err))
	}
	var first error
	for _, m := range moves {
		if m.Err == nil {
			continue
		}
		if m.Status != nil {
			first = cmp.Or(first, r.blame(ctx, *m.Status, m.Err))
		} else {
			r.outcomes = append(r.outcomes, outcome(m.Name, m.Err, nil))
		}
	}
	if r.outcomes != nil {
		return cmp.Or(first, refusal(errors.New("the team did not come up")))
	}
	culprit, err := r.crew.Watch(ctx, r.goal)
	if culprit == nil {
		return err
	}
	return r.blame(ctx, *culprit, nil)
}

// blame returns the failure that an agent's status stands for, with its screen.
func (r *teamRun) blame(ctx context.Context, st supervisor.Status, otherwise error) error {
	f := failure{error: otherwise, code: exitFailure}
	if st.Judge().Bad() {
		f = runFailure(st)
	} else if st.State == lifecycle.Ended {
		f = endError(st, "")
	}
	if screen, err := r.crew.Screen(ctx, st.Name); err == nil && len(screen.Lines) > 0 {
		f.quoted = screen.Lines
	}
	r.outcomes = append(r.outcomes, outcome(st.Name, f, f.quoted))
	return f
}

// limit returns a context that ends at the timeout or a signal, with the command's
// failure as its cause, and one that ends at a second signal.
func (r *teamRun) limit(ctx context.Context) (waiting, hurried context.Context, release func()) {
	hurried, hurry := context.WithCancel(ctx)
	waiting, interrupt := context.WithCancelCause(ctx)
	if r.timeout > 0 {
		time.AfterFunc(r.timeout, func() {
			interrupt(failure{error: fmt.Errorf("the team was not done after %v", r.timeout), code: exitTimeout})
		})
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		defer hurry()
		if sig, ok := <-signals; ok {
			interrupt(failure{error: fmt.Errorf("the team was stopped by a signal (%v)", sig), code: 128 + int(sig.(syscall.Signal))})
			<-signals
		}
	}()
	return waiting, hurried, func() {
		signal.Stop(signals)
		close(signals)
	}
}
