package supervisor

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/recipe"
	"github.com/belay/belay/internal/run"
)

// Review brings a run's policy up to its files, as happens by itself a moment
// after an edit, and with an acceptance to what is wider too. The Status's Policy says what is left.
func (c *Client) Review(ctx context.Context, t Target, accept Acceptance) (Status, error) {
	return call(ctx, c, control.Review, control.ReviewParams{Target: t, Accept: accept})
}

// Refusals returns the last refusal of each connection that an agent's runs
// were refused, and that the policy in force would still refuse.
func (c *Client) Refusals(ctx context.Context, t Target) ([]Refusal, error) {
	if c.remote() {
		return call(ctx, c, farRefusals, t)
	}
	st, err := c.statusOf(ctx, t)
	if err != nil {
		return nil, err
	}
	r, err := c.inForce(Target{Name: st.Name, Generation: st.Generation})
	if err != nil {
		return nil, err
	}
	all, network := []Refusal{}, r.Network(r.Policy)
	err = run.History(c.dir.Agent(st.Name), st.Generation, func(e run.Event) {
		refused, ok := e.(*run.Refused)
		if !ok {
			return
		}
		host, portText, _ := net.SplitHostPort(refused.Rule)
		if port, err := strconv.ParseUint(portText, 10, 16); err == nil && !network.Allows(host, uint16(port)) {
			all = append(slices.DeleteFunc(all, func(r Refusal) bool { return r.Rule == refused.Rule }), *refused)
		}
	})
	return all, err
}

// inForce returns a run's recipe with the policy that it has come to.
func (c *Client) inForce(t Target) (recipe.Recipe, error) {
	dir := c.dir.Agent(t.Name).Run(t.Generation)
	r, err := recipe.Load(dir)
	f, damage := run.Read(dir)
	r.Policy = f.PolicyOr(r.Policy)
	return r, errors.Join(err, damage)
}

// rebuild makes the next run's recipe here, where the operator's home and variables are.
func (c *Client) rebuild(t Target, accept Acceptance) (*recipe.Recipe, *recipe.Secrets, error) {
	r, err := c.inForce(t)
	if err != nil {
		return nil, nil, err
	}
	e, err := r.Review(r.Policy, accept)
	if err != nil {
		return nil, nil, err
	}
	secrets, err := recipe.LoadSecrets(c.dir.Agent(t.Name))
	if err != nil {
		return nil, nil, err
	}
	// What was accepted while it ran has waited for this restart.
	accepted := accept != ""
	err = run.History(c.dir.Agent(t.Name), t.Generation, func(e run.Event) {
		if ruled, ok := e.(*run.Ruled); ok && ruled.Accepted && len(ruled.AtRestart) > 0 {
			accepted = accepted || len(recipe.SandboxDiff(ruled.Policy.Sandbox, r.Policy.Sandbox)) == 0
		}
	})
	if err == nil {
		r, secrets, err = r.Rebuild(e.Policy, secrets, c.dir, accepted)
	}
	return &r, &secrets, err
}

// watchPolicy has a keeper review its policy after each edit.
func (s *server) watchPolicy(ctx context.Context, t *tracked) {
	if t.recipe.Name != "" {
		s.files.Follow(ctx, t.recipe.Sources.Files(), func() {
			_, _ = askKeeper(ctx, s, t, control.KeeperReview, func() Acceptance { return "" })
		})
	}
}

func (s *server) review(ctx context.Context, p control.ReviewParams) (run.Status, error) {
	t, err := s.lookup(p.Target)
	if err != nil {
		return run.Status{}, err
	}
	limited, cancel := context.WithTimeout(ctx, keeperTimeout)
	defer cancel()
	f, err := askKeeper(limited, s, t, control.KeeperReview, func() Acceptance { return p.Accept })
	switch {
	case err == nil:
		s.change(t, func() { t.learn(f) })
	case errors.Is(err, errNoKeeper) && t.recipe.Name != "":
		s.amend(t.agent, t.dir, func(j *run.Journal) {
			var e run.Ruled
			e, err = t.recipe.Review(j.Facts().PolicyOr(t.recipe.Policy), p.Accept)
			j.NoteRuling(e)
		})
	case p.Accept == "":
		err = nil // a run whose keeper does not answer can still be restarted
	}
	if err != nil {
		return run.Status{}, s.explained(t, err)
	}
	return s.until(ctx, t, func() bool { return true })
}

// follow holds an order to the policy that was in force for the agent's last run.
func (o *order) follow(last *tracked, accept Acceptance) error {
	if last == nil {
		return nil
	}
	inForce := last.facts.PolicyOr(last.recipe.Policy)
	if o.created.Operator {
		return o.recipe.CheckWider(last.recipe, inForce, accept)
	}
	o.recipe.Policy, o.created.Tokens = inForce, last.facts.Tokens // a foreground run's own restart
	return nil
}
