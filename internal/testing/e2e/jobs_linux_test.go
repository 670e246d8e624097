package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// job returns a command of a CI job, which has the user's home, a checkout of its own, and no BELAY_STATE.
func (w *world) job(name string, args ...string) *exec.Cmd {
	cmd := w.command(args...)
	cmd.Dir = w.mkdir(name)
	cmd.Env = append(cmd.Env, "BELAY_STATE=", "BELAY_JOB="+name)
	return cmd
}

// checkNothingLeft is checkNothingRuns with no patience.
func (w *world) checkNothingLeft() {
	w.Helper()
	for _, p := range w.processes() {
		w.Errorf("still running: %d %s", p.PID, p.command)
	}
}

func TestTwoJobsOnOneRunnerDoNotMeet(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	in := func(job string, args ...string) result { return w.start(w.job(job, args...))() }
	begun := func(job string) { w.eventually(job+" to begin", func() bool { return w.has("../" + job + "/begun") }) }
	const work = "touch begun; until [ -e go ]; do sleep .1; done"
	for _, job := range []string{"first", "second"} {
		w.write(job+"/belay.toml", fmt.Sprintf("[agents.dev]\ncommand = ['sh', '-c', %q]\n", work))
	}
	first := w.start(w.job("first", "up", "--wait", "--until", "dev", "--out", "../first-out"))
	second := w.start(w.job("second", "up", "--wait", "--until", "dev", "--out", "../second-out"))
	cancelled := w.job("third", "run", "--name", "dev", "--", "sh", "-c", work)
	third := w.start(cancelled)
	begun("first")
	begun("second")
	begun("third")

	// A new supervisor leaves the other jobs' entries in the shared ledger open, and its agent cannot reach their state.
	shared := w.path("home/.local/state/belay")
	w.fails(in("fourth", "run", "--name", "other", "--", "true"), 0)
	if open, _ := filepath.Glob(shared + "/trust/open/*_dev.1@*"); len(open) < 3 {
		t.Errorf("the ledger's open entries are %q", open)
	}
	w.write("fourth/peek.toml", fmt.Sprintf("sandbox.read = [%q]", shared+"/jobs.d"))
	w.fails(in("fourth", "run", "--policy", "peek.toml", "--accept", "--", "true"), 125, "state directory")

	w.must(cancelled.Process.Signal(syscall.SIGTERM))
	w.fails(third(), 143)
	w.fails(in("second", "shutdown"), 0, "dev: ended")
	if r := second(); r.code == 0 {
		t.Errorf("a job that was shut down passed: %+v", r)
	}
	w.write("first/go", "")
	w.fails(first(), 0)
	w.fails(in("first", "verify", "../first-out"), 0)
	report := in("first", "report", "--json").stdout + w.file("../first-out/report.html") + w.file("../first-out/junit.xml")
	if !strings.Contains(report, w.path("first")) || strings.Contains(report, w.path("second")) ||
		strings.Contains(report, w.path("fourth")) {
		t.Errorf("the first job reports:\n%s", report)
	}
	// All jobs sign with the user's key.
	w.fails(in("fourth", "verify", "../first-out"), 0)

	jobs, _ := filepath.Glob(shared + "/jobs.d/*")
	for _, job := range []string{"first", "second", "third", "fourth"} {
		w.fails(in(job, "shutdown"), 0)
	}
	old := time.Now().Add(-48 * time.Hour)
	w.must(os.Chtimes(jobs[0], old, old))
	w.fails(in("fifth", "run", "--", "true"), 0)
	if now, _ := filepath.Glob(shared + "/jobs.d/*"); len(now) != 4 || strings.Contains(fmt.Sprint(now), jobs[0]) {
		t.Errorf("the jobs were %q, and are %q", jobs, now)
	}
}

func TestALoneRunLeavesNoProcess(t *testing.T) {
	t.Parallel()
	for _, substrate := range []string{"builtin", "tmux"} {
		t.Run(substrate, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			// A slow notification must neither be lost nor outlive the command.
			w.belay("notify", "set", "--on", "done,stopped", "--", "sh", "-c", "sleep .3; cat >> alerts")
			args := append([]string{"run", "--out", "../out", "--prompt", "go"}, w.on(substrate)...)
			w.belay(append(args, "--", w.write("project/agent", reporter))...)
			w.checkNothingLeft()
			w.contains(w.file("../home/alerts"), `"event":"done"`)
			_, key := w.pricedModel()
			w.fails(w.try("run", key[0], key[1], "--max-cost", "1", "--", "sh", "-c", "sleep 1000 & exit 3"), 3)
			w.checkNothingLeft()
			w.teamFile("[agents.dev]\ncommand = ['true']\n")
			w.belay("up", "--wait", "--substrate", substrate)
			w.checkNothingLeft()
			w.contains(w.file("../home/alerts"), `"event":"stopped"`)
		})
	}
}
