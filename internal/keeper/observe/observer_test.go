package observe

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// quietTree is a process tree that is always asleep.
type quietTree struct{}

func (quietTree) Suspended() bool           { return false }
func (quietTree) Changed() <-chan struct{}  { return nil }
func (quietTree) Busy(context.Context) bool { return false }

// withObserver runs a test on a fake clock. states returns those that are in the trace.
func withObserver(t *testing.T, name string, test func(t *testing.T, o *Observer, states func() []lifecycle.State)) {
	synctest.Test(t, func(t *testing.T) {
		dir := statedir.Run(t.TempDir())
		journal, err := runlog.Open(t.Context(), dir)
		if err != nil {
			t.Fatal(err)
		}
		defer journal.Close()
		journal.RecordOrLog(run.Created{})
		c := config(t, name, true)
		c.Journal = journal
		c.ReadScreen = func(context.Context) (api.ScreenUpdate, error) { return sight(100, "left behind"), nil }
		o := New(c)
		o.Launching()
		go o.Run(t.Context(), quietTree{}, func(time.Duration) { t.Error("it stalled with no stall limit") })
		synctest.Wait()
		test(t, o, func() (states []lifecycle.State) {
			err := runlog.Events(dir, func(e run.Event) {
				if observed, ok := e.(*run.Observed); ok {
					states = append(states, observed.State)
				}
			})
			if err != nil {
				t.Fatal(err)
			}
			return states
		})
	})
}

func sight(order int, text string) api.ScreenUpdate {
	return api.ScreenUpdate{Order: order, Screen: adapters.NewScreen(text, nil)}
}

func TestAFlickeringStateIsWrittenOnlyAtFirstAndAtTheEnd(t *testing.T) {
	withObserver(t, "generic", func(t *testing.T, o *Observer, states func() []lifecycle.State) {
		for range flickerLimit {
			o.Wrote([]byte("x"))
			time.Sleep(2 * settleTime)
		}
		if n := len(states()); n != flickerLimit {
			t.Errorf("the trace has %d states, want %d", n, flickerLimit)
		}
		was := o.Stop()
		o.Stop()
		if all := states(); was != lifecycle.Idle || len(all) != flickerLimit+1 || all[flickerLimit] != was {
			t.Errorf("it was %s, and the trace has %v", was, all)
		}
	})
}

func TestALateScreenIsDroppedUnlessTheSupervisorIsNew(t *testing.T) {
	withObserver(t, "generic", func(t *testing.T, o *Observer, _ func() []lifecycle.State) {
		o.Saw(sight(2, "second"))
		o.Saw(sight(1, "first"))
		if got := o.Shown(); got != "second" {
			t.Errorf("it shows %q", got)
		}
		o.ResetScreenOrder()
		o.Saw(sight(1, "third"))
		if got := o.Shown(); got != "third" {
			t.Errorf("it shows %q", got)
		}
	})
}

func TestTheLastLinesComeFromTheScreenOnlyIfOutputWasDrawnInPlace(t *testing.T) {
	withObserver(t, "generic", func(t *testing.T, o *Observer, _ func() []lifecycle.State) {
		o.Wrote([]byte("plain"))
		if got := o.LastShown(false); got != "plain" {
			t.Errorf("it last showed %q", got)
		}
		o.Wrote([]byte("\x1b[H"))
		o.Saw(sight(1, "at the stop"))
		time.Sleep(genericBoot)
		o.Stop()
		if got := o.LastShown(true); strings.TrimSpace(got) != "at the stop" {
			t.Errorf("asked to leave, it last showed %q", got)
		}
		if got := o.LastShown(false); strings.TrimSpace(got) != "left behind" {
			t.Errorf("leaving by itself, it last showed %q", got)
		}
	})
}

func TestKeysWaitUntilADialogTakesThem(t *testing.T) {
	withObserver(t, "claude", func(t *testing.T, o *Observer, _ func() []lifecycle.State) {
		if o.AwaitDialog(t.Context()) {
			t.Error("it found a dialog where there is none")
		}
		time.Sleep(time.Second)
		o.Wrote([]byte("\x1b]7501;state=blocked\a"))
		synctest.Wait()
		start := time.Now()
		if !o.AwaitDialog(t.Context()) || time.Since(start) != dialogPatience+dialogGuard {
			t.Errorf("keys waited for %s", time.Since(start))
		}
	})
}
