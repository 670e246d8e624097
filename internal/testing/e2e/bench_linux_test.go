package e2e

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/belay/belay/internal/testing/fakes/fakehub"
	"github.com/belay/belay/internal/testing/testenv"
)

// Each benchmark here fixes its own count of samples, and ignores b.N.

// reportTimes reports the median and the 99th percentile of some times, and returns the median.
func reportTimes(b *testing.B, times []time.Duration) time.Duration {
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(times[(len(times)*99+99)/100-1].Seconds()*1000, "p99-ms")
	return times[len(times)/2]
}

// baseline compares each contender with the first that was measured, bare tmux.
type baseline struct{ bare time.Duration }

func (base *baseline) report(b *testing.B, c contender, took time.Duration) {
	if c.name == contenders[0].name {
		base.bare = took
	}
	if base.bare > 0 {
		b.ReportMetric(float64(took)/float64(base.bare), "x-tmux")
	}
}

func timed(do func()) time.Duration {
	start := time.Now()
	do()
	return time.Since(start)
}

// BenchmarkHeadline gives the figures that the README repeats.
func BenchmarkHeadline(b *testing.B) {
	b.Run("Spawn", BenchmarkSpawn)
	b.Run("Fifty", BenchmarkFifty)
	b.Run("Run", BenchmarkRun)
	b.Run("KillToEnd", func(b *testing.B) { killToEnd(b, "tmux", "agent", "embedded") })
	b.Run("Send", BenchmarkSend)
}

// BenchmarkKillToEnd times SIGKILL to the hub's own note of the session's end,
// for an agent with four stubborn descendants.
func BenchmarkKillToEnd(b *testing.B) {
	for _, c := range []struct{ substrate, victim, hub string }{
		{"tmux", "agent", "embedded"}, {"builtin", "agent", "embedded"}, {"tmux", "keeper", "embedded"}, {"tmux", "agent", "http"},
	} {
		b.Run(c.substrate+"/"+c.victim+"/"+c.hub, func(b *testing.B) { killToEnd(b, c.substrate, c.victim, c.hub) })
	}
}

func killToEnd(b *testing.B, substrate, victim, hub string) {
	w := newWorld(b)
	h := w.embeddedHub()
	if hub == "http" {
		h = w.realHub(fakehub.Options{})
	}
	var times []time.Duration
	for range 200 {
		st := w.spawn("a", w.on(substrate), h.flags, w.fake("-stubborn"))
		ended := w.start(w.command("wait", "a", "--until", "ended"))
		time.Sleep(100 * time.Millisecond) // so that the machine is quiet again
		killed := time.Now()
		w.must(syscall.Kill(map[string]int{"agent": st.PID, "keeper": st.KeeperPID}[victim], syscall.SIGKILL))
		w.fails(ended(), 0)
		w.checkOver(h)
		for _, s := range h.sessions() {
			if s.ID == st.SessionID {
				times = append(times, s.EndedAt.Sub(killed))
			}
		}
	}
	b.ReportMetric(float64(90*time.Second/max(reportTimes(b, times), time.Millisecond)), "x-sooner-than-expiry")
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
				for range 50 {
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

// BenchmarkStopBesideAFlood compares a whole `belay stop` on a quiet machine with one beside
// an agent that floods its pane and a client that has stopped reading events.
func BenchmarkStopBesideAFlood(b *testing.B) {
	for _, substrate := range []string{"tmux", "builtin"} {
		b.Run(substrate, func(b *testing.B) {
			w := newWorld(b)
			stops := func() (times []time.Duration) {
				for range 20 {
					w.spawn("a", w.on(substrate), []string{"--", "cat"})
					times = append(times, timed(func() { w.belay("stop", "a") }))
				}
				return slices.Sorted(slices.Values(times))
			}
			quiet := stops()[10]
			w.spawn("flood", w.on(substrate), []string{"--no-wait", "--", "yes", "\x1b[31mnoise"})
			stuck := w.command("events", "--follow")
			w.must(stuck.Start())
			defer func() { _, _ = stuck.Process.Kill(), stuck.Wait() }()
			w.waitText("flood", "noise")
			w.must(stuck.Process.Signal(syscall.SIGSTOP))
			b.ReportMetric(float64(reportTimes(b, stops()))/float64(quiet), "x-quiet")
		})
	}
}

// BenchmarkSpawn times one start, up to a Python agent's first statement.
func BenchmarkSpawn(b *testing.B) {
	var base baseline
	eachContender(b, func(b *testing.B, c contender) {
		const n = 20
		w := newWorld(b)
		s := c.prepare(w, w.stampers(n))
		var times []time.Duration
		for i := range n {
			time.Sleep(400 * time.Millisecond) // so that the machine is quiet again
			began := time.Now()
			s.one(i)
			times = append(times, w.stamp("stamp", i).Sub(began))
		}
		base.report(b, c, reportTimes(b, times))
	})
}

// BenchmarkFifty times the start of 50 Python agents, up to the last one's first
// statement, and then measures the memory that their manager takes for each.
func BenchmarkFifty(b *testing.B) {
	var base baseline
	eachContender(b, func(b *testing.B, c contender) {
		w, took := fiftySettled(b, c)
		base.report(b, c, took)
		b.ReportMetric(took.Seconds(), "start-s")
		b.ReportMetric(w.cost().pss/fifty, "pss-MB/agent")
	})
}

const fifty = 50

// fiftySettled starts 50 agents, and returns when what their start took has been given back.
func fiftySettled(b *testing.B, c contender) (w *world, start time.Duration) {
	w = newWorld(b)
	start = w.startAll(c.prepare(w, w.stampers(fifty)), fifty)
	if c.belay() {
		w.openTop()
	}
	time.Sleep(10 * time.Second)
	return w, start
}

// BenchmarkIdle measures what 50 agents cost their manager over 30 idle seconds.
func BenchmarkIdle(b *testing.B) {
	eachContender(b, func(b *testing.B, c contender) {
		w, _ := fiftySettled(b, c)
		before := w.cost()
		time.Sleep(30 * time.Second)
		after := w.cost()
		b.ReportMetric((after.cpu - before.cpu).Seconds(), "idle-cpu-s")
		b.ReportMetric(float64(min(1, after.childFaults-before.childFaults)), "forked")
	})
}

// BenchmarkLongIdle lasts for the slowest clocks, in which no back end has a part: held polls, and Go's forced collections.
func BenchmarkLongIdle(b *testing.B) {
	w, _ := fiftySettled(b, contenders[1])
	before := w.cost()
	time.Sleep(5 * time.Minute)
	after := w.cost()
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((after.cpu-before.cpu).Seconds()/10, "idle-cpu-s")
	b.ReportMetric(after.pss/fifty, "pss-MB/agent")
}

func (w *world) openTop() {
	cmd := w.command("top")
	cmd.Env = append(cmd.Env, "TERM=xterm-256color")
	cmd.Cancel, cmd.WaitDelay = nil, 0 // it stays for longer than a command may
	screen, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 120, Rows: 40})
	w.must(err)
	go func() { _, _ = io.Copy(io.Discard, screen) }()
	w.Cleanup(func() {
		_, _ = screen.WriteString("q")
		w.must(errors.Join(cmd.Wait(), screen.Close()))
	})
}

// BenchmarkFlood times 100 MB through a pane, as lines of 80 bytes, plain or with a colour change in every
// word. A host's speed drifts, so the ratio is the median of three, each to a bare tmux just before.
func BenchmarkFlood(b *testing.B) {
	for kind, word := range map[string]string{"plain": "some text ", "colour": "\x1b[32mtext "} {
		b.Run(kind, func(b *testing.B) {
			eachContender(b, func(b *testing.B, c contender) {
				if !c.pane || c.name == contenders[0].name {
					b.Skip("it has no panes, or is the baseline")
				}
				speed := func(c contender) float64 {
					w := newWorld(b)
					w.flood(c, word)
					w.stamp("tenth")
					b.ReportMetric(w.cost().peak, "peak-MB-at-10MB")
					took := w.stamp("ended").Sub(w.stamp("began"))
					b.ReportMetric(w.cost().peak, "peak-MB-at-100MB")
					return 100 / took.Seconds()
				}
				var speeds, ratios []float64
				for range 3 {
					bare, own := speed(contenders[0]), speed(c)
					speeds, ratios = append(speeds, own), append(ratios, own/bare)
				}
				b.ReportMetric(slices.Sorted(slices.Values(speeds))[1], "MB/s")
				b.ReportMetric(slices.Sorted(slices.Values(ratios))[1], "x-tmux-speed")
			})
		})
	}
}

func (w *world) flood(c contender, word string) {
	w.write("project/lines", strings.Repeat(strings.Repeat(word, 8)[:79]+"\n", 125_000))
	w.write("project/flood.sh", "sleep 1; date +%s%N >began; cat lines; date +%s%N >tenth; for i in $(seq 9); do cat lines; done; date +%s%N >ended; exec cat")
	c.prepare(w, [][]string{{"sh", "flood.sh"}}).one(0)
}

// BenchmarkEncryption compares the medians of five such floods with encryption and five without, in turns.
func BenchmarkEncryption(b *testing.B) {
	eachContender(b, func(b *testing.B, c contender) {
		if !c.belay() {
			b.Skip("it is not belay")
		}
		var times [2][]time.Duration
		for i := range 10 {
			w := newWorld(b)
			if i%2 == 1 {
				w = w.withKey(w.newKey("key"))
			}
			w.flood(c, "some text ")
			times[i%2] = append(times[i%2], w.stamp("ended").Sub(w.stamp("began")))
			w.belay("shutdown")
		}
		plain, encrypted := slices.Sorted(slices.Values(times[0]))[2], slices.Sorted(slices.Values(times[1]))[2]
		b.ReportMetric(100/plain.Seconds(), "plain-MB/s")
		b.ReportMetric(plain.Seconds()/encrypted.Seconds(), "x-plain")
	})
}

// BenchmarkScale compares the time and memory for each of 500 agents with those for each of 50.
func BenchmarkScale(b *testing.B) {
	for _, substrate := range []string{"tmux", "builtin"} {
		var few struct{ took, pss float64 }
		for _, n := range []int{50, 500} {
			b.Run(fmt.Sprint(substrate, "/", n), func(b *testing.B) {
				w := newWorld(b)
				took := w.startAll(belayOn(substrate)(w, w.stampers(n)), n).Seconds() / float64(n)
				time.Sleep(10 * time.Second)
				pss := w.cost().pss / float64(n)
				if n == 50 {
					few.took, few.pss = took, pss
				}
				var times []time.Duration
				for range 9 {
					times = append(times, timed(func() { w.belay("status") }))
				}
				slices.Sort(times)
				ended := timed(func() { w.belay("shutdown", "--grace", "0") })
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(times[4].Seconds()*1000, "status-ms")
				b.ReportMetric(ended.Seconds()*1000/float64(n), "shutdown-ms/agent")
				b.ReportMetric(took*1000, "start-ms/agent")
				b.ReportMetric(pss, "pss-MB/agent")
				b.ReportMetric(took/few.took, "x-time")
				b.ReportMetric(pss/few.pss, "x-memory")
			})
		}
	}
}
