package e2e

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/belay/belay/supervisor"
)

var longQueue = flag.Int("queue-items", 5000, "how many items wait in the long queue of BenchmarkLongQueue")

// BenchmarkLongQueue times belay status and belay queue add with a long queue, against one of 50 items.
func BenchmarkLongQueue(b *testing.B) {
	var worlds [2]*world
	for i, items := range []int{50, *longQueue} {
		w := newWorld(b)
		w.backlogRepo()
		w.belay("queue", "limit", "0")
		for added := 0; added < items; added += 500 { // in parts, since each command has a time limit here
			w.belay("queue", "add", "--from", w.write("backlog.md", markdownList(min(added+500, items))), "--", "cat")
		}
		worlds[i] = w
	}
	for name, args := range map[string][]string{
		"status": {"status"}, "add": {"queue", "add", "--prompt", "One more", "--", "cat"},
	} {
		var times [2][]time.Duration
		for range 21 {
			for i, w := range worlds {
				times[i] = append(times[i], timed(func() { w.belay(args...) }))
			}
		}
		slices.Sort(times[0])
		slices.Sort(times[1])
		b.ReportMetric(times[1][10].Seconds()*1000, name+"-ms")
		b.ReportMetric(float64(times[1][10])/float64(times[0][10]), name+"-x-short")
	}
	b.ReportMetric(0, "ns/op")
}

// BenchmarkFreedSlot times the end of one item's run to the creation of the next item's, before its checkout.
func BenchmarkFreedSlot(b *testing.B) {
	const items = 21
	w := newWorld(b)
	w.backlogRepo()
	w.belay("queue", "limit", "0")
	for i := range items {
		w.belay("queue", "add", fmt.Sprintf("i%02d", i), "--substrate", "builtin", "--", "true")
	}
	w.belay("queue", "limit", "1")
	w.awaitQueue(0)
	var gaps []time.Duration
	var last supervisor.Status
	for i, st := range w.overview().Agents {
		if i > 0 {
			gaps = append(gaps, st.StartedAt.Sub(last.Since))
		}
		last = st
	}
	reportTimes(b, gaps)
}
