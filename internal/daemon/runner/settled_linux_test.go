package runner

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/sign"
)

func (f fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

// startAndStop leaves a run that is settled.
func (f fixture) startAndStop() *runs.Run {
	f.t.Helper()
	r := f.start()
	_, err := f.Stop(f.t.Context(), api.StopParams{Target: r.Target()})
	f.must(err)
	return r
}

func (f fixture) exitInGoodOrder() {
	f.t.Helper()
	self, err := proc.Self()
	f.must(err)
	f.exit()
	f.SaveSettled(self, func(runs.State) bool { return false })
}

func (f fixture) successor() fixture {
	f.t.Helper()
	next := newFixture(f.t, f.Dir)
	_, err := next.Recover()
	f.must(err)
	synctest.Wait()
	return next
}

func TestASettledRunIsReadOnlyWhenAskedFor(t *testing.T) {
	withFixture(t, func(t *testing.T, f fixture) {
		f.startAndStop()
		f.exitInGoodOrder()
		between := f.successor()
		between.exitInGoodOrder()
		lazy := between.successor()
		if len(lazy.Runs.Loaded()) != 0 || lazy.Runs.Len() != 1 {
			t.Errorf("%d of %d runs have been read", len(lazy.Runs.Loaded()), lazy.Runs.Len())
		}
		got := lazy.Runs.States()[0]
		lazy.exit() // as if killed
		want := lazy.successor().Runs.Loaded()[0]
		if !reflect.DeepEqual(got.Run.Recipe, want.Run.Recipe) {
			t.Errorf("the recipe is %+v, want %+v", got.Run.Recipe, want.Run.Recipe)
		}
		got.Run, want.Run = nil, nil
		if !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestARunThatHasChangedIsNotTakenAsSettled(t *testing.T) {
	for name, change := range map[string]func(fixture, *runs.Run){
		"not cleared": func(f fixture, r *runs.Run) { f.must(os.Remove(r.Dir.Cleared())) },
		"a later run": func(f fixture, r *runs.Run) { f.must(os.Mkdir(string(r.Dir.Agent().Run(2)), 0o700)) },
		"a torn list": func(f fixture, _ *runs.Run) { f.must(os.Truncate(f.Dir.Settled(), 30)) },
		"a reboot": func(f fixture, _ *runs.Run) {
			f.SaveSettled(proc.ID{Boot: "earlier"}, func(runs.State) bool { return false })
		},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, f fixture) {
				r := f.startAndStop()
				f.exitInGoodOrder()
				change(f, r)
				if len(f.successor().Runs.Loaded()) != 1 {
					t.Error("the run has not been read")
				}
			})
		})
	}
}

func TestARunWithARestartDueIsNotSettled(t *testing.T) {
	withFixture(t, func(t *testing.T, f fixture) {
		f.start()
		f.exitInGoodOrder()
		if _, err := os.Stat(f.Dir.Settled()); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("the list gives %v", err)
		}
	})
}

func TestAnAgentWithUnsignedRecordsInAnEarlierRunIsNotSettled(t *testing.T) {
	withFixture(t, func(t *testing.T, f fixture) {
		first := f.start()
		time.Sleep(time.Hour)
		latest := f.Runs.Current(first.Name())
		if latest.Dir == first.Dir {
			t.Fatal("the agent was not restarted")
		}
		_, err := f.Stop(t.Context(), api.StopParams{Target: latest.Target()})
		f.must(err)
		f.must(os.WriteFile(first.Dir.Unsigned(), []byte("{}"), 0o600))
		f.exitInGoodOrder()
		if len(f.successor().Runs.Loaded()) != 1 {
			t.Error("the agent has not been read")
		}
	})
}

func TestASettledRunWithADamagedTraceStaysEnded(t *testing.T) {
	withFixture(t, func(t *testing.T, f fixture) {
		r := f.startAndStop()
		f.exitInGoodOrder()
		f.must(os.WriteFile(filepath.Join(string(r.Dir), "trace-000001.jsonl"), []byte("rubbish\n"), 0o600))
		st := f.successor().Runs.Current("a").State().Status()
		if st.Name != "a" || st.State != lifecycle.Ended || !strings.Contains(st.Error, "its trace is damaged") {
			t.Errorf("%q is %s: %s", st.Name, st.State, st.Error)
		}
	})
}

func TestTheKeyOfASettledRunStaysOutOfSight(t *testing.T) {
	keys := t.TempDir()
	withFixture(t, func(t *testing.T, f fixture) {
		signed := recipe
		signed.Restart = lifecycle.Never
		signed.SigningKey = filepath.Join(keys, "key")
		_, err := sign.Create(signed.SigningKey)
		f.must(err)
		_, err = f.launchNext("a", "", func(*runs.Run) (launchRequest, error) {
			return launchRequest{recipe: signed, secrets: &spec.Secrets{}}, nil
		})
		f.must(err)
		synctest.Wait()
		f.exitInGoodOrder()
		next := f.successor()
		other := spec.Resolved{Name: "b"}
		other.View.Read = []string{keys}
		err = next.Runs.Reserve("b", other)
		if err == nil || !strings.Contains(err.Error(), "the signing key of a") || len(next.Runs.Loaded()) != 0 {
			t.Errorf("got %v, with %d runs read", err, len(next.Runs.Loaded()))
		}
	})
}
