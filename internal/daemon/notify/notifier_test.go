package notify

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/daemon/lifetime"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

// fixture is a state directory with one run, whose alerts a command appends to a file.
type fixture struct {
	t     *testing.T
	dir   statedir.Dir
	inbox string
	facts run.Facts
	run   *runs.Run
}

func newFixture(t *testing.T) *fixture {
	root := t.TempDir()
	f := &fixture{t: t, dir: statedir.Dir(filepath.Join(root, "state")), inbox: filepath.Join(root, "inbox")}
	settings := Settings{
		Version: 1,
		On:      Kinds,
		Since:   time.Now().Add(-time.Hour),
		Command: []string{"/bin/sh", "-c", "cat >> inbox"},
		Dir:     root,
		Env:     []string{"PATH=" + os.Getenv("PATH")},
	}
	f.must(settings.Save(f.dir))
	f.must(os.WriteFile(f.inbox, nil, 0o600))
	f.must(os.MkdirAll(string(f.dir.Agent("a").Run(1)), 0o700))
	f.add(run.Created{Name: "a", Generation: 1})
	f.startSupervisor()
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// startSupervisor gives the run to a new registry and notifier, which have not yet been told of its state.
func (f *fixture) startSupervisor() {
	life := lifetime.New(f.t.Context(), false)
	life.KeepAlive()
	f.t.Cleanup(life.Wait)
	registry := runs.NewRegistry(life)
	Subscribe(f.dir, life, registry)
	f.run = registry.Adopt(f.dir.Agent("a").Run(1), spec.Resolved{Name: "a"}, f.facts, false)
}

func (f *fixture) add(e run.Event) {
	f.t.Helper()
	f.must(f.facts.Add(e, time.Now()))
}

func (f *fixture) enter(state lifecycle.State) {
	f.t.Helper()
	f.add(run.Observed{State: state})
	f.run.Learn(f.facts)
}

// expect lets every pending alert arrive, and checks all that have arrived since the test began.
func (f *fixture) expect(want ...Kind) {
	f.t.Helper()
	time.Sleep(5 * alertDelay)
	synctest.Wait()
	data, err := os.ReadFile(f.inbox)
	f.must(err)
	var got []Kind
	for line := range bytes.Lines(data) {
		var alert Alert
		f.must(json.Unmarshal(line, &alert))
		got = append(got, alert.Event)
	}
	if !slices.Equal(got, want) {
		f.t.Fatalf("the alerts are %v, want %v", got, want)
	}
}

func TestAStateRaisesOneAlert(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.enter(lifecycle.Blocked)
		f.run.Announce()
		f.expect(Blocked)

		f.run.Announce()
		f.expect(Blocked)

		f.startSupervisor()
		f.run.Announce()
		f.expect(Blocked)

		f.enter(lifecycle.Working)
		f.enter(lifecycle.Blocked)
		f.expect(Blocked, Blocked)
	})
}

func TestAStateThatPassesWithinTheDelayRaisesNoAlert(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.enter(lifecycle.Blocked)
		time.Sleep(alertDelay / 2)
		f.enter(lifecycle.Working)
		f.expect()

		f.enter(lifecycle.Blocked)
		f.expect(Blocked)
	})
}

func TestARunThatIsBeingCleanedUpRaisesOnlyItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		f.run.KeeperGone()
		f.enter(lifecycle.Blocked) // the last state in the dead keeper's trace
		f.expect()

		f.add(run.Ended{Reason: lifecycle.Killed, TreeGone: true})
		f.run.Ended(f.facts)
		f.expect()

		f.run.Finish()
		f.expect(Stopped)
	})
}
