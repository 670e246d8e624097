package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/app/launch"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/supervisor"
)

// Plan returns a move for each agent of the file, and for each that has left it
// and still runs. It changes nothing. A move with an Err cannot be made.
func (c *Reconciler) Plan(ctx context.Context) ([]*Change, error) {
	if err := c.AdmitHosts(c.Agents[0].Accept); err != nil {
		return nil, err
	}
	now, unreached, err := c.survey(ctx)
	if err != nil || len(unreached) > 0 {
		return unreached, err
	}
	var moves []*Change
	for _, a := range c.Agents {
		moves = append(moves, &Change{Name: a.Name, Host: a.Host, agent: a, client: c.Place(a)})
	}
	inParallel(moves, nil, func(m *Change, _ []*Change) {
		m.Plan, m.Err = m.client.Plan(ctx, m.agent.Spec, now[m.client])
		m.Err = cmp.Or(checkHubName(m.agent, now[c.Place(Agent{})]), m.Err)
		if m.Err != nil {
			m.Err = m.agent.at.Wrong(m.Err)
		}
		if m.Accept != "" && c.consent != "" { // the command has to be repeated with both
			m.Accept += "," + c.consent
		}
	})
	gone := c.stops(now, func(client *supervisor.Client, st supervisor.Status) bool {
		a, listed := c.agent(st.Name)
		return live(st) && (!listed || c.Place(a) != client)
	})
	for _, m := range gone {
		m.Why = []string{"it is not in the file"}
	}
	return append(moves, gone...), nil
}

// Unaccepted is the error for moves that would allow more than an operator has accepted, or nil.
func Unaccepted(moves []*Change) error {
	var names, ids []string
	for _, m := range moves {
		if !m.agent.Accept.Covers(m.Wider) {
			names = append(names, m.Name)
		}
		if m.Accept != "" && !slices.Contains(ids, string(m.Accept)) {
			ids = append(ids, string(m.Accept))
		}
	}
	if names == nil {
		return nil
	}
	return hint.With(fmt.Errorf("the files have become wider for %s", strings.Join(names, ", ")),
		"an agent can edit a file in its directory; if this is your edit, add --accept=%s", strings.Join(ids, ","))
}

// Up makes the moves of a Plan that has no errors. With an error it has changed
// no agent. One that fails to start holds up only those that come after it.
// Tied agents cannot outlive the calling process.
func (c *Reconciler) Up(ctx context.Context, moves []*Change, tied bool) error {
	if err := Unaccepted(moves); err != nil {
		return err
	}
	var starts, stops []*Change
	for _, m := range moves {
		if m.Step == Stop {
			stops = append(stops, m)
			continue
		}
		starts = append(starts, m)
		if m.Step == supervisor.Start || m.Step == supervisor.Replace {
			if err := m.client.AddWorktree(ctx, m.agent.Spec); err != nil {
				return m.agent.at.At("worktree").Wrong(err)
			}
		}
	}
	if err := c.shareHub(ctx, tied); err != nil {
		return err
	}
	c.Stop(ctx, stops, lifecycle.DefaultGrace, "")
	c.RemoveWorktrees(ctx, stops)
	c.reclaimNames()
	c.dropUnusedHosts(ctx, stops)
	inParallel(starts, startsAfter, func(m *Change, before []*Change) {
		defer c.report(m)
		starting := m.Step == supervisor.Start || m.Step == supervisor.Replace
		if i := slices.IndexFunc(before, func(other *Change) bool { return other.Err != nil }); starting && i >= 0 {
			m.Err = fmt.Errorf("it comes after %s, which is not up", before[i].Name)
			return
		}
		st, err := m.client.Apply(ctx, m.agent.Spec, m.Plan, tied)
		if err == nil && starting {
			st, err = launch.AwaitPrompt(ctx, m.client, m.agent.Spec, st)
		}
		if tied && starting && !st.RestartAt.IsZero() {
			st, err = c.restarted(ctx, m.client, st)
		}
		if errors.Is(err, context.Canceled) {
			err = context.Cause(ctx)
		}
		m.Err = err
		if st.Name != "" {
			m.Status = &st
		}
		if signal := st.StoppedBy(); signal != "" {
			m.Err = hint.With(errors.New("the hub has stopped it ("+string(signal)+")"), "only belay restart %s brings it back",
				m.Name)
		}
	})
	return nil
}

// restarted follows an agent that died at start, until a later run has booted or no restart is due.
func (c *Reconciler) restarted(
	ctx context.Context, client *supervisor.Client, st supervisor.Status,
) (supervisor.Status, error) {
	for o, err := range client.Changes(ctx) {
		i := slices.IndexFunc(o.Agents, func(other supervisor.Status) bool { return other.Name == st.Name })
		if i < 0 {
			return st, cmp.Or(err, fmt.Errorf("%s has been removed", st.Name))
		}
		st = o.Agents[i]
		if st.State.Booted() || !live(st) {
			return launch.AwaitPrompt(ctx, client, supervisor.Spec{}, st) // Watch sees to its prompt
		}
	}
	return st, cmp.Or(ctx.Err(), errors.New("belay was shut down"))
}
