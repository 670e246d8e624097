package e2e

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trace"
	"github.com/belay/belay/supervisor"
)

// A keeper would take days to fill segments, so the test writes in the place of one that has died.
// bulk fills a segment of a trace.
var bulk = run.Delivered{Result: run.Result{Verdict: run.NotTyped, Reason: strings.Repeat("x", 4<<20)}}

// longRun leaves a killed run of the agent a, with more events in its trace.
func (w *world) longRun(more ...run.Event) statedir.Run {
	w.spawn("a", w.on("builtin"), w.fake())
	w.belay("send", "a", "one")
	w.belay("receipt", "a")
	w.killTogether(w.processes)
	dir := w.state.Agent("a").Run(1)
	journal, err := runlog.Open(context.Background(), dir)
	w.must(err)
	for _, e := range more {
		w.must(journal.Record(e))
	}
	w.must(journal.Close())
	return dir
}

func TestAKilledPruneLosesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	dir := w.longRun(bulk, bulk, bulk, bulk, run.Conversation{ID: "in the gap"}, bulk, run.KeysSent{})
	w.spawn("b", w.on("builtin"), w.fake()) // so that a supervisor stays
	listing := func() string {
		segments, _ := trace.Segments(string(dir))
		checkpoint, _ := os.ReadFile(dir.Checkpoint())
		return fmt.Sprint(segments, string(checkpoint))
	}
	for _, size := range []string{"17MB", "9MB", "1KB"} {
		supervisor, before := w.overview().SupervisorPID, listing()
		cmd := w.command("store", "prune", "--trace-size", size)
		wait, done := w.start(cmd), make(chan result, 1)
		go func() { done <- wait() }()
		for len(done) == 0 && listing() == before {
		}
		_ = cmd.Process.Kill()
		w.signal(supervisor, syscall.SIGKILL)
		if r := <-done; listing() == before {
			t.Fatalf("nothing was pruned for %s: %+v", size, r)
		}
		w.contains(w.belay("verify", "a"), "intact", "pruned")
	}
	w.belay("store", "prune", "--trace-size", "1KB")
	if segments, _ := trace.Segments(string(dir)); len(segments) != 2 || w.facts("a", 1).Conversation != "in the gap" {
		t.Errorf("the segments are %v, and the facts %.500v", segments, w.facts("a", 1))
	}
}

func TestAPrunedTraceStillVerifies(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	dir := w.longRun(bulk, run.Conversation{ID: "in the gap"}, bulk, bulk, run.KeysSent{})
	var follower trace.Tail
	_ = follower.Read(string(dir), dir.Keyring(), func(r trace.Record) error {
		if r.Segment() == 2 && r.Kind == "delivery" {
			return os.ErrClosed
		}
		return nil
	})

	w.contains(w.belay("store", "prune", "--trace-size", "9MB", "--dry-run"), "would remove 0 runs, 1 trace segment")
	before := w.facts("a", 1)
	w.contains(w.belay("store", "prune", "--trace-size", "9MB"), "removed 0 runs, 1 trace segment")
	w.contains(w.belay("store", "prune", "--trace-size", "1KB", "--recording-size", "1KB", "--recording-age", "1ms"), "1 trace segment and 1 recording")
	if segments, _ := trace.Segments(string(dir)); len(segments) != 2 {
		t.Errorf("the segments are %v", segments)
	}
	if f := w.facts("a", 1); f.Conversation != "in the gap" || f.Events != before.Events || f.Ended == nil {
		t.Errorf("the facts are now %.500v", f)
	}
	var followed []string
	w.must(follower.Read(string(dir), dir.Keyring(), func(r trace.Record) error {
		followed = append(followed, r.Kind)
		return nil
	}))
	if strings.Join(followed[:2], " ") != "pruned keys" {
		t.Errorf("a follower in the gap got %v", followed)
	}
	w.contains(w.belay("verify", "a"), "intact", "3 records and 1 recording that were pruned")
	if x := decode[supervisor.Excerpt](w, w.belay("inspect", "a", "trace", "--json", "--limit", "0")); x.Complete || x.Pruned != 3 || x.Omitted != 0 {
		t.Errorf("inspect: complete %v, %d pruned", x.Complete, x.Pruned)
	}
	w.belay("export", w.path("out"))
	w.contains(w.belay("verify", w.path("out")), "that were pruned")

	signed, err := os.ReadFile(dir.Checkpoint())
	w.must(err)
	w.must(os.WriteFile(dir.Checkpoint(), []byte(strings.Replace(string(signed), "in the gap", "forged", 1)), 0o600))
	w.fails(w.try("verify", "a"), 1, "altered", "checkpoint")
	w.must(os.Remove(dir.Checkpoint()))
	w.fails(w.try("verify", "a"), 1, "removed")
}

func TestOldRunsAndRecordingsGo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.spawn("a", w.on("builtin"), w.fake())
	for range 3 {
		w.belay("restart", "a", "--grace", "0")
	}
	w.fails(w.try("store", "prune", "--trace-age", "soon"), 2, "--trace-age")
	w.belay("store", "prune", "--trace-age", "30d", "--recording-age", "1d", "--save")
	follow := w.command("events", "--follow", "--json")
	out, err := follow.StdoutPipe()
	w.must(err)
	w.must(follow.Start())
	lines, created := bufio.NewScanner(out), 0
	until := func(generation int) {
		for created < generation && lines.Scan() {
			if e := decode[supervisor.Event](w, lines.Text()); e.Kind == "created" {
				if created++; e.Generation != created {
					t.Fatalf("the feed went back to %+v", e)
				}
			}
		}
	}
	until(4)

	a := w.state.Agent("a")
	w.sh("cd " + string(a) + "/runs; find 1 -exec touch -d '31 days ago' {} +; touch -d '2 days ago' [234]/recording/*; echo >> 3/recipe.json")
	w.must(os.Chtimes(w.state.PruneMark(), time.Time{}, time.Now().Add(-2*time.Hour)))
	w.killSupervisor()
	w.eventually("the next supervisor to prune", func() bool {
		mark, err := os.Stat(w.state.PruneMark())
		return err == nil && time.Since(mark.ModTime()) < time.Hour
	})
	// A run that is not intact is left as it was found, and a live one keeps what is being written.
	if got := w.sh("cd " + string(a) + "/runs; echo * */recording/*"); got != "2 3 4 3/recording/pane.cast 4/recording/pane.cast\n" {
		t.Errorf("what is left: %s", got)
	}
	w.fails(w.try("store", "prune"), 1, "cannot prune run 3", "altered")
	w.contains(w.belay("verify", string(a.Run(2))), "1 recording that were pruned")
	w.fails(w.try("inspect", "a", "trace", "--generation", "1"), 1, "pruned")
	w.belay("restart", "a", "--grace", "0")
	w.belay("send", "a", "still works")
	until(5)
	w.must(follow.Process.Signal(syscall.SIGTERM))
	_ = follow.Wait()
}
