package server

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/daemon/panes"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
)

// viewPatience bounds a wait for a screen, since a client of an earlier version cannot cancel one.
const viewPatience = time.Minute

// awaitPane waits until a run has a pane, or is over.
func (q queries) awaitPane(ctx context.Context, target api.Target) (runs.State, error) {
	r, err := q.runs.Find(target)
	if err != nil {
		return runs.State{}, err
	}
	return r.Until(ctx, func(s runs.State) bool { return s.CleanedUp() || s.Facts.Opened != nil })
}

// read returns the screen, or an ended run's last one.
func (q queries) read(ctx context.Context, target api.Target) (adapters.Screen, error) {
	state, err := q.awaitPane(ctx, target)
	switch {
	case err != nil:
		return adapters.Screen{}, err
	case !state.Facts.Governed:
		return adapters.Screen{}, api.NoScreenError(state.Status())
	case state.CleanedUp():
		return state.Screen(), nil
	}
	sight, err := q.panes.Read(ctx, state.Run)
	if !errors.Is(err, adapters.ErrGone) {
		return sight.Screen, err
	}
	ctx, cancel := context.WithTimeout(ctx, panes.Timeout)
	defer cancel()
	state, err = state.Run.Until(ctx, runs.State.CleanedUp)
	if err != nil {
		return adapters.Screen{}, adapters.ErrGone
	}
	return state.Screen(), nil
}

// locate says where a live run's pane is, so that a client can attach to it.
func (q queries) locate(ctx context.Context, target api.Target) (api.Location, error) {
	state, err := q.awaitPane(ctx, target)
	if err != nil {
		return api.Location{}, err
	}
	switch st := state.Status(); {
	case st.State == lifecycle.Ended || state.Facts.Opened == nil:
		return api.Location{}, runs.EndedError(st)
	case !st.Governed:
		return api.Location{}, api.NoScreenError(st)
	}
	r := state.Run
	return api.Location{Target: r.Target(), Substrate: r.Recipe.Substrate, Pane: state.Facts.Opened.Pane}, nil
}

// nextScreen returns the latest screen once it differs from a revision. It asks nothing of the back end.
func (q queries) nextScreen(ctx context.Context, p api.ViewParams) (api.View, error) {
	r, err := q.runs.Find(p.Target)
	if err != nil {
		return api.View{}, err
	}
	if f := r.Facts(); !f.Governed {
		return api.View{}, api.NoScreenError(f.Status)
	}
	revision := func(s runs.State) string { return fmt.Sprint(q.self, s.Seen.Order) }
	ctx, cancel := context.WithTimeout(ctx, viewPatience)
	defer cancel()
	state, err := r.Until(ctx, func(s runs.State) bool { return s.CleanedUp() || revision(s) != p.Revision })
	if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	return api.View{Screen: state.Screen(), Revision: revision(state), Last: state.CleanedUp()}, err
}
