package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/supervisor"
)

func (w *world) stop(args ...string) supervisor.Status {
	w.Helper()
	return decode[supervisor.Status](w, w.belay(append([]string{"stop", "--json"}, args...)...))
}

func TestStopAsksNicelyAndWaits(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.spawn("a", w.fake("-stubborn", "-slow-exit", "500ms"))
	st := w.stop("a", "--grace", "1m")
	w.checkOver(w.embeddedHub())
	if !w.has("bye") || st.EndReason != lifecycle.Stopped || *st.ExitCode != 0 {
		t.Errorf("the agent did not get to leave by itself: %+v", st)
	}
	if again := w.stop("a"); again.EndReason != lifecycle.Stopped {
		t.Errorf("a second stop gave %+v", again)
	}
}

func TestStopKillsAfterTheGrace(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.spawn("a", []string{"--restart", "always"}, w.fake("-stubborn", "-ignore-term"))
	patient := w.start(w.command("stop", "a", "--grace", "1h"))
	w.eventually("the TERM", func() bool { return w.has("term") })
	if st := w.status("a"); st.State != lifecycle.Stopping || len(w.tree()) != 7 {
		t.Fatalf("within the grace the run is %+v", st)
	}
	st := w.stop("a", "--grace", "200ms")
	w.checkOver(w.embeddedHub())
	if r := patient(); r.code != 0 || *st.ExitCode != 137 || st.EndReason != lifecycle.Stopped || !st.RestartAt.IsZero() {
		t.Errorf("the first stop gave %+v, and the second %+v", r, st)
	}
}

func TestStopOfSuspendedProcesses(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	st := w.spawn("a", w.fake("-stubborn"))
	for _, pid := range []int{st.PID, st.InitPID, st.KeeperPID} {
		w.signal(pid, syscall.SIGSTOP)
	}
	w.stop("a", "--grace", "100ms")
	w.checkOver(w.embeddedHub())
}

func TestStopTouchesNothingElse(t *testing.T) {
	t.Parallel()
	for _, substrate := range []string{"tmux", "builtin"} {
		t.Run(substrate, func(t *testing.T) {
			t.Parallel()
			w, other := newWorld(t), newWorld(t)
			bystander := w.program(binary("fakeagent"), w.fake("-no-input")[2:]...)
			w.must(bystander.Start())
			defer func() { _, _ = bystander.Process.Kill(), bystander.Wait() }()
			spared := []int{
				bystander.Process.Pid, other.spawn("dev", w.on(substrate), other.fake()).PID,
				w.spawn("dev-1", w.on(substrate), w.fake()).PID, w.spawn("de", w.on(substrate), w.fake()).PID,
			}
			w.spawn("dev", w.on(substrate), w.fake("-stubborn"))
			w.stop("dev")
			w.belay("rm", "dev")
			for _, pid := range spared {
				if id, err := proc.Find(pid); err != nil || !id.Alive() {
					t.Errorf("process %d did not survive", pid)
				}
			}
			w.belay("send", "dev-1", "still here")
			if n := w.embeddedHub().open(); n != 2 {
				t.Errorf("%d sessions are open, want 2", n)
			}
		})
	}
}

func TestAReusedPidIsLeftAlone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.spawn("a", w.on("builtin"), w.fake())
	w.killTogether(w.belayProcesses)
	sleeper := w.program("/bin/sleep", "3600")
	w.must(sleeper.Start())
	defer func() { _, _ = sleeper.Process.Kill(), sleeper.Wait() }()
	innocent, err := proc.Find(sleeper.Process.Pid)
	w.must(err)

	// The trace now names the sleeper's pid for each process, with another start time.
	stale := innocent
	stale.Start--
	journal, err := runlog.Open(t.Context(), w.state.Agent("a").Run(1))
	w.must(err)
	sandboxed := run.Sandboxed{Tree: journal.Facts().Tree, Report: *journal.Facts().Sandbox}
	sandboxed.Tree.Init = stale
	for _, e := range []run.Event{run.KeeperStarted{Keeper: stale}, sandboxed, run.Launched{Agent: stale}} {
		w.must(journal.Record(e))
	}
	w.must(journal.Close())

	w.stop("a", "--grace", "0")
	if w.checkOver(w.embeddedHub()); !innocent.Alive() {
		t.Error("the process that now has the pid was killed")
	}
}

func TestFiftySpawnsFromCold(t *testing.T) {
	for _, substrate := range []string{"tmux", "builtin"} {
		t.Run(substrate, func(t *testing.T) {
			w := newWorld(t)
			flags := slices.Concat(w.on(substrate), []string{"--", "cat"})
			var spawns sync.WaitGroup
			for i := range 50 {
				spawns.Go(func() {
					if r := w.try(append([]string{"spawn", fmt.Sprint("a", i)}, flags...)...); r.code != 0 {
						t.Errorf("spawn %d: %s", i, r.stderr)
					}
				})
			}
			spawns.Wait()
			servers := map[int]bool{}
			for _, st := range w.overview().Agents {
				if servers[st.ServerPID] = true; !st.State.Booted() {
					t.Errorf("%s is %s", st.Name, st.State)
				}
			}
			h := w.embeddedHub()
			if agents, supervisors := len(w.overview().Agents), len(w.matching(supervisorCommand)); agents != 50 || supervisors != 1 || len(servers) != 1 || h.open() != 50 {
				t.Errorf("%d agents, %d supervisors, %d servers and %d sessions", agents, supervisors, len(servers), h.open())
			}
			w.belay("shutdown")
			if w.checkOver(h); len(w.processes()) > 0 {
				t.Errorf("shutdown returned before these were gone: %v", w.processes())
			}
		})
	}
}

func TestOneOfManySpawnsGetsAName(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var waits []func() result
	for range 6 {
		waits = append(waits, w.start(w.command(append([]string{"spawn", "a"}, w.fake()...)...)))
	}
	won := 0
	for _, wait := range waits {
		if r := wait(); r.code == 0 {
			won++
		} else {
			w.fails(r, 1, "in use")
		}
	}
	if won != 1 || len(w.tree()) != 3 {
		t.Errorf("%d spawns won, and these run: %v", won, w.tree())
	}
}

func TestGenerations(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh("cp " + binary("fakeagent") + " .")
	policy := w.policy("[sandbox]\nenv = [\"K\"]\n")
	w.env = append(w.env, "K=first-secret-value")
	agent := []string{"--", "sh", "-c", `echo "$BELAY_GENERATION $K" >>~/runs; cp ~/runs runs; exec ./fakeagent -stubborn -tag "$0"`, w.root + "/"}
	w.spawn("a", policy, agent)
	w.must(os.Remove(policy[1]))
	w.env = append(w.env, "K=second")
	for range 3 {
		w.belay("restart", "a")
	}
	w.eventually("one tree", func() bool { return len(w.tree()) == 7 })
	w.fails(w.try("stop", "a", "--generation", "3"), 1, "not the current one")
	w.fails(w.try("send", "a", "--generation", "3", "x"), 1, "not the current one")
	w.fails(w.try("rm", "a"), 1, "belay stop a")
	w.stop("a")
	if st := w.spawn("a", []string{"--env", "K"}, agent); st.Generation != 5 {
		t.Errorf("the next run is generation %d", st.Generation)
	}
	// The home lasts, and a restart has the captured values rather than the caller's.
	if got, want := w.file("runs"), "1 first-secret-value\n2 first-secret-value\n3 first-secret-value\n4 first-secret-value\n5 second\n"; got != want {
		t.Errorf("the runs saw %q", got)
	}
	if h := w.embeddedHub(); h.open() != 1 || len(h.sessions()) != 5 {
		t.Errorf("the sessions are %v", h.sessions())
	}
	w.stop("a")
	w.belay("rm", "a")
	if _, err := os.Stat(string(w.state.Agent("a"))); err == nil || len(w.overview().Agents) > 0 {
		t.Error("rm left the agent")
	}
}

func TestRestartPolicy(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	st := w.spawn("a", []string{"--restart", "on-failure"}, w.fake("-stubborn"))
	for generation, kill := range []func(){
		func() { w.signal(st.PID, syscall.SIGKILL) },
		func() { w.signal(st.KeeperPID, syscall.SIGKILL) },
		func() { w.killTogether(w.belayProcesses) },
	} {
		kill()
		w.eventually("the next generation", func() bool {
			st = w.status("a")
			return st.Generation == generation+2 && st.State.Booted()
		})
		if n := w.embeddedHub().open(); n != 1 {
			t.Errorf("%d sessions are open", n)
		}
	}

	w.try("spawn", "good", "--restart", "on-failure", "--", "true")
	w.try("spawn", "bad", "--restart", "on-failure", "--", "false")
	w.eventually("a wait between restarts", func() bool { return time.Until(w.status("bad").RestartAt) > 300*time.Millisecond })
	bad := w.stop("bad")
	w.killSupervisor()
	for _, name := range []string{"good", "bad"} {
		if st := w.waitFor(name, "ended"); !st.RestartAt.IsZero() || st.Generation != map[string]int{"good": 1, "bad": bad.Generation}[name] {
			t.Errorf("%s goes on: %+v", name, st)
		}
	}
}

func TestLimitsEndARun(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		flags  []string
		policy string
		code   int
		reason lifecycle.Reason
	}{
		"timeout": {flags: []string{"--timeout", "300ms"}, code: 124, reason: lifecycle.Timeout},
		"wall":    {policy: "[limits]\nwall = \"300ms\"", code: 124, reason: lifecycle.Timeout},
		"stall":   {policy: "[limits]\nstall = \"300ms\"", code: 124, reason: lifecycle.StalledOut},
		"minutes": {policy: "[budget]\nsession_minutes = 0.005", code: 122, reason: lifecycle.BudgetExhausted},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.fails(w.try(slices.Concat([]string{"run", "--name", "a"}, c.flags, w.policy(c.policy), w.fake("-stubborn"))...), c.code, string(c.reason))
			if w.checkOver(w.embeddedHub()); w.facts("a", 1).EndReason != c.reason {
				t.Errorf("it ended as %s", w.facts("a", 1).EndReason)
			}
		})
	}
}

func TestAStopWaitsForNoFloodAndNoStuckClient(t *testing.T) {
	t.Parallel()
	for _, substrate := range []string{"tmux", "builtin"} {
		t.Run(substrate, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.spawn("a", w.on(substrate), w.fake("-stubborn"))
			var stuck []*exec.Cmd
			for _, args := range [][]string{{"events", "--follow"}, {"wait", "a", "--until", "ended"}} {
				cmd := w.command(args...)
				w.must(cmd.Start())
				stuck = append(stuck, cmd)
			}
			w.spawn("flood", w.on(substrate), []string{"--no-wait", "--", "yes", "\x1b]0;title\a\x1b[31mnoise"})
			w.waitText("flood", "noise")
			for _, cmd := range stuck {
				w.must(cmd.Process.Signal(syscall.SIGSTOP))
				defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
			}
			w.belay("stop", "a")
			if left := w.matching(fakeCommand); len(left) > 0 || w.status("flood").State == lifecycle.Ended {
				t.Errorf("these are left: %v; and the flood is %s", left, w.status("flood").State)
			}
			w.belay("stop", "flood")
			w.checkOver(w.embeddedHub())
		})
	}
}
