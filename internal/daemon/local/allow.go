package local

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/runlog"
)

// Allow lets an agent reach a host. The client writes any file, because it knows where the user's default policy is.
func (s *Service) Allow(ctx context.Context, r api.AllowRequest) (api.Allowance, error) {
	st, err := s.statusOf(ctx, r.Target)
	if err != nil {
		return api.Allowance{}, err
	}
	p := api.AllowParams{Target: targetOf(st), Rule: r.Rule}
	if r.Always {
		settings, err := runlog.LoadRecipe(s.dir.Agent(st.Name).Run(st.Generation))
		if err != nil {
			return api.Allowance{}, err
		}
		p.File, err = resolve.AllowAlways(settings, s.dir, r.Rule)
		if err != nil {
			return api.Allowance{}, err
		}
	}
	st, err = service.Call(ctx, s.Connection, api.Allow, p)
	if errors.Is(err, rpc.ErrNoMethod) {
		err = api.ErrVersion.Errorf("cannot allow %s: the supervisor is from an earlier version of belay", r.Rule)
		// Killing it does not help: its keepers start the same one again.
		err = hint.With(err, "only a released belay takes over from it; for this build, run belay shutdown, "+
			"which stops every agent")
	}
	if err != nil && p.File != "" {
		advice := hint.Of(err)
		err = hint.With(fmt.Errorf("%s is now in %s, but cannot be given to this run: %w", r.Rule, p.File, err), "%s", advice)
	}
	return api.Allowance{Rule: r.Rule, File: p.File, Status: st}, err
}
