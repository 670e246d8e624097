package e2e

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/testenv"
	"github.com/belay/belay/supervisor"
)

// debug stops every thread of a process as a debugger does, so that SIGCONT does not resume it.
func (w *world) debug(pid int) (release func()) {
	w.Helper()
	ctx, release := context.WithCancel(w.Context())
	attached := make(chan error)
	go func() {
		runtime.LockOSThread() // the tracer is this thread, whose exit lets the process go
		threads, err := seize(pid)
		attached <- err
		// A killed process is not gone until its tracer has collected each thread.
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			for _, thread := range threads {
				_, _ = unix.Wait4(thread, nil, unix.WALL|unix.WNOHANG, nil)
			}
		}
		for _, thread := range threads {
			_ = unix.PtraceDetach(thread)
		}
	}()
	if err := <-attached; err != nil {
		testenv.Missing(w.TB, "ptrace: "+err.Error())
	}
	return release
}

func seize(pid int) (threads []int, err error) {
	for known := -1; known != len(threads); {
		known = len(threads)
		entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		if err != nil {
			return threads, err
		}
		for _, entry := range entries {
			thread, _ := strconv.Atoi(entry.Name())
			if slices.Contains(threads, thread) {
				continue
			}
			if err := unix.PtraceSeize(thread); err != nil {
				return threads, err
			}
			threads = append(threads, thread)
			_ = unix.PtraceInterrupt(thread)
			_, _ = unix.Wait4(thread, nil, unix.WALL, nil)
		}
	}
	return threads, nil
}

func TestASuspendedKeeperStillEndsItsRunInTime(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	limit := []string{"--timeout", "6s"}
	suspend := func(name string) { _ = w.facts(name, 1).Keeper.Signal(syscall.SIGSTOP) }
	for _, substrate := range screenSubstrates {
		w.spawn(substrate, w.on(substrate), limit, []string{"--no-wait"}, w.fake())
		suspend(substrate)
	}
	_, wait := w.foreground("plain", limit, w.fake())
	suspend("plain")
	w.fails(wait(), 124, "timeout of 6s")
	for _, name := range screenSubstrates {
		if st := w.waitFor(name, "ended"); st.EndReason != lifecycle.Timeout || st.SessionState != run.SessionEnded {
			t.Errorf("the run is %+v", st)
		}
	}
}

func TestASendResumesASuspendedSupervisorAndKeeper(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	st := w.spawn("a", w.on("builtin"), w.fake())
	w.signal(w.overview().SupervisorPID, syscall.SIGSTOP)
	w.signal(st.KeeperPID, syscall.SIGSTOP)
	w.verdict(w.send("a", "hello"), run.Submitted)
	w.checkPrompts("hello")
}

func TestAKeeperThatCannotBeResumed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	release := w.debug(w.spawn("a", w.on("builtin"), w.fake()).KeeperPID)
	w.debug(w.spawn("limited", w.on("builtin"), []string{"--timeout", "10s", "--no-wait"}, w.fake()).KeeperPID)
	w.fails(w.try("send", "a", "too late", "--timeout", "1s"), 1, "the keeper of a does not answer")
	if st := w.waitFor("a", "stalled"); st.Detail != "keeper_suspended" {
		t.Errorf("it is stalled as %q", st.Detail)
	}
	release()
	w.verdict(w.send("a", "in time"), run.Submitted)
	w.checkPrompts("in time")
	w.waitFor("a", "idle")

	st := w.waitFor("limited", "ended")
	if st.EndReason != lifecycle.Timeout || !st.TreeGone || st.SessionState != run.SessionEnded {
		t.Errorf("the run is %+v", st)
	}
}

func TestTimeoutsHoldWhenTheSupervisorCannotBeResumed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	web := w.server("web")
	web.spawn("a", web.on("builtin"), web.fake())
	_, foreground := web.foreground("b", []string{"--timeout", "8s"}, web.fake())
	release := web.debug(web.overview().SupervisorPID)
	waits := []func() result{foreground, web.start(web.command("lock", "acquire", "db", "--wait", "1s"))}
	for _, command := range [][]string{{"send", "a", "too late"}, {"wait", "a"}, {"control", "a", "review"}} {
		command = append(command, "--timeout", "1s")
		remotely := w.command(append(command, "--host", "web")...)
		waits = append(waits, web.start(web.command(command...)), w.start(remotely))
	}
	for _, wait := range waits {
		// A slow login may be what the time ran out on.
		if r := wait(); r.code == 0 || !regexp.MustCompile(`does not answer|did not answer`).MatchString(r.stderr) {
			t.Errorf("exit %d: %s", r.code, r.stderr)
		}
	}
	release()
	web.verdict(web.send("a", "in time"), run.Submitted)
	web.checkPrompts("in time")
}

func TestACancelledSendIsWithdrawn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("project/busy", "")
	w.spawn("a", w.on("builtin"), w.known(""), w.fake("-box", "-hold", "busy"))
	c, err := supervisor.NewClient(supervisor.Options{StateDir: string(w.state), Executable: binary("belay")})
	w.must(err)
	defer c.Close()
	w.belay("send", "a", "first")
	brief, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	if r, err := c.Send(brief, supervisor.Prompt{Target: supervisor.Target{Name: "a"}, Text: "cancelled"}); err == nil {
		t.Fatalf("a busy agent gave %+v", r)
	}
	// An answer on the same connection follows the cancellation closely, and the next send comes much later.
	_, err = c.Explain(t.Context(), supervisor.Target{Name: "a"})
	w.must(err)
	w.sh("rm busy")
	w.belay("send", "a", "last")
	w.checkPrompts("first", "last")
}
