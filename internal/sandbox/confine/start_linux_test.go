package confine_test

import (
	"log"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/testing/testenv"
	"github.com/belay/belay/policies"
)

func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != confine.InitCommand {
		os.Exit(m.Run())
	}
	if err := confine.Init(); err != nil {
		log.Fatal(err)
	}
}

// BenchmarkStart times Open and Start, for an agent with a terminal in a git
// repository. The levels take turns, and each figure is a median.
func BenchmarkStart(b *testing.B) {
	must := func(err error) {
		if b.Helper(); err != nil {
			b.Fatal(err)
		}
	}
	dir := b.TempDir()
	must(exec.Command(testenv.Program(b, "git"), "init", dir).Run())
	view, _, err := git.Share(confine.ViewRequest{Dir: dir, Write: []string{dir}}, git.User{})
	must(err)
	self, err := os.Executable()
	must(err)
	spec := confine.Spec{View: view, Home: b.TempDir(), Temp: b.TempDir(), Executable: self, Hostname: "a", Terminal: &confine.Size{Cols: 120, Rows: 40}}
	took := map[policies.Level][]time.Duration{}
	for b.Loop() {
		for level := policies.None; level <= policies.Full; level++ {
			spec.Min, spec.Max = level, level
			began := time.Now()
			box, err := confine.Open(b.Context(), spec)
			must(err)
			_, err = box.Start(b.Context(), confine.Command{Path: "/bin/sh", Argv: []string{"sh", "-c", ""}})
			took[level] = append(took[level], time.Since(began))
			must(err)
			<-box.Ended()
			if must(box.Close(b.Context())); box.Exit().Code != 0 {
				b.Fatalf("level %s: exit %d", level, box.Exit().Code)
			}
			_, _ = box.PTY.Close(), box.Door.Close()
		}
	}
	median := func(level policies.Level) float64 {
		return slices.Sorted(slices.Values(took[level]))[len(took[level])/2].Seconds() * 1000
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(policies.None), "none-ms")
	for _, level := range []policies.Level{policies.Landlock, policies.Full} {
		b.ReportMetric(median(level)-median(policies.None), level.String()+"-adds-ms")
		b.ReportMetric(median(level)/median(policies.None), level.String()+"/none")
	}
}
