package e2e

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/testenv"
)

// reporter is an agent that reports its state, does what its prompt says, and leaves with 0 when it is asked to.
const reporter = `#!/bin/sh
trap 'exit 0' TERM; trap : INT
report() { printf '\033]7501;state=%s\007' "$1"; }
report idle
while printf '> '; read -r prompt; do
	report working; echo working
	case $prompt in
	fail) report error;;
	key) report "error:msg=$(printf 401 | base64)";;
	hang) sleep 1000 & wait; report idle;;
	*) report done;;
	esac
done
`

// inTurn returns once an agent's first run has taken its prompt, and works on it.
func (w *world) inTurn(name string) {
	w.Helper()
	w.eventually(name+" to work on its prompt", func() bool {
		f := w.facts(name, 1)
		return f.Prompt != nil && f.Turn.UnderWay()
	})
}

// checkOutcome checks that an ended run's status, receipt, report and exported JUnit file all give this outcome.
func (w *world) checkOutcome(name string, want run.Outcome, says string) {
	w.Helper()
	good := want == run.Done
	if st := w.status(name); st.Outcome != want {
		w.Errorf("the status has the outcome %q, want %q: %+v", st.Outcome, want, st)
	}
	c := w.closingReceipt(name)
	if c.Outcome != want || !good && *c.ExitCode == 0 || !strings.Contains(c.Error, says) {
		w.Errorf("the receipt has %q, exit code %d and %q", c.Outcome, *c.ExitCode, c.Error)
	}
	if report := w.belay("report", name); strings.Contains(report, "0 problems") != good {
		w.Errorf("the report is:\n%s", report)
	}
	w.belay("export", "../exported", name)
	w.belay("verify", "../exported")
	if junit := w.file("../exported/junit.xml"); strings.Contains(junit, "<failure") == good {
		w.Errorf("the exported JUnit file is:\n%s", junit)
	}
}

func TestEveryReaderGivesARunTheSameOutcome(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		prompt    string
		meanwhile func(w *world, owner int)
		want      run.Outcome
		code      int
		says      string
	}{
		"done":    {prompt: "go", want: run.Done},
		"failed":  {prompt: "fail", want: run.Failed, code: 1, says: "api_error"},
		"SIGTERM": {"hang", func(w *world, owner int) { w.signal(owner, syscall.SIGTERM) }, run.Interrupted, 143, "signal"},
		"stop":    {"hang", func(w *world, _ int) { w.belay("stop", "a") }, run.Interrupted, 1, "cut off"},
		"Ctrl-C":  {"hang", func(w *world, _ int) { w.belay("keys", "a", "C-c") }, run.Interrupted, 1, "interrupted"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			owner, wait := w.foreground("a", []string{"--out", "../out", "--prompt", c.prompt, "--", w.write("project/agent", reporter)})
			if c.meanwhile != nil {
				w.inTurn("a")
				c.meanwhile(w, owner.Process.Pid)
			}
			w.fails(wait(), c.code)
			if failures := w.checkExport("../out"); (failures == "[]") != (c.code == 0) {
				t.Errorf("the JUnit file has the failures %s", failures)
			}
			w.checkOutcome("a", c.want, c.says)
		})
	}
}

func TestAStopJustAfterATurnIsNoInterruption(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.spawn("a", w.on("builtin"), []string{"--", "cat"})
	w.belay("send", "a", "hello")
	w.waitText("a", "hello\nhello")
	w.belay("stop", "a")
	w.checkOutcome("a", run.Done, "")
}

func TestATeamsRecordsNameWhoWasCutOff(t *testing.T) {
	t.Parallel()
	// The lead exits with the code in the file verdict, once that is there.
	start := func(w *world, flags ...string) (wait func() result) {
		w.write("project/agent", reporter)
		table := func(name, rest string) string { return fmt.Sprintf("[agents.%s]\n%s\n", name, rest) }
		w.teamFile(
			table("lead", `command = ["sh", "-c", "until [ -s verdict ]; do sleep .1; done; exit $(cat verdict)"]`),
			table("busy", "command = [\"./agent\"]\nprompt = \"hang\""),
			table("rested", "command = [\"./agent\"]\nprompt = \"go\""),
			table("script", `command = ["sleep", "1000"]`),
		)
		wait = w.start(w.command(append([]string{"up", "--wait", "--out", "../out"}, flags...)...))
		w.inTurn("busy")
		w.eventually("the others to rest", func() bool {
			return w.facts("rested", 1).Judge().Outcome == run.Done && w.facts("script", 1).Booted && w.facts("lead", 1).Booted
		})
		return wait
	}
	t.Run("by a failure", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t)
		wait := start(w)
		w.write("project/verdict", "3")
		w.fails(wait(), 3)
		w.contains(w.file("../out/junit.xml"), `tests="4" failures="3"`)
		w.checkOutcome("busy", run.Interrupted, "its teammate lead failed")
		w.checkOutcome("script", run.Interrupted, "its teammate lead failed")
		w.checkOutcome("rested", run.Done, "")
	})
	t.Run("by the goal", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t)
		wait := start(w, "--until", "lead")
		w.write("project/verdict", "0")
		w.fails(wait(), 0)
		w.contains(w.file("../out/junit.xml"), `tests="4" failures="0" errors="0" skipped="1"`)
		if got := w.closingReceipt("busy").Outcome; got != run.Interrupted {
			t.Errorf("the outcome of the agent that was still at work is %q", got)
		}
	})
}

func TestABadKeyIsToldOf(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.belay("notify", "set", "--", "sh", "-c", "cat >> alerts")
	w.spawn("a", w.on("builtin"), []string{"--prompt", "key", "--", w.write("project/agent", reporter)})
	w.eventually("the notification", func() bool {
		alerts, _ := os.ReadFile(w.home + "/alerts")
		return strings.Contains(string(alerts), `"event":"failed"`) && strings.Contains(string(alerts), "idle (bad_key)")
	})
	w.operatorMCP().call("wait", `{"name": "a"}`, `"outcome":"failed"`, "refused the key")
}

func TestAnOutageIsNotRunningTime(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	st := w.spawn("a", w.on("builtin"), w.fake())
	w.killTogether(w.processes)
	died := time.Now()
	time.Sleep(time.Second) // the outage
	w.waitFor("a", "ended")
	c, lived := w.closingReceipt("a"), died.Sub(st.StartedAt).Seconds()
	if c.Seconds <= 0 || c.Seconds > lived || c.SessionSeconds > lived || c.Time.After(died) || c.FoundAt.Before(died) {
		t.Errorf("it lived for %.3f s; the receipt has %.3f s, a session of %.3f s, and found it at %v", lived, c.Seconds, c.SessionSeconds, c.FoundAt)
	}
	w.contains(w.belay("receipt", "a"), "found dead", "intact")
}

// A process that a tracer holds outlives SIGKILL as a zombie, and keeps its sandbox's init from ending.
func TestAForegroundRunIsNotRestartedBesideAStuckTree(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("belay waits a minute for a stuck process")
	}
	w := newWorld(t)
	agent := script(`[ $BELAY_GENERATION = 1 ] || exit 0; sleep 1000 & until [ -e go ]; do sleep .1; done; exit 3`)
	_, wait := w.foreground("a", []string{"--restart", "on-failure"}, agent)
	var child int
	w.eventually("its child", func() bool {
		all := w.processes()
		i := slices.IndexFunc(all, func(p process) bool { return strings.HasPrefix(p.command, "sleep 1000") })
		if i >= 0 {
			child = all[i].PID
		}
		return i >= 0
	})
	runtime.LockOSThread() // the tracer is this thread, which ends with the test
	if err := unix.PtraceSeize(child); err != nil {
		testenv.Missing(t, "ptrace: "+err.Error())
	}
	w.write("project/go", "")
	r := wait()
	_, err := unix.Wait4(child, nil, unix.WALL, nil)
	w.must(err)
	if f := w.facts("a", 1); f.State != lifecycle.Ended || f.TreeGone {
		t.Skip("the tracer did not hold the tree, as below sandbox level full")
	}
	w.fails(r, 3, "not seen to end")
	if w.facts("a", 2).Events > 0 {
		t.Error("a second run was started")
	}
}
