package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/supervisor"
)

// checkStream asserts that each run's events count from 1 with no gap or repeat, and returns how many runs ended.
func (w *world) checkStream(lines string) (ended int) {
	w.Helper()
	last := map[string]uint64{}
	for line := range strings.Lines(lines) {
		e := decode[supervisor.Event](w, line)
		id := fmt.Sprint(e.Agent, "/", e.Generation)
		if e.Kind == "created" {
			last[id] = 0
		}
		if last[id]++; e.Seq != last[id] || e.Text == "" {
			w.Errorf("want record %d of %s, got %s", last[id], id, line)
		}
		if e.Kind == "ended" {
			ended++
		}
	}
	return ended
}

func TestEventsFollow(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	follow := func(file string) (pid int, wait func() error) {
		out, err := os.Create(w.dir + "/" + file)
		w.must(err)
		defer out.Close()
		cmd := w.command("events", "--follow", "--json")
		cmd.Stdout = out
		w.must(cmd.Start())
		w.eventually("the past", func() bool { return strings.Contains(w.file(file), `"kind":"state"`) })
		return cmd.Process.Pid, cmd.Wait
	}
	seen := func(kind string, n int) {
		w.eventually(kind, func() bool { return strings.Count(w.file("live"), `"kind":"`+kind+`"`) == n })
	}
	w.spawn("a", w.on("builtin"), w.fake())
	_, waitLive := follow("live")
	stuck, waitStuck := follow("stuck")
	w.signal(stuck, syscall.SIGSTOP)

	w.killSupervisor()
	w.belay("send", "a", "hello")
	seen("delivery", 1)
	w.belay("restart", "a", "--grace", "0")
	w.signal(stuck, syscall.SIGCONT)
	w.spawn("b", w.on("builtin"), w.fake())
	w.belay("stop", "b", "--grace", "0")
	seen("ended", 2)
	w.eventually("the slow reader to catch up", func() bool { return strings.Count(w.file("stuck"), `"kind":"ended"`) == 2 })
	w.belay("rm", "b")
	w.spawn("b", w.on("builtin"), w.fake())
	w.contains(w.belay("events", "a"), "a/1", "prompt submitted", "ended (stopped", "a/2")
	w.fails(w.try("events", "c"), 1, "no agent named")

	w.belay("shutdown", "--grace", "0")
	w.must(waitLive())
	w.must(waitStuck())
	w.checkNothingRuns()
	for _, file := range []string{"live", "stuck"} {
		if ended := w.checkStream(w.file(file)); ended != 4 {
			t.Errorf("%s: %d runs ended, want 4:\n%s", file, ended, w.file(file))
		}
	}
}
