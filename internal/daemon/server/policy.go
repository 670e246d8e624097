package server

import (
	"context"
	"errors"
	"log"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/trust"
)

// watchPolicy has a keeper review its policy after each edit.
func (s *server) watchPolicy(ctx context.Context, t *tracked) {
	if t.recipe.Name != "" {
		s.files.Follow(ctx, t.recipe.Sources.Files(), func() {
			before := s.facts(t)
			if after, err := askKeeper(ctx, s, t, api.KeeperReview, func() spec.Acceptance { return "" }); err == nil {
				s.rememberPolicy(t, before, after)
			}
		})
	}
}

func (s *server) review(ctx context.Context, p api.ReviewParams) (run.Status, error) {
	t, err := s.lookup(p.Target)
	if err != nil {
		return run.Status{}, err
	}
	before := s.facts(t)
	limited, cancel := context.WithTimeout(ctx, keeperTimeout)
	defer cancel()
	f, err := askKeeper(limited, s, t, api.KeeperReview, func() spec.Acceptance { return p.Accept })
	switch {
	case err == nil:
		s.change(t, func() { t.learn(f) })
	case errors.Is(err, errNoKeeper) && t.recipe.Name != "":
		s.amend(t.agent, t.dir, func(j *runlog.Journal) {
			var e run.Ruled
			e, err = resolve.Reread(t.recipe, trust.Of(s.dir), j.Facts().PolicyOr(t.recipe.Policy), p.Accept)
			j.NoteRuling(e)
		})
	case p.Accept == "":
		err = nil // a run whose keeper does not answer can still be restarted
	}
	if err != nil {
		return run.Status{}, s.explained(t, err)
	}
	s.rememberPolicy(t, before, s.facts(t))
	return s.until(ctx, t, func() bool { return true })
}

// after returns the order as it must be, given the agent's last run.
func (o order) after(last *tracked, params api.SpawnParams) (order, error) {
	if last == nil {
		return o, nil
	}
	before := last.recipe
	before.Policy = last.facts.PolicyOr(before.Policy)
	switch {
	case !o.created.Operator: // a foreground run's own restart
		o.recipe.Policy, o.created.Tokens = before.Policy, last.facts.Tokens
	case !params.Consented && !o.created.Declared: // for a team, even an older client asks in its plan
		return o, resolve.CheckOldClient(o.recipe, before, params.Accept)
	}
	return o, nil
}

// rememberPolicy tells the next launch's consent what an edit has made of a run's policy.
func (s *server) rememberPolicy(t *tracked, before, after run.Facts) {
	was, is := before.PolicyOr(t.recipe.Policy), after.PolicyOr(t.recipe.Policy)
	if len(was.Diff(is)) == 0 {
		return
	}
	if err := resolve.RememberPolicy(t.recipe, s.dir, is); err != nil {
		log.Printf("%s: cannot record its policy: %v", t.dir, err)
	}
}
