package limits

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/testenv"
)

var cgroups = []string{Cgroup2, Cgroup1}

var mechanisms = []string{Cgroup2, Cgroup1, Watchdog}

func by(t *testing.T, mechanisms []string, test func(tr *tree, mechanism string)) {
	for _, mechanism := range mechanisms {
		t.Run(mechanism, func(t *testing.T) { test(newTree(t), mechanism) })
	}
}

func TestMemoryIsThatOfTheWholeTree(t *testing.T) {
	by(t, mechanisms, func(tr *tree, mechanism string) {
		g := tr.guard(mechanism, Limits{Memory: 128 << 20})
		if r := g.Report(); r.Memory != (run.Limit{Limit: 128 << 20, Mechanism: mechanism}) || r.Processes != (run.Limit{}) {
			tr.Errorf("reported %+v", r)
		}
		tr.run(hog(70))
		tr.within(g)
		tr.start(hog(70))
		tr.exceeds(g, "memory limit of 128 MiB")
	})
}

func TestSharedPagesCountOnce(t *testing.T) {
	by(t, mechanisms, func(tr *tree, mechanism string) {
		g := tr.guard(mechanism, Limits{Memory: 64 << 20})
		tr.run(`x=$(head -c 10000000 /dev/zero | tr '\0' x); ` + strings.Repeat("(sleep 300; :) & ", 10) + "echo ready; wait")
		tr.within(g)
	})
}

func TestProcessLimitIsExactAndLeavesInitOut(t *testing.T) {
	by(t, mechanisms, func(tr *tree, mechanism string) {
		g := tr.guard(mechanism, Limits{Memory: 16 << 20, Processes: 3})
		if r := g.Report(); r.Processes != (run.Limit{Limit: 3, Mechanism: mechanism}) {
			tr.Errorf("reported %+v", r)
		}
		tr.run(sleepers(3))
		tr.within(g)
		tr.start(sleepers(1))
		tr.exceeds(g, "limit of 3 processes")
	})
}

func TestThreadsCount(t *testing.T) {
	by(t, mechanisms, func(tr *tree, mechanism string) {
		g := tr.guard(mechanism, Limits{Processes: 20})
		tr.start(`LIMITS_ROLE=threads:22 exec "$0"`)
		tr.exceeds(g, "limit of 20 processes")
	})
}

func TestTheKernelStopsForks(t *testing.T) {
	by(t, cgroups, func(tr *tree, mechanism string) {
		g := tr.guard(mechanism, Limits{Processes: 5})
		tr.run("(" + strings.Repeat("sleep 300 & ", 60) + "); echo ready")
		if n, refused, err := g.pids.tasks(); n > 5+initThreads || refused == 0 {
			tr.Errorf("%d tasks, %d refused: %v", n, refused, err)
		}
		tr.exceeds(g, "limit of 5 processes")
	})
}

func TestAKillIsKnownAfterClose(t *testing.T) {
	by(t, cgroups, func(tr *tree, mechanism string) {
		g := tr.guard(mechanism, Limits{Memory: 32 << 20})
		tr.run("(" + hog(100) + " >/dev/null); echo ready")
		must(tr, g.Close())
		tr.exceeds(g, "memory limit of 32 MiB")
	})
}

func TestSetChangesTheLimitsOfARunningTree(t *testing.T) {
	for want, tight := range map[string]Limits{"memory": {Memory: 20 << 20}, "processes": {Processes: 4}} {
		t.Run(want, func(t *testing.T) {
			by(t, mechanisms, func(tr *tree, mechanism string) {
				g := tr.guard(mechanism, Limits{Memory: 20 << 20, Processes: 1})
				must(tr, g.Set(Limits{Memory: 200 << 20, Processes: 1 << 30}))
				tr.run(hog(40))
				tr.within(g)
				must(tr, g.Set(Limits{}))
				tr.run(hog(200))
				tr.run(sleepers(20))
				tr.within(g)
				must(tr, g.Set(tight))
				tr.exceeds(g, want)
			})
		})
	}
}

func TestNoLimitsMakeNothingUntilSet(t *testing.T) {
	tr := newTree(t)
	g, err := apply("test", tr.init, Limits{}, nil)
	must(t, err)
	if !reflect.DeepEqual(g.Report(), run.LimitsReport{}) {
		t.Errorf("reported %+v", g.Report())
	}
	tr.run(hog(40))
	if g.Set(Limits{Memory: -1}) == nil {
		t.Error("a negative limit was taken")
	}
	must(t, g.Set(Limits{Memory: 20 << 20}))
	tr.exceeds(g, "memory limit of 20 MiB")
	if text, _ := json.Marshal(g.Report()); string(text) != `{"memory":{"limit":20971520,"mechanism":"watchdog"}}` {
		t.Errorf("reported %s", text)
	}
	must(t, g.Close())
	if g.Set(Limits{Processes: 1}) == nil {
		t.Error("a closed guard took a limit")
	}
}

func TestApplyRefusesAnotherProcessWithThePid(t *testing.T) {
	init := newTree(t).init
	init.Start++
	if _, err := Apply("test", init, Limits{Processes: 1}); !errors.Is(err, proc.ErrGone) {
		t.Errorf("got %v", err)
	}
}

func TestCleanupFromAStoredReport(t *testing.T) {
	by(t, cgroups, func(tr *tree, mechanism string) {
		g, bystander := tr.guard(mechanism, Limits{Processes: 20}), newTree(tr.T)
		tr.run(sleepers(5))
		left, err := below(tr.init)
		must(tr, err)
		text, _ := json.Marshal(g.Report())
		var stored run.LimitsReport
		must(tr, json.Unmarshal(text, &stored))
		if len(left) != 5 || len(stored.Cgroups) == 0 {
			tr.Fatalf("%d processes in %s", len(left), text)
		}
		must(tr, Cleanup(stored))
		must(tr, Cleanup(stored))
		for _, p := range left {
			testenv.Eventually(tr, "the tree to die", func() bool { return !p.Alive() })
		}
		for _, dir := range stored.Cgroups {
			if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
				tr.Errorf("%s is left", dir)
			}
		}
		bystander.run("echo ready")
	})
}

func TestCleanupLeavesWhatIsNotBelays(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "user.slice")
	must(t, os.Mkdir(dir, 0o755))
	if Cleanup(run.LimitsReport{Cgroups: []string{dir}}) == nil {
		t.Error("it was removed")
	}
}
