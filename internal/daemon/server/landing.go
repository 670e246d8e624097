package server

import (
	"context"
	"log/slog"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/landing"
	"github.com/belay/belay/internal/model/api"
)

func (s *server) lander() landing.Lander {
	return landing.Lander{Dir: s.dir, Executable: s.executable}
}

// settleLandings finishes the landings that were killed together with the last supervisor.
func (s *server) settleLandings() {
	if err := s.lander().SettleAll(s.life.Context()); err != nil {
		slog.Error("cannot finish a landing", "err", err)
	}
}

func (s *server) watchLanding(_ context.Context, t api.LandingTarget) (rpc.None, error) {
	show := func() {
		if r := s.runs.Current(t.Name); r != nil {
			r.ReloadLanded()
		}
	}
	show()
	release, done, ok := s.life.TryBegin()
	if !ok {
		return rpc.None{}, rpc.ErrLost
	}
	go func() {
		defer done()
		defer release()
		if err := s.lander().Settle(s.life.Context(), t.Repository); err != nil && !s.life.Exiting() {
			slog.Error("cannot finish a landing", "agent", t.Name, "err", err)
		}
		show()
	}()
	return rpc.None{}, nil
}
