package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/limits"
	"github.com/belay/belay/internal/testing/testenv"
)

const someLimits = "[limits]\nmemory = \"64MB\"\nprocesses = 12\n"

// hog makes the shell hold this much.
func hog(megabytes int) string {
	return fmt.Sprintf(`x=$(head -c %d /dev/zero | tr '\0' x); `, megabytes<<20)
}

func forks(n int) string { return strings.Repeat("sleep 300 & ", n) }

func cgroupsLeft(r run.LimitsReport) []string {
	return slices.DeleteFunc(slices.Clone(r.Cgroups), func(dir string) bool {
		_, err := os.Stat(dir)
		return errors.Is(err, fs.ErrNotExist)
	})
}

func TestALimitEndsTheRunAndIsNamed(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(t *testing.T, newWorld func(*testing.T) *world) {
		w := newWorld(t)
		for _, level := range []string{"full", "landlock"} {
			for i, c := range []struct{ script, cause string }{
				{hog(8) + forks(10) + "sleep 1.5", ""},
				{hog(100) + "sleep 300", "memory limit"},
				// The agent's own process is within the limit, and outlives its child.
				{"(" + hog(100) + "sleep 300; :); sleep 300", "memory limit"},
				{forks(60) + "wait", "limit of 12 processes"},
			} {
				name := fmt.Sprint(level, i)
				r := w.inside(name, "project", at(level)+someLimits, c.script)
				if (r.code == 0) != (c.cause == "") {
					t.Errorf("%s: exit %d\n%s", name, r.code, r.stderr)
				}
				w.contains(r.stderr, c.cause)
				w.contains(w.status(name).Error, c.cause)
				held := w.status(name).Limits
				if held.Memory.Mechanism == "" || held.Processes.Limit != 12 || w.user != nil && held.Memory.Mechanism != limits.Watchdog {
					t.Errorf("%s: status has %+v", name, held)
				}
				if left := cgroupsLeft(held); len(left) > 0 || len(w.matching("sleep 300")) > 0 {
					t.Errorf("%s: left %q and %v", name, left, w.processes())
				}
			}
		}
	})
}

func TestNoCgroupOutlivesAKilledKeeper(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"full", "landlock"} {
		for _, victims := range []string{"keeper", "everything"} {
			t.Run(level+"/"+victims, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t)
				a := w.spawn("a", w.on("builtin"), w.policy(at(level)+"[limits]\nprocesses = 200\n"), w.fake("-stubborn"))
				held := a.Limits
				if held.Processes.Mechanism == limits.Watchdog {
					testenv.Missing(t, "a writable cgroup")
				}
				t.Cleanup(func() { w.must(limits.Cleanup(held)) })
				w.eventually("the descendants", func() bool { return len(w.tree()) == 7 })
				for _, dir := range held.Cgroups {
					if members, _ := os.ReadFile(dir + "/cgroup.procs"); len(strings.Fields(string(members))) != 6 {
						t.Errorf("%s holds %q, want init, the agent and its four", dir, members)
					}
				}
				if len(held.Cgroups) == 0 {
					t.Fatalf("status names no cgroup: %+v", held)
				}
				if victims == "keeper" {
					w.signal(a.KeeperPID, syscall.SIGKILL)
				} else {
					w.killTogether(w.belayProcesses)
				}
				w.waitFor("a", "ended")
				w.eventually("the cgroups to go", func() bool { return len(cgroupsLeft(held)) == 0 })
				w.checkOver(w.embeddedHub())
			})
		}
	}
}

func TestALimitAddedToThePolicyAppliesToTheRunningTree(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.spawn("a", w.on("builtin"), w.policy(""), []string{"--", "sh", "-c", forks(20) + "echo forked; wait"})
	w.waitText("a", "forked")
	w.policy(someLimits)
	a := w.waitFor("a", "ended")
	if w.contains(a.Error, "limit of 12 processes"); a.Limits.Processes.Mechanism != limits.Watchdog {
		t.Errorf("status has %+v", a.Limits)
	}
}
