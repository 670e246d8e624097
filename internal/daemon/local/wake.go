package local

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/belay/belay/internal/agent/attention"
	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// DefaultAudit applies to a Watch that has no Audit.
const DefaultAudit = 10 * time.Minute

// Wake says whether someone should look at an agent.
func (s *Service) Wake(ctx context.Context, r api.WakeRequest) (api.WakeState, error) {
	st, err := s.statusOf(ctx, r.Target)
	if err != nil {
		return api.WakeState{}, err
	}
	if !st.Governed {
		return api.WakeState{}, api.NoScreenError(st)
	}
	dir := s.dir.Agent(st.Name).Run(st.Generation)
	seen, err := s.observe(ctx, dir, st)
	if err != nil {
		return api.WakeState{}, err
	}
	watch := r.Watch
	watch.Audit = cmp.Or(watch.Audit, DefaultAudit)
	var inGit bool
	seen.Checkout, inGit = git.Store(s.dir.Repos()).Locate(st.Dir)
	switch {
	case inGit:
		watch.Scope, err = attention.Relative(watch.Scope, seen.Checkout.Top)
		if err != nil {
			return api.WakeState{}, err
		}
		seen.Dirty, seen.GitErr = dirtyPaths(ctx, dir, seen.Checkout)
	case watch.Scoped:
		seen.GitErr = errors.New("the agent's directory is in no repository, so its scope cannot be checked")
	}
	return attention.Of(seen, watch, r.Previous), nil
}

// observe reads a run's screen and trace. If either cannot be read, the Observation says so.
func (s *Service) observe(ctx context.Context, dir statedir.Run, st run.Status) (attention.Observation, error) {
	settings, err := runlog.LoadRecipe(dir)
	if err != nil {
		return attention.Observation{}, err
	}
	agentCLI, err := harness.New(settings.Harness)
	if err != nil {
		return attention.Observation{}, err
	}
	seen := attention.Observation{Now: time.Now()}
	screen, screenErr := s.Read(ctx, targetOf(st))
	facts, traceErr := runlog.Read(dir)
	seen.Facts = facts
	seen.Status = st
	seen.Screen = screen.Text()
	seen.Transcript = agentCLI.Transcript(screen)
	seen.ScreenErr = cmp.Or(screenErr, traceErr)
	return seen, nil
}

// dirtyPaths lists the paths in a checkout that have changed since the start of a run.
func dirtyPaths(ctx context.Context, dir statedir.Run, checkout git.Checkout) ([]string, error) {
	since := runlog.ReadBaseline(dir).Head
	starting, err := git.LoadStartingTree(dir.StartingTree())
	switch {
	case errors.Is(err, fs.ErrNotExist): // the keeper is of an earlier release, or the run began in no repository
		return checkout.Dirty(ctx, since)
	case err != nil:
		return nil, err
	}
	return starting.Dirty(ctx, checkout, since)
}
