package tui

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gdamore/tcell/v2"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

// fake is a supervisor that says what it is told to, and notes what it is asked.
type fake struct {
	Client
	changes chan []supervisor.Status
	lost    chan error

	mu      sync.Mutex
	calls   []string
	samples int
}

func (f *fake) Changes(ctx context.Context) iter.Seq2[supervisor.Overview, error] {
	return func(yield func(supervisor.Overview, error) bool) {
		for {
			select {
			case agents := <-f.changes:
				yield(supervisor.Overview{Agents: agents}, nil)
			case err := <-f.lost:
				if err != nil {
					yield(supervisor.Overview{}, err)
				}
				return
			case <-ctx.Done():
				return
			}
		}
	}
}

func (f *fake) Attend(ctx context.Context) error { return f.AwaitSupervisor(ctx) }

func (*fake) AwaitSupervisor(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func (*fake) Events(context.Context, supervisor.EventQuery, func(supervisor.Event) error) error {
	return nil
}

func (*fake) Screens(_ context.Context, t supervisor.Target, each func(adapters.Screen)) error {
	each(adapters.Screen{Lines: []string{"screen of " + t.Name + "\x1b]52;c;eA==\x07\u009b\x1b[2J 日本", "rm" + strings.Repeat(" -v", 30) + " /data"}})
	return nil
}

func (f *fake) Usage(context.Context) ([]supervisor.Usage, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.samples++
	return nil, nil
}

func (f *fake) note(format string, args ...any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls = append(f.calls, fmt.Sprintf(format, args...))
}

func (f *fake) Send(_ context.Context, p supervisor.Prompt) (supervisor.Result, error) {
	f.note("send %v %q", p.Target, p.Text)
	return supervisor.Result{Verdict: run.NotTyped, Reason: "it is busy"}, nil
}

func (f *fake) Keys(_ context.Context, t supervisor.Target, keys ...string) error {
	f.note("keys %v %v", t, keys)
	return nil
}

func (f *fake) Stop(_ context.Context, t supervisor.Target, _ time.Duration) (supervisor.Status, error) {
	f.note("stop %v", t)
	return supervisor.Status{}, nil
}

// display is a screen that only counts its bells.
type display struct {
	tcell.Screen
	cols, rows, bells int
}

func (d *display) Size() (int, int)                              { return d.cols, d.rows }
func (*display) Put(int, int, string, tcell.Style) (string, int) { return "", 1 }
func (*display) Show()                                           {}
func (d *display) Beep() error                                   { d.bells++; return nil }

type rig struct {
	*testing.T
	*console
	display *display
	fakes   []*fake
	ended   chan error
}

func inRig(t *testing.T, hosts []string, test func(rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := rig{T: t, display: &display{cols: 80, rows: 24}, ended: make(chan error, 1)}
		o := Options{Bell: true}
		for _, name := range hosts {
			f := &fake{changes: make(chan []supervisor.Status), lost: make(chan error)}
			r.fakes, o.Sources = append(r.fakes, f), append(o.Sources, Source{name, f})
		}
		r.console = newConsole(&terminal{Screen: r.display, events: make(chan tcell.Event)}, o)
		go func() { r.ended <- r.run(t.Context()) }()
		test(r)
	})
}

// shown returns the screen once it has settled.
func (r rig) shown() string {
	time.Sleep(4 * frameInterval)
	text := make(chan string)
	r.posts <- func() { text <- textOf(r.term.painted) }
	return <-text
}

func textOf(frame []line) string {
	var text strings.Builder
	for _, l := range frame {
		for _, s := range l {
			text.WriteString(s.text)
		}
		text.WriteString("\n")
	}
	return text.String()
}

func (r rig) sees(patterns ...string) {
	r.Helper()
	screen := r.shown()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(screen) {
			r.Errorf("no %q in:\n%s", pattern, screen)
		}
	}
}

func (r rig) types(keys string) {
	r.shown()
	for _, c := range keys {
		r.term.events <- tcell.NewEventKey(tcell.KeyRune, c, 0)
	}
	r.shown()
}

func (r rig) asked(want ...string) {
	r.Helper()
	f := r.fakes[0]
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Equal(f.calls, want) {
		r.Errorf("the calls are %q, want %q", f.calls, want)
	}
}

func agent(name string, state supervisor.State) supervisor.Status {
	return supervisor.Status{Name: name, Generation: 1, State: state, Since: time.Now(), Role: "A/" + name, Substrate: "builtin", Tier: 4, SessionState: "open"}
}

func fleetOf(n int) (agents []supervisor.Status) {
	for i := range n {
		agents = append(agents, agent(fmt.Sprint("dev-", i), "idle"))
	}
	return agents
}

func TestThoseWhoNeedAPersonComeFirstAmong500(t *testing.T) {
	inRig(t, []string{"local"}, func(r rig) {
		agents := fleetOf(500)
		agents[0].State, agents[0].EndReason = "ended", "stopped"
		agents[300].State, agents[300].CrashLoop = "ended", true
		agents[499].State, agents[499].Detail = "blocked", "permission\x1b[2J"
		agents[499].Tokens.Input, agents[499].Budget.Tokens = 12_300, 2_000_000
		r.fakes[0].changes <- agents
		r.sees(`500 agents +2 need you`, `NAME +STATE +FOR .*TOKENS +CPU +MEM +RST *\n! dev-499 +blocked \(perm.*12k/2.0M.*\n! dev-300 +crash loop.*\n  dev-1 .*\n  dev-2 `,
			`^screen of dev-499 日本$`)
		r.sees(`1 ended agent is folded away`)
		r.types("zG")
		r.sees(`^  dev-0 +stopped`, `500/500`, `screen of dev-0`)
		r.types("/DEV-49 idle\r")
		r.sees(`shows 10\b`, `screen of dev-49 `)
		for _, size := range [][2]int{{0, 0}, {1, 1}, {5, 3}, {20, 6}, {300, 100}} {
			for _, keys := range []string{"", "?", " q", "e", "q", "s日本語", "\x1b"} {
				r.posts <- func() { r.display.cols, r.display.rows = size[0], size[1] }
				if r.types(keys); strings.Count(r.shown(), "\n") != size[1] {
					r.Errorf("at %v after %q:\n%s", size, keys, r.shown())
				}
			}
		}
	})
}

func TestAHostThatHangsOrIsLostHoldsUpNoOther(t *testing.T) {
	inRig(t, []string{"near", "far", "mute"}, func(r rig) {
		r.fakes[0].changes <- fleetOf(1)
		r.fakes[1].changes <- []supervisor.Status{agent("qa", "blocked")}
		r.sees(`connecting to mute`, `^! +qa@far`, `dev-0@near`)
		r.fakes[1].lost <- errors.New("no route")
		r.sees(`far is unreachable: no route`, `dev-0@near.*\n\? +qa@far`, `1 agent  1 idle`)
		r.fakes[1].changes <- []supervisor.Status{agent("qa", "working")}
		r.sees(`^ +qa@far +working`, `2 agents`)
		for _, f := range r.fakes {
			f.lost <- nil
		}
		if err := <-r.ended; !errors.Is(err, ErrShutDown) {
			r.Error(err)
		}
	})
}

func TestAnActionIsForTheRunThatWasShown(t *testing.T) {
	inRig(t, []string{"local"}, func(r rig) {
		r.fakes[0].changes <- fleetOf(2)
		r.types("xn" + "x\r" + "x")
		r.asked()
		agents := fleetOf(2)
		agents[0].Generation, agents[1].State = 2, "blocked"
		r.fakes[0].changes <- agents
		r.sees(`stop dev-0, which is idle\?`)
		r.types("y")
		r.asked("stop {dev-0 1}")
	})
}

func TestAPasteIsNoCommandAndARefusedPromptIsKept(t *testing.T) {
	inRig(t, []string{"local"}, func(r rig) {
		paste := func(text string) {
			r.term.events <- tcell.NewEventPaste(true)
			r.types(text)
			r.term.events <- tcell.NewEventPaste(false)
		}
		r.fakes[0].changes <- fleetOf(1)
		paste("xyq")
		r.types("s")
		paste("one\rtwo")
		r.types("!?\x7f\r")
		r.asked(`send {dev-0 1} "one\ntwo!"`)
		r.sees(`refused: it is busy`)
		r.types("s")
		r.sees(`send to dev-0: one¶two!`)
	})
}

func TestKeysGoToADialogUntilItCloses(t *testing.T) {
	inRig(t, []string{"local"}, func(r rig) {
		r.fakes[0].changes <- []supervisor.Status{agent("a", "blocked")}
		r.sees(`^rm -v.*…$`)
		r.types("dq\r")
		r.sees(`-v /data$`)
		r.fakes[0].changes <- []supervisor.Status{agent("a", "working")}
		r.sees(`a is now working`)
		r.types("1d")
		r.sees(`a shows no dialog`)
		r.asked("keys {a 1} [q]", "keys {a 1} [Enter]")
	})
}

func TestTheBellRingsOnceForEachNewNeed(t *testing.T) {
	inRig(t, []string{"local"}, func(r rig) {
		stopped := agent("a", "ended")
		stopped.EndReason = "stopped"
		for _, step := range []struct {
			st    supervisor.Status
			bells int
		}{{agent("a", "blocked"), 0}, {agent("a", "idle"), 0}, {agent("a", "blocked"), 1}, {agent("a", "blocked"), 1}, {agent("a", "stalled"), 2}, {stopped, 2}} {
			r.fakes[0].changes <- []supervisor.Status{step.st}
			if r.shown(); r.display.bells != step.bells {
				r.Errorf("%d bells at %s, want %d", r.display.bells, step.st.State, step.bells)
			}
		}
	})
}

func TestAQuietFleetIsRarelySampled(t *testing.T) {
	inRig(t, []string{"local"}, func(r rig) {
		f := r.fakes[0]
		f.changes <- fleetOf(50)
		time.Sleep(time.Minute)
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.samples < 2 || f.samples > 4 {
			r.Errorf("%d samples in a minute", f.samples)
		}
	})
}
