package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
)

// viewPatience bounds a wait for a screen, since a client of an earlier version cannot cancel one.
const viewPatience = time.Minute

func (s *server) nextScreen(ctx context.Context, p api.ViewParams) (view api.View, err error) {
	t, err := s.lookup(p.Target)
	if err != nil {
		return view, err
	}
	if f := s.facts(t); !f.Governed {
		return view, api.NoScreenError(f.Status)
	}
	ctx, cancel := context.WithTimeout(ctx, viewPatience)
	defer cancel()
	_, err = s.until(ctx, t, func() bool {
		view = api.View{Screen: t.screen(), Revision: fmt.Sprint(s.self, t.sight.Order), Last: t.settled}
		return view.Last || view.Revision != p.Revision
	})
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return view, err
}

func (s *server) usage(context.Context, rpc.None) (all []api.Use, err error) {
	inits := map[proc.ID]api.Target{}
	s.mu.Lock()
	for _, t := range s.current() {
		if f := t.facts; !t.settled && f.Tree.Init.PID != 0 {
			inits[f.Tree.Init] = api.Target{Name: f.Name, Generation: f.Generation}
		}
	}
	s.mu.Unlock()
	if len(inits) == 0 {
		return nil, nil
	}
	err = proc.UsageBelow(inits, func(t api.Target, u proc.Usage) { all = append(all, api.Use{Target: t, Usage: u}) })
	return all, err
}
