package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/testenv"
)

// inMountNamespace runs the test again in a mount namespace of its own, and reports whether this is that run.
func inMountNamespace(t *testing.T) bool {
	const mark = "BELAY_TEST_MOUNTS"
	if t.Parallel(); os.Getenv(mark) != "" {
		return true
	}
	if os.Geteuid() != 0 {
		testenv.Missing(t, "root")
	}
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$")
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), mark+"=1", binariesVariable+"="+binaries), &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	if out, err := cmd.CombinedOutput(); err != nil || !bytes.Contains(out, []byte("--- PASS: "+t.Name())) {
		t.Errorf("%v\n%s", err, out)
	}
	return false
}

func TestAgentsOutliveALogout(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	web := w.server("web")
	// The login gets a terminal, which is hung up under a command that still runs.
	wait := w.start(w.program(w.path("ssh/bin/ssh"), "-tt", "web",
		"unset BELAY_HOST; belay spawn a --dir shop --substrate builtin -- fakeagent && belay spawn b --dir shop -- fakeagent && touch shop/up && belay events -f"))
	w.eventually("the agents", func() bool { return web.has("up") })
	web.drop()
	wait()
	w.eventually("the login's end", func() bool { return len(web.matching("belay events")) == 0 })
	web.belay("send", "a", "one")
	web.belay("send", "b", "two")
	w.eventually("both prompts", func() bool { return len(web.prompts()) == 2 })
	w.contains(web.belay("doctor"), "logout")
}

func TestReboot(t *testing.T) {
	t.Parallel()
	for name, down := range map[string]func(*world){
		"power cut": func(w *world) { w.killTogether(w.processes) },
		// As systemd does it: TERM to every process at once, and then a wait for all of them.
		"orderly": func(w *world) {
			all := w.processes()
			for _, sig := range []syscall.Signal{syscall.SIGSTOP, syscall.SIGTERM, syscall.SIGCONT} {
				for _, p := range all {
					w.must(p.Signal(sig))
				}
			}
			w.eventually("every process to end", func() bool { return len(w.processes()) == 0 })
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			hub, always := w.embeddedHub(), []string{"--restart", "always"}
			w.spawn("tmux", always, w.on("tmux"), w.fake("-slow-exit", "700ms"))
			w.spawn("builtin", always, w.on("builtin"), w.fake())
			w.spawn("never", w.fake())
			w.spawn("stopped", always, w.fake())
			w.belay("stop", "stopped", "--grace", "0")
			down(w)
			wait := w.start(w.command("service", "run"))
			w.eventually("the agents to come back", func() bool { return w.facts("tmux", 2).Booted && w.facts("builtin", 2).Booted })
			for name, reason := range map[string]lifecycle.Reason{"never": lifecycle.Killed, "stopped": lifecycle.Stopped} {
				if st := w.status(name); st.Generation != 1 || st.EndReason != reason || st.SessionState != run.SessionEnded || !st.RestartAt.IsZero() {
					t.Errorf("%s: %+v", name, st)
				}
			}
			if hub.open() != 2 {
				t.Errorf("the sessions are %v", hub.sessions())
			}
			w.belay("shutdown", "--grace", "0")
			w.fails(wait(), 0)
		})
	}
}

func TestARunOfAnEarlierBootIsClosed(t *testing.T) {
	if !inMountNamespace(t) {
		return
	}
	w := newWorld(t)
	w.spawn("a", w.on("builtin"), w.fake())
	w.killTogether(w.processes)
	const bootID = "/proc/sys/kernel/random/boot_id"
	w.must(syscall.Mount(w.write("boot", "another\n"), bootID, "", syscall.MS_BIND, ""))
	if st := w.status("a"); st.State != lifecycle.Ended || st.Error != "the host was restarted" {
		t.Errorf("%+v", st)
	}
	w.checkOver(w.embeddedHub())
}

func TestFullDisk(t *testing.T) {
	if !inMountNamespace(t) {
		return
	}
	w := newWorld(t)
	info, err := os.Stat(binary("belay"))
	w.must(err)
	w.must(syscall.Mount("none", w.mkdir("state"), "tmpfs", 0, fmt.Sprint("mode=700,size=", info.Size()+16<<20)))
	w.Cleanup(func() {
		w.try("shutdown", "--grace", "0")
		w.must(syscall.Unmount(string(w.state), syscall.MNT_DETACH))
	})
	filler, err := os.Create(w.path("state/filler"))
	w.must(err)
	defer filler.Close()
	fill := func() {
		for err = nil; err == nil; {
			_, err = filler.Write(make([]byte, 1<<20))
		}
		if !errors.Is(err, syscall.ENOSPC) {
			t.Fatal(err)
		}
	}
	w.contains(w.try("doctor").stdout, "warn\tdisk")
	always, flags := []string{"--restart", "always"}, w.fake("-stubborn")
	w.spawn("stopped", always, w.on("tmux"), flags)
	w.spawn("last", always, w.on("builtin"), flags)
	killed, orphan := w.spawn("killed", w.on("builtin"), flags), w.spawn("orphan", w.on("tmux"), flags)
	for _, c := range []struct {
		name string
		end  func()
	}{
		{"stopped", func() { w.belay("stop", "stopped", "--grace", "0") }},
		{"killed", func() { w.signal(killed.PID, syscall.SIGKILL) }},
		{"orphan", func() { w.killSupervisor(); w.signal(orphan.KeeperPID, syscall.SIGKILL) }},
		{"last", func() {
			w.fails(w.try(slices.Concat([]string{"spawn", "new"}, flags)...), 1, "new", "no space left")
			w.belay("shutdown", "--grace", "0")
		}},
	} {
		fill()
		c.end()
		if st := w.waitFor(c.name, "ended"); !st.TreeGone || st.SessionState != run.SessionEnded || w.facts(c.name, 1).Ended == nil {
			t.Errorf("%s: %+v", c.name, st)
		}
		w.belay("verify", c.name)
	}
	w.must(filler.Truncate(0))
	w.killSupervisor()
	for _, st := range w.overview().Agents {
		if st.Generation != 1 || st.State != lifecycle.Ended || !st.RestartAt.IsZero() {
			t.Errorf("with room again: %+v", st)
		}
	}
	w.checkOver(w.embeddedHub())
	w.spawn("new", flags)
}

func TestAStopThatMissedTheTraceStillBarsARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.spawn("a", []string{"--restart", "always"}, w.on("builtin"), w.fake())
	w.must(os.WriteFile(w.state.Agent("a").Run(1).Held(), nil, 0o600))
	w.killTogether(w.processes)
	if st := w.status("a"); st.Generation != 1 || st.EndReason != lifecycle.Stopped || !st.RestartAt.IsZero() {
		t.Errorf("%+v", st)
	}
}
