package memory

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/hub/sqltx"
)

// BenchmarkRecall searches 100,000 memories of 8 to 32 words, over two years. Words follow
// Zipf's law, in the memories and in the queries, so the commonest is in most memories.
// Half of them are global, and the rest are personal to 20 agents.
func BenchmarkRecall(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	zipf := rand.NewZipf(random, 1.05, 1, 30_000)
	words := func(n int) (text string) {
		for range n {
			text += fmt.Sprintf("w%d ", zipf.Uint64())
		}
		return text
	}
	o := newOperator(b)
	o.check(o.transact(func(s Session) (err error) {
		for i := 0; i < 100_000 && err == nil; i++ {
			_, err = s.Remember(Note{Scope: []string{Personal, Global}[i%2], Agent: fmt.Sprint("a", random.IntN(20)), Fields: Fields{
				Text: words(8 + random.IntN(25)), Kind: Kinds[random.IntN(len(Kinds))], Tags: []string{fmt.Sprint("t", random.IntN(30))}, About: fmt.Sprint((100_000-i)*10, "m"),
			}})
		}
		return err
	}))
	measure := func(name string, query func()) {
		b.Run(name, func(b *testing.B) {
			var times []time.Duration
			before := cpuTime(b)
			for b.Loop() {
				start := time.Now()
				query()
				times = append(times, time.Since(start))
			}
			b.ReportMetric((cpuTime(b)-before).Seconds()*1000/float64(len(times)), "cpu-ms/op")
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(times[len(times)*95/100].Seconds()*1000, "p95-ms")
		})
	}
	a, all := o.agent("a0"), everything.Scopes
	measure("personal", func() { do(a, Recall, Query{Text: words(4)}) })
	measure("all-scopes", func() { do(a, Recall, Query{words(4), everything}) })
	measure("operator", func() { do(o, Recall, Query{words(4), everything}) })
	measure("commonest-words", func() { do(a, Recall, Query{"w0 w1 w2 w3", everything}) })
	measure("kind-and-tag", func() {
		do(a, Recall, Query{words(4), Filter{Scopes: all, Kinds: []string{Rule}, Tags: []string{"t1"}}})
	})
	measure("window", func() { do(a, Recall, Query{words(4), Filter{Scopes: all, Since: "400d", Until: "370d"}}) })
	measure("baseline-fts5-bm25", func() {
		o.check(o.transact(func(s Session) error {
			sqltx.All(s.Tx, sqltx.Value[int], `SELECT rowid FROM memory_index WHERE memory_index MATCH ? ORDER BY rank LIMIT 10`, anyOf(strings.Fields(words(4))...))
			return nil
		}))
	})
}

func cpuTime(b *testing.B) time.Duration {
	var used syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &used); err != nil {
		b.Fatal(err)
	}
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}
