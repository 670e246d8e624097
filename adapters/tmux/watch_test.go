package tmux

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/adapters"
)

// paced is an adapter on a fake clock, with a counter in place of each fork.
type paced struct {
	*Adapter
	t *testing.T

	mu    sync.Mutex
	forks int
	// answer is every pane's snapshot.
	answer func() snapshot
}

func shows(text string) snapshot { return snapshot{screen: adapters.NewScreen(text, nil)} }

func still() snapshot { return shows("still") }

func flooding() snapshot { return shows(time.Now().String()) }

var somePane = adapters.Pane{ID: "p", Locator: "%0"}

func pace(t *testing.T, answer func() snapshot) *paced {
	p := &paced{Adapter: New(Config{}), t: t, answer: answer}
	p.reader.capture = func(_ context.Context, queries []query) (snapshots []snapshot) {
		time.Sleep(5 * time.Millisecond)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.forks++
		for range queries {
			snapshots = append(snapshots, p.answer())
		}
		return snapshots
	}
	t.Cleanup(func() { time.Sleep(time.Second) }) // for the last batch to end
	return p
}

// watch starts n watchers, each at another moment, and lets them settle.
func (p *paced) watch(n int, moved <-chan struct{}, changed func(adapters.Screen)) {
	for range n {
		go func() { _ = p.Watch(p.t.Context(), somePane, moved, changed) }()
		time.Sleep(37 * time.Millisecond)
	}
	time.Sleep(10 * time.Second)
}

func (p *paced) wantForks(within time.Duration, least, most int) {
	p.t.Helper()
	p.mu.Lock()
	p.forks = 0
	p.mu.Unlock()
	time.Sleep(within)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.forks < least || p.forks > most {
		p.t.Errorf("%d forks in %v, want %d to %d", p.forks, within, least, most)
	}
}

func ignore(adapters.Screen) {}

func TestIdlePanesWithHintsCostNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, moved := pace(t, still), make(chan struct{})
		p.watch(60, moved, ignore)
		p.wantForks(time.Hour, 0, 0)
		moved <- struct{}{}
		p.wantForks(time.Hour, 3, 5)
	})
}

func TestIdlePanesWithoutHintsBackOffTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pace(t, still)
		p.watch(60, nil, ignore)
		p.wantForks(time.Minute, 37, 38)
	})
}

func TestFloodingPanesShareFiveForksASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, always := pace(t, flooding), make(chan struct{})
		close(always)
		p.watch(60, always, ignore)
		p.wantForks(10*time.Second, 49, 51)
	})
}

func TestNoBurstAfterAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, resume := pace(t, flooding), make(chan struct{})
		p.watch(60, nil, func(adapters.Screen) { <-resume })
		p.wantForks(30*time.Second, 0, 0)
		close(resume)
		p.wantForks(time.Second, 4, 6)
	})
}

func TestWatchCatchesUp(t *testing.T) {
	for name, meanwhile := range map[string]struct {
		snapshot
		lasts time.Duration
	}{
		"lag":      {still(), time.Second},
		"failures": {snapshot{err: errors.New("cannot fork")}, time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			p, moved, seen := pace(t, still), make(chan struct{}), make(chan string, 2)
			p.watch(1, moved, func(s adapters.Screen) { seen <- s.Text() })
			until := time.Now().Add(meanwhile.lasts)
			p.mu.Lock()
			p.answer = func() snapshot {
				if time.Now().Before(until) {
					return meanwhile.snapshot
				}
				return shows("late")
			}
			p.mu.Unlock()
			moved <- struct{}{}
			time.Sleep(time.Hour)
			if len(seen) != 2 {
				t.Fatalf("after %s, Watch missed the last screen", name)
			}
			if got := fmt.Sprint(<-seen, ", ", <-seen); got != "still, late" {
				t.Errorf("after %s, Watch gave %s", name, got)
			}
		})
	}
}

func TestReadsDoNotLinger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := pace(t, still)
		for _, c := range []struct {
			reads int
			most  time.Duration
		}{{1, 5 * time.Millisecond}, {100, 10 * time.Millisecond}} {
			began := time.Now()
			var reads sync.WaitGroup
			for range c.reads {
				reads.Go(func() { _, _ = p.Read(t.Context(), somePane) })
			}
			reads.Wait()
			if took := time.Since(began); took > c.most {
				t.Errorf("%d Reads took %v, with 5 ms for a capture", c.reads, took)
			}
		}
	})
}
