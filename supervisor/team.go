package supervisor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/agent/preflight"
	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/rekey"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/policies"
)

// A Step is what it takes to make an agent match its Spec.
type Step string

// The steps.
const (
	Keep  Step = "keep"
	Start Step = "start"
	// Update changes the policy of a live run, and Replace ends the run and starts another.
	Update  Step = "update"
	Replace Step = "replace"
	// Leave is for an agent that the hub has stopped.
	Leave Step = "leave"
)

// A Plan is the Step for one agent of a team.
type Plan struct {
	Step Step `json:"step"`
	// Why names what differs, or the state that calls for the step.
	Why []string `json:"why,omitempty"`
	// Generation is the agent's current one, or 0 for a new agent.
	Generation int `json:"generation"`
	// Wider is what the Spec allows beyond the agent's last launch, or for a new agent beyond the
	// nearest of its team, as far as an agent could have caused that. Accept names that difference.
	Wider  []policies.Change `json:"wider,omitempty"`
	Accept Acceptance        `json:"accept,omitempty"`
	// Grant is a digest of what the Spec allows.
	Grant string `json:"grant,omitempty"`
}

// Plan says what Apply would do for a Spec from a team file, given the Overview
// that Survey returned, and changes nothing. An error means that it could not start.
func (c *Client) Plan(ctx context.Context, s Spec, now Overview) (Plan, error) {
	if c.remote() {
		return call(ctx, c, farPlan, planParams{withValues(s), ofTeam(s, now)})
	}
	r, secrets, err := resolve.Capture(s, c.dir)
	if err != nil {
		return Plan{}, err
	}
	p := Plan{Step: Start}
	if i := slices.IndexFunc(now.Agents, func(st Status) bool { return st.Name == s.Name }); i >= 0 {
		if p, err = c.compare(r.Resolved, secrets, now.Agents[i]); err != nil || p.Step == Leave {
			return p, err
		}
	}
	p.Grant, p.Wider = r.Digest(), r.Growth()
	if p.Step == Update && s.Rules != nil { // a live run takes changes only from a file
		p.Step = Replace
	}
	if len(p.Wider) > 0 {
		p.Accept = spec.AcceptanceID(p.Wider)
	}
	var checks []Check
	switch p.Step {
	case Start:
		checks, err = call(ctx, c, api.Ready, api.SpawnParams{Recipe: r.Resolved, Secrets: secrets})
	case Replace: // the costly checks too, before a working agent is ended
		checks, err = c.Ready(ctx, s)
	}
	return p, errors.Join(err, preflight.Err(checks))
}

// Survey is Status for a caller that may go on to start agents. A supervisor
// that it has to start stays only for as long as they need it.
func (c *Client) Survey(ctx context.Context) (Overview, error) {
	if c.remote() {
		return call(ctx, c, farSurvey, rpc.None{})
	}
	if _, err := c.connect(ctx, true); err != nil && !errors.Is(err, rpc.ErrLost) {
		return Overview{}, err
	}
	return c.Status(ctx, Target{})
}

func (c *Client) compare(r spec.Resolved, secrets spec.Secrets, st Status) (Plan, error) {
	p, live := Plan{Step: Start, Generation: st.Generation}, st.State != lifecycle.Ended
	if signal := st.StoppedBy(); signal != "" {
		p.Step, p.Why = Leave, []string{string(signal)}
		return p, nil
	}
	if st.Team != r.Origin.Team && (live || !st.RestartAt.IsZero()) {
		return p, api.NameInUseError(st)
	}
	last, err := c.inForce(Target{Name: st.Name, Generation: st.Generation})
	if last.Name == "" {
		return p, hint.With(fmt.Errorf("cannot tell what it was allowed when it last ran: %w", err), "stop it, and forget it with belay rm %s", st.Name)
	}
	if !live {
		return p, nil
	}
	p.Step, p.Why = Replace, r.Differences(last)
	had, _ := runlog.LoadSecrets(c.dir.Agent(st.Name))
	now, before := secrets.All(), had.All()
	if slices.ContainsFunc(r.Asked.Env, func(name string) bool { return now[name] != before[name] }) && !slices.Contains(p.Why, "env") {
		p.Why = append(p.Why, "env")
	}
	if st.State == lifecycle.Stalled || st.State == lifecycle.Stopping {
		p.Why = append(p.Why, string(st.State))
	}
	if len(p.Why) == 0 {
		p.Step = Keep
		for _, change := range last.Policy.Diff(r.Policy) {
			p.Step, p.Why = Update, append(p.Why, change.String())
		}
	}
	return p, nil
}

// Apply carries a Plan out, and returns the agent as Spawn does. It refuses what
// is wider unless the Spec accepts it, and files that have changed since the Plan.
// A tied agent, with its restarts, cannot outlive the calling process.
func (c *Client) Apply(ctx context.Context, s Spec, p Plan, tied bool) (Status, error) {
	if c.remote() {
		return callOnce(ctx, c, Target{}, farApply, applyParams{withValues(s), p, tied})
	}
	t := Target{Name: s.Name, Generation: p.Generation}
	if p.Step == Leave {
		return c.statusOf(ctx, Target{Name: s.Name})
	}
	if !s.Accept.Covers(p.Wider) {
		return Status{}, spec.ErrWider(s.Name, p.Wider)
	}
	r, secrets, err := resolve.Capture(s, c.dir)
	if err != nil {
		return Status{}, err
	}
	starting := p.Step != Keep && p.Step != Update
	if r.Digest() != p.Grant || starting && r.Worktree != nil && !git.Worktree(*r.Worktree).Exists() {
		return Status{}, hint.With(errors.New("its policy or its directory has changed in the meantime"), "try again")
	}
	unplanned := func(c policies.Change) bool { return !slices.Contains(p.Wider, c) }
	if starting && slices.ContainsFunc(r.GrowthInCheckout(), unplanned) && !s.Accept.Covers(r.Growth()) {
		return Status{}, spec.ErrWider(s.Name, r.Growth())
	}
	if err := r.Remember(); err != nil {
		return Status{}, err
	}
	switch p.Step {
	case Keep:
		return c.statusOf(ctx, Target{Name: s.Name})
	case Update:
		// The plan has had whatever consent it needs. The keeper takes only this very difference.
		last, _ := c.inForce(t)
		var accept Acceptance
		if wider := last.Policy.Wider(r.Policy); len(wider) > 0 {
			accept = spec.AcceptanceID(wider)
		}
		return c.Review(ctx, t, accept)
	}
	if err := rekey.Adopt(c.dir); err != nil {
		return Status{}, err
	}
	params := api.SpawnParams{Request: rand.Text(), Recipe: r.Resolved, Secrets: secrets, Accept: p.Accept, Consented: true}
	if tied {
		if params.Tether, err = proc.Self(); err != nil {
			return Status{}, err
		}
	}
	// If another run has taken its place, the supervisor compares that one.
	if p.Step == Replace {
		if _, err := c.Stop(ctx, t, lifecycle.DefaultGrace); err != nil && ctx.Err() != nil {
			return Status{}, err
		}
	}
	return call(ctx, c, api.Spawn, params)
}
