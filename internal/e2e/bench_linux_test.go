package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/standin/olimpyx"
	"github.com/belay/belay/internal/testenv"
)

// reportTimes reports the median and the worst of some times, and returns the median.
func reportTimes(b *testing.B, times []time.Duration) time.Duration {
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(times[len(times)-1].Seconds()*1000, "worst-ms")
	return times[len(times)/2]
}

func timed(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

// BenchmarkKillToEnd times SIGKILL to the hub's own note of the session's end,
// for an agent with four stubborn descendants.
func BenchmarkKillToEnd(b *testing.B) {
	for _, c := range []struct{ substrate, victim, hub string }{
		{"tmux", "agent", "embedded"}, {"builtin", "agent", "embedded"}, {"tmux", "keeper", "embedded"}, {"tmux", "agent", "http"},
	} {
		b.Run(c.substrate+"/"+c.victim+"/"+c.hub, func(b *testing.B) {
			w := newWorld(b)
			h := w.embeddedHub()
			if c.hub == "http" {
				h = w.realHub(olimpyx.Options{})
			}
			var times []time.Duration
			for b.Loop() {
				st := w.spawn("a", w.on(c.substrate), h.flags, w.fake("-stubborn"))
				ended := w.start(w.command("wait", "a", "--until", "ended"))
				time.Sleep(100 * time.Millisecond) // so that the machine is quiet again
				killed := time.Now()
				w.must(syscall.Kill(map[string]int{"agent": st.PID, "keeper": st.KeeperPID}[c.victim], syscall.SIGKILL))
				w.fails(ended(), 0)
				w.checkOver(h)
				for _, s := range h.sessions() {
					if s.ID == st.SessionID {
						times = append(times, s.EndedAt.Sub(killed))
					}
				}
			}
			b.ReportMetric(float64(90*time.Second/max(reportTimes(b, times), time.Millisecond)), "x-sooner-than-expiry")
		})
	}
}

// BenchmarkSend times a whole `belay send` to an idle generic agent, beside a
// `tmux send-keys`, which proves nothing.
func BenchmarkSend(b *testing.B) {
	for _, substrate := range []string{"tmux", "builtin"} {
		for name, command := range map[string][]string{"lines": {"--", "cat"}, "readline": {"--", "bash", "--norc"}} {
			b.Run(substrate+"/"+name, func(b *testing.B) {
				w := newWorld(b)
				tmux := func(args ...string) {
					w.must(exec.Command(testenv.Program(b, "tmux"), append([]string{"-S", w.path("bare.sock"), "-f", "/dev/null"}, args...)...).Run())
				}
				tmux("new", "-d", "cat")
				defer tmux("kill-server")
				w.spawn("a", w.on(substrate), command)
				var ours, bare []time.Duration
				for b.Loop() {
					text := fmt.Sprint("echo ", len(ours))
					w.waitFor("a", "idle")
					ours = append(ours, timed(func() { w.belay("send", "a", text) }))
					w.waitFor("a", "idle")
					bare = append(bare, timed(func() { tmux("send-keys", text, "Enter") }))
				}
				slices.Sort(bare)
				b.ReportMetric(float64(reportTimes(b, ours))/float64(bare[len(bare)/2]), "x-send-keys")
			})
		}
	}
}
