package server

import (
	"context"
	"errors"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

// reporter is a substrate that has somewhere to show an agent's state.
type reporter interface {
	Report(ctx context.Context, p adapters.Pane, agent, state string) error
}

// watchPane follows a pane's screen until ctx is done.
func (s *server) watchPane(ctx context.Context, t *tracked, pane adapters.Pane) {
	adapter, err := s.substrates.get(t.recipe.Substrate)
	if err != nil {
		return
	}
	if r, ok := adapter.(reporter); ok {
		s.tasks.Go(func() { s.reportState(ctx, t, r, pane) })
	}
	for {
		err := adapter.Watch(ctx, pane, t.moved, func(screen adapters.Screen) {
			s.change(t, func() {
				t.looks++
				t.see(api.Sight{Screen: screen, Order: t.looks})
				t.resend()
			})
		})
		if errors.Is(err, adapters.ErrGone) || !wait.Sleep(ctx, time.Second) {
			return
		}
	}
}

func (t *tracked) see(s api.Sight) {
	if s.Order > t.sight.Order {
		t.sight, t.seen = s, true
	}
}

// feedKeeper sends the keeper the latest screen. It is apart from watchPane, so
// that a keeper that stops reading delays no other pane.
func (s *server) feedKeeper(ctx context.Context, t *tracked) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-t.unsent:
		}
		s.mu.Lock()
		keeper, sight, seen := t.keeper, t.sight, t.seen
		s.mu.Unlock()
		if keeper != nil && seen {
			_ = api.KeeperScreen.Notify(keeper, sight)
		}
	}
}

func (s *server) reportState(ctx context.Context, t *tracked, r reporter, pane adapters.Pane) {
	for shown := lifecycle.State(""); ; {
		st, err := s.until(ctx, t, func() bool { return t.status().State != shown })
		if err != nil || st.State == lifecycle.Ended {
			return
		}
		call, cancel := context.WithTimeout(ctx, paneTimeout)
		err = r.Report(call, pane, st.Name, string(st.State))
		cancel()
		if err == nil {
			shown = st.State
		} else if !wait.Sleep(ctx, 5*time.Second) {
			return
		}
	}
}

// readPane reads the screen afresh.
func (s *server) readPane(ctx context.Context, t *tracked) (sight api.Sight, err error) {
	s.mu.Lock()
	t.looks++
	f, order := t.facts, t.looks
	s.mu.Unlock()
	if !f.Governed {
		return sight, api.NoScreenError(f.Status)
	}
	if f.Opened == nil {
		return sight, adapters.ErrGone
	}
	adapter, err := s.substrates.get(t.recipe.Substrate)
	if err != nil {
		return sight, err
	}
	ctx, cancel := context.WithTimeout(ctx, paneTimeout)
	defer cancel()
	if sight.Screen, err = adapter.Read(ctx, f.Opened.Pane); err == nil {
		sight.Order = order
		s.change(t, func() { t.see(sight) })
	}
	return sight, err
}

func (s *server) closePane(t *tracked, f run.Facts) error {
	adapter, err := s.substrates.get(t.recipe.Substrate)
	if err != nil {
		return err
	}
	pane := adapters.Pane{ID: f.Created.PaneID}
	if f.Opened != nil {
		pane = f.Opened.Pane
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), 2*lastScreenTimeout)
	defer cancel()
	return adapter.Close(ctx, pane)
}
