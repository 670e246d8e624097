package team

import (
	"context"
	"sync"
	"time"

	"github.com/belay/belay/supervisor"
)

// Runs returns a move to stop each agent that was started from the team's file, live or not.
func (c *Reconciler) Runs(ctx context.Context) ([]*Change, error) {
	now, unreached, err := c.survey(ctx)
	return append(c.stops(now, func(*supervisor.Client, supervisor.Status) bool { return true }), unreached...), err
}

// Stop ends agents in the reverse of their order, and calls off their restarts.
// why is empty, unless a failure cuts their work short.
func (c *Reconciler) Stop(ctx context.Context, moves []*Change, grace time.Duration, why string) {
	c.stop(ctx, moves, grace, func(*Change) string { return why })
}

// CutOff is Stop after an agent has failed. Only those that were still at work are given the reason.
func (c *Reconciler) CutOff(ctx context.Context, moves []*Change, grace time.Duration, why string) {
	c.stop(ctx, moves, grace, func(m *Change) string {
		now, err := m.client.Status(ctx, supervisor.Target{Name: m.Name})
		if err == nil && (!busy(now.Agents[0]) || now.Agents[0].Judge().Bad()) {
			return ""
		}
		return why
	})
}

func (c *Reconciler) stop(ctx context.Context, moves []*Change, grace time.Duration, why func(*Change) string) {
	inParallel(moves, func(m, other *Change) bool { return startsAfter(other, m) }, func(m *Change, _ []*Change) {
		if m.Err != nil {
			c.report(m)
			return
		}
		// Whichever generation is current: a restart may have come since the survey.
		st, err := m.client.Abort(ctx, supervisor.Target{Name: m.Name}, grace, why(m))
		m.Err = err
		if st.Name != "" {
			m.Status = &st
		}
		c.report(m)
	})
}

// RemoveWorktrees removes the worktrees of stopped agents, but for those that hold anything uncommitted.
func (c *Reconciler) RemoveWorktrees(ctx context.Context, moves []*Change) {
	for _, m := range moves {
		if m.Err != nil {
			continue
		}
		m.Worktree, m.Kept, m.Err = m.client.RemoveWorktree(ctx, supervisor.Target{Name: m.Name})
		if m.Worktree != "" || m.Err != nil {
			c.report(m)
		}
	}
}

// Kill cuts short the grace that Stop has given.
func (c *Reconciler) Kill(ctx context.Context, moves []*Change) {
	var all sync.WaitGroup
	for _, m := range moves {
		if m.Step == Stop {
			all.Go(func() { _, _ = m.client.Stop(ctx, supervisor.Target{Name: m.Name}, 0) }) // Stop reports how it went
		}
	}
	all.Wait()
}

// Finished reports whether the agent had exited by itself, and done well.
func (m *Change) Finished() bool {
	return m.Status != nil && m.Status.Finished() && !m.Status.Judge().Bad()
}
