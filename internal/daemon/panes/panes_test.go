package panes

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/daemon/lifetime"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

// scripted is a back end whose answers the test chooses.
type scripted struct {
	adapters.Adapter

	probe func() error
	read  func() adapters.Screen
	watch func(changed func(adapters.Screen)) error
}

func (s scripted) Probe(context.Context) (adapters.Info, error) { return adapters.Info{}, s.probe() }

func (s scripted) Read(context.Context, adapters.Pane) (adapters.Screen, error) { return s.read(), nil }

func (s scripted) Watch(_ context.Context, _ adapters.Pane, _ <-chan struct{}, changed func(adapters.Screen)) error {
	return s.watch(changed)
}

// state is never touched, since no real back end is started.
const state = statedir.Dir("/nonexistent")

func panesOn(which spec.Substrate, backEnd scripted) *Panes {
	p := New(state, "")
	p.backEnds.adapters[which] = backEnd
	return p
}

func runWithPane(t *testing.T) *runs.Run {
	facts := run.Facts{Opened: &run.Opened{}}
	facts.Governed = true
	registry := runs.NewRegistry(lifetime.New(t.Context(), false))
	return registry.Adopt(state.Agent("a").Run(1), spec.Resolved{Name: "a"}, facts, false)
}

func expectScreen(t *testing.T, r *runs.Run, want string) {
	t.Helper()
	if got := r.State().Screen().Lines; !slices.Equal(got, []string{want}) {
		t.Errorf("the screen is %q, want %q", got, want)
	}
}

func TestOnlyAGoodProbeOfBelaysOwnServerIsRemembered(t *testing.T) {
	for which, want := range map[spec.Substrate]int{{Name: "tmux"}: 2, {Name: "tmux", Socket: "users"}: 3} {
		probes := 0
		p := panesOn(which, scripted{probe: func() error {
			probes++
			if probes == 1 {
				return errors.New("not installed yet")
			}
			return nil
		}})
		for i := range 3 {
			if _, err := p.Probe(t.Context(), which); (err != nil) != (i == 0) {
				t.Errorf("%+v: probe %d gave %v", which, i, err)
			}
		}
		if probes != want {
			t.Errorf("%+v was asked %d times, want %d", which, probes, want)
		}
	}
}

func TestASlowReadDoesNotReplaceALaterScreen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := runWithPane(t)
		start := time.Now()
		p := panesOn(r.Recipe.Substrate, scripted{read: func() adapters.Screen {
			if time.Since(start) > 0 {
				return adapters.NewScreen("new", nil)
			}
			time.Sleep(2 * time.Second)
			return adapters.NewScreen("old", nil)
		}})
		read := func() {
			if _, err := p.Read(t.Context(), r); err != nil {
				t.Error(err)
			}
		}
		time.AfterFunc(time.Second, read)
		read()
		expectScreen(t, r, "new")
	})
}

func TestAFailedWatchIsTriedAgainUntilThePaneHasGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := runWithPane(t)
		watches := 0
		p := panesOn(r.Recipe.Substrate, scripted{watch: func(changed func(adapters.Screen)) error {
			watches++
			if watches == 1 {
				changed(adapters.NewScreen("first", nil))
				return errors.New("the server is busy")
			}
			changed(adapters.NewScreen("last", nil))
			return adapters.ErrGone
		}})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		p.Follow(ctx, r, adapters.Pane{})
		expectScreen(t, r, "last")
		if watches != 2 || len(p.watches) != 0 {
			t.Errorf("the pane was watched %d times, and %d watches are left", watches, len(p.watches))
		}
	})
}
