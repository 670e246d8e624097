package watchdog

import (
	"net"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/lifetime"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// watchRun starts a watchdog over one run, and returns the process that stands in for its keeper.
func watchRun(t *testing.T, recipe spec.Resolved) (*runs.Run, *exec.Cmd) {
	keeper := exec.Command("sleep", "600")
	must(t, keeper.Start())
	t.Cleanup(func() {
		_ = keeper.Process.Kill()
		_ = keeper.Wait()
	})
	id, err := proc.Find(keeper.Process.Pid)
	must(t, err)
	var facts run.Facts
	must(t, facts.Add(run.Created{Name: "a", Generation: 1}, time.Now()))
	must(t, facts.Add(run.KeeperStarted{Keeper: id}, time.Now()))

	life := lifetime.New(t.Context(), false)
	registry := runs.NewRegistry(life)
	r := registry.Adopt(statedir.Dir("/nonexistent").Agent("a").Run(1), recipe, facts, false)
	life.Go(func() { Watch(life, registry) })
	t.Cleanup(life.Wait)
	synctest.Wait()
	return r, keeper
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// wasKilled ends the process with SIGTERM, and reports whether a SIGKILL had come first.
func wasKilled(keeper *exec.Cmd) bool {
	_ = keeper.Process.Signal(syscall.SIGTERM)
	_ = keeper.Wait()
	status, ok := keeper.ProcessState.Sys().(syscall.WaitStatus)
	return ok && status.Signal() == syscall.SIGKILL
}

func TestASuspendedKeeperIsResumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, keeper := watchRun(t, spec.Resolved{Name: "a"})
		must(t, keeper.Process.Signal(syscall.SIGSTOP))
		_, err := syscall.Wait4(keeper.Process.Pid, nil, syscall.WUNTRACED, nil)
		must(t, err)
		if !r.Facts().Keeper.Suspended() {
			t.Fatal("SIGSTOP did not suspend the keeper")
		}
		pass(leastPause)
		if suspended := r.Facts().Keeper.Suspended(); suspended || r.State().Stuck() {
			t.Errorf("after a round the keeper is suspended: %t, and stuck: %t", suspended, r.State().Stuck())
		}
	})
}

func TestASilentKeeperIsKilledAfterTheShorterLimit(t *testing.T) {
	for name, c := range map[string]struct{ timeout, wall time.Duration }{
		"only a timeout":    {time.Minute, 0},
		"only a wall limit": {0, time.Minute},
		"a shorter timeout": {time.Minute, time.Hour},
		"a longer timeout":  {time.Hour, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				recipe := spec.Resolved{Name: "a"}
				recipe.Timeout.Duration = c.timeout
				recipe.Policy.Limits.Wall.Duration = c.wall
				r, keeper := watchRun(t, recipe)
				pass(time.Minute + overduePatience - time.Second)
				if why := r.State().Overdue; why != "" {
					t.Fatalf("the keeper was given up too early: %s", why)
				}
				pass(time.Second)
				if why := r.State().Overdue; !strings.Contains(why, "time limit of 1m") {
					t.Errorf("the reason is %q", why)
				}
				if !wasKilled(keeper) {
					t.Error("the keeper was not killed")
				}
			})
		})
	}
}

func TestAKeeperThatAnswersIsLeftToEndItsRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recipe := spec.Resolved{Name: "a"}
		recipe.Timeout.Duration = time.Minute
		r, keeper := watchRun(t, recipe)
		near, far := net.Pipe()
		conn := rpc.NewConn(near, nil)
		t.Cleanup(conn.Close)
		t.Cleanup(rpc.NewConn(far, rpc.Handlers{}).Close)
		must(t, r.Join(conn, keeper.Process.Pid, r.Facts(), func() {}))

		pass(2 * time.Minute)
		if killed := wasKilled(keeper); killed || r.State().Overdue != "" {
			t.Errorf("the keeper was killed: %t, with the reason %q", killed, r.State().Overdue)
		}
	})
}
