package team

import (
	"context"
	"sync"
	"time"

	"github.com/belay/belay/supervisor"
)

// Runs returns a change to stop each agent that was started from the team's file, live or not.
func (r *Reconciler) Runs(ctx context.Context) ([]*Change, error) {
	now, unreached, err := r.survey(ctx)
	return append(r.stops(now, func(*supervisor.Client, supervisor.Status) bool { return true }), unreached...), err
}

// Stop ends agents in the reverse of their start order, and cancels their restarts.
// why is empty, unless a failure cuts their work short.
func (r *Reconciler) Stop(ctx context.Context, changes []*Change, grace time.Duration, why string) {
	r.stop(ctx, changes, grace, func(*Change) string { return why })
}

// CutOff is Stop for when an agent has failed. It records the reason only for agents that were still working.
func (r *Reconciler) CutOff(ctx context.Context, changes []*Change, grace time.Duration, why string) {
	r.stop(ctx, changes, grace, func(c *Change) string {
		now, err := c.client.Status(ctx, supervisor.Target{Name: c.Name})
		if err == nil && (!busy(now.Agents[0]) || now.Agents[0].Judge().Bad()) {
			return ""
		}
		return why
	})
}

func (r *Reconciler) stop(ctx context.Context, changes []*Change, grace time.Duration, why func(*Change) string) {
	inParallel(changes, func(c, other *Change) bool { return startsAfter(other, c) }, func(c *Change, _ []*Change) {
		if c.Err != nil {
			r.report(c)
			return
		}
		// Whichever generation is current: a restart may have come since the survey.
		st, err := c.client.Abort(ctx, supervisor.Target{Name: c.Name}, grace, why(c))
		c.Err = err
		if st.Name != "" {
			c.Status = &st
		}
		r.report(c)
	})
}

// RemoveWorktrees removes the worktrees of stopped agents, except those with uncommitted files.
func (r *Reconciler) RemoveWorktrees(ctx context.Context, changes []*Change) {
	for _, c := range changes {
		if c.Err != nil {
			continue
		}
		c.Worktree, c.Kept, c.Err = c.client.RemoveWorktree(ctx, supervisor.Target{Name: c.Name})
		if c.Worktree != "" || c.Err != nil {
			r.report(c)
		}
	}
}

// Kill cuts short the grace period that Stop gave.
func (r *Reconciler) Kill(ctx context.Context, changes []*Change) {
	var all sync.WaitGroup
	for _, c := range changes {
		if c.Step == Stop {
			all.Go(func() { _, _ = c.client.Stop(ctx, supervisor.Target{Name: c.Name}, 0) }) // Stop reports how it went
		}
	}
	all.Wait()
}

// Finished reports whether the agent exited by itself, successfully.
func (c *Change) Finished() bool {
	return c.Status != nil && c.Status.Finished() && !c.Status.Judge().Bad()
}
