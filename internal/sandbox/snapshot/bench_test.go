package snapshot

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"testing"
	"time"
)

// BenchmarkSnapshot reports the snapshots of a repository of 50,000 files as multiples of git status. The turn
// changes ten files, and its end includes counting their lines. The runtime is set as a keeper's.
func BenchmarkSnapshot(b *testing.B) {
	f := newFixture(b, "printf '*.o\\nbuild/\\n' >.gitignore")
	write := func(i int, text string) {
		dir := fmt.Sprintf("%s/package%d/folder%d", f.work, i/1000, i/20)
		f.must(os.MkdirAll(dir, 0o700))
		f.must(os.WriteFile(fmt.Sprintf("%s/file%d.go", dir, i), fmt.Appendf(nil, "%d\n%s\n", i, text), 0o600))
	}
	for i := range 50_000 {
		write(i, "")
	}
	f.sh("git init -qb main; git config gc.auto 0; sleep 1; git -c core.bigFileThreshold=1 add -A; git commit -qm first")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	defer debug.SetGCPercent(debug.SetGCPercent(400))
	spent := map[string]time.Duration{}
	measure := func(name string, step func() error) {
		debug.FreeOSMemory()
		began := time.Now()
		f.must(step())
		spent[name] += time.Since(began)
	}
	for round := 0; b.Loop(); round++ {
		f.must(os.RemoveAll(f.dir.Snapshots()))
		measure("status", func() error {
			status := exec.Command("git", "status")
			status.Dir, status.Env = f.work, []string{"GIT_CONFIG_NOSYSTEM=1"}
			return status.Run()
		})
		measure("run-start", func() error { return Begin(b.Context(), f.dir, f.view, false) })
		measure("turn-start", func() error { return StartTurn(b.Context(), f.dir, 1, false) })
		for i := range 10 {
			write((round*10+i)*997%50_000, fmt.Sprint("round ", round))
		}
		measure("turn-end", func() error {
			if e := EndTurn(b.Context(), f.dir, 1); e.Changes == nil || e.Changes.Total.Added != 10 {
				return fmt.Errorf("the turn changed %+v", e)
			}
			return nil
		})
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(spent["status"].Seconds()*1000/float64(b.N), "status-ms")
	for _, name := range []string{"run-start", "turn-start", "turn-end"} {
		b.ReportMetric(float64(spent[name])/float64(spent["status"]), name+"/status")
	}
}
