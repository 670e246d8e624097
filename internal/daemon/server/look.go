package server

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
)

// status answers from memory, and so never waits for a keeper or a substrate.
func (s *server) status(_ context.Context, target api.Target) (api.Overview, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := api.Overview{SupervisorPID: s.self.PID, Agents: []run.Status{}}
	runs := s.current()
	if target.Name != "" {
		t, err := s.find(target)
		if err != nil {
			return o, err
		}
		runs = []*tracked{t}
	}
	for _, t := range runs {
		o.Agents = append(o.Agents, t.status())
	}
	return o, nil
}

// read returns the screen, or an ended run's last one.
func (s *server) read(ctx context.Context, target api.Target) (adapters.Screen, error) {
	t, err := s.lookup(target)
	if err != nil {
		return adapters.Screen{}, err
	}
	var live bool
	st, err := s.until(ctx, t, func() bool {
		live = !t.settled
		return t.settled || t.facts.Opened != nil
	})
	if err != nil {
		return adapters.Screen{}, err
	} else if !st.Governed {
		return adapters.Screen{}, api.NoScreenError(st)
	}
	if live {
		sight, err := s.readPane(ctx, t)
		if !errors.Is(err, adapters.ErrGone) {
			return sight.Screen, err
		}
		patience, cancel := context.WithTimeout(ctx, paneTimeout)
		defer cancel()
		if _, err := s.until(patience, t, func() bool { return t.settled }); err != nil {
			return adapters.Screen{}, adapters.ErrGone
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return t.screen(), nil
}

// screen is the latest that was seen, which for a run that an earlier supervisor finished is on disk.
func (t *tracked) screen() adapters.Screen {
	if t.seen || !t.settled {
		return t.sight.Screen
	}
	screen, err := runlog.LastScreen(t.dir)
	if err != nil {
		screen.Lines = t.facts.LastLines
	}
	return screen
}

// wait fails if the run ends without the condition having held.
func (s *server) wait(ctx context.Context, p api.WaitParams) (run.Status, error) {
	pattern, err := regexp.Compile("(?m)" + p.Match)
	if err != nil {
		return run.Status{}, fmt.Errorf("cannot use the pattern: %w", err)
	}
	t, err := s.lookup(p.Target)
	if err != nil {
		return run.Status{}, err
	}
	if f := s.facts(t); p.Match != "" && !f.Governed {
		return f.Status, api.NoScreenError(f.Status)
	}
	var met bool
	st, err := s.until(ctx, t, func() bool {
		st := t.status()
		var parts []bool
		if len(p.Until) > 0 {
			parts = append(parts, slices.Contains(p.Until, st.State))
		}
		if p.Match != "" {
			parts = append(parts, pattern.MatchString(t.screen().Text()))
		}
		if p.Prompted {
			parts = append(parts, st.Prompt != nil)
		}
		if p.BadKey {
			parts = append(parts, st.Detail == run.BadKey)
		}
		if p.Held {
			parts = append(parts, t.held)
		}
		met = !slices.Contains(parts, false) || p.Any && slices.Contains(parts, true)
		return met || t.settled && !p.Held
	})
	if err == nil && !met {
		err = errEnded(st)
	}
	return st, err
}

func errEnded(st run.Status) error {
	return hint.With(fmt.Errorf("%s has ended (%s)", st.Name, st.EndReason), "see belay status %s", st.Name)
}

func (s *server) locate(ctx context.Context, target api.Target) (l api.Location, err error) {
	t, err := s.lookup(target)
	if err != nil {
		return l, err
	}
	st, err := s.until(ctx, t, func() bool { return t.settled || t.facts.Opened != nil })
	switch {
	case err != nil:
		return l, err
	case st.State == lifecycle.Ended:
		return l, errEnded(st)
	case !st.Governed:
		return l, api.NoScreenError(st)
	}
	return api.Location{Target: api.Target{Name: st.Name, Generation: st.Generation}, Substrate: t.recipe.Substrate, Pane: s.facts(t).Opened.Pane}, nil
}
