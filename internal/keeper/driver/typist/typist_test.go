package typist

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/keeper/observe"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// editor is a line editor in raw mode, with its keyboard, its screen and its process.
type editor struct {
	// ignores is how many presses of Enter it reads and does nothing about.
	ignores int
	// deaf makes it stop reading just as the prompt is typed.
	deaf bool

	observer             *observe.Observer
	mu                   sync.Mutex
	shown, typed, unread string
}

func (e *editor) Type(_ context.Context, text string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.typed += text
	switch {
	case e.deaf:
		e.unread += text
	case text == "\r" && e.ignores > 0:
		e.ignores--
	default:
		e.shown += strings.ReplaceAll(text, "\r", "\nok\n> ")
		e.observer.Wrote([]byte(text))
	}
	return nil
}

func (e *editor) Withdraw() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	rest := e.unread
	e.unread = ""
	return rest
}

func (e *editor) Unread() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.unread != ""
}

func (e *editor) read(context.Context) (api.ScreenUpdate, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return api.ScreenUpdate{Screen: screen(e.shown + "▌")}, nil
}

func (e *editor) Hold(context.Context) (func(), error) { return func() {}, nil }
func (e *editor) Modes() Modes                         { return Modes{Raw: true} }
func (e *editor) Escape() string                       { return "\x1b" }
func (e *editor) Listening() bool                      { return !e.Unread() }
func (e *editor) OnlyListening() bool                  { return true }
func (e *editor) Discard()                             { e.Withdraw() }
func (e *editor) Suspended() bool                      { return false }
func (e *editor) Changed() <-chan struct{}             { return nil }
func (e *editor) Busy(context.Context) bool            { return false }

// send gives the editor one prompt, on a fake clock.
func (e *editor) send(t *testing.T, text string) (outcome driver.Outcome) {
	synctest.Test(t, func(t *testing.T) {
		generic, findErr := harness.Find("generic", "", "")
		h, newErr := harness.New(generic)
		journal, err := runlog.Open(t.Context(), statedir.Run(t.TempDir()))
		if err := errors.Join(findErr, newErr, err); err != nil {
			t.Fatal(err)
		}
		defer journal.Close()
		journal.RecordOrLog(run.Created{})
		caps := driver.Capabilities{Terminal: true, Screen: true}
		e.observer = observe.New(observe.Config{
			Journal: journal, Harness: h, Profile: generic, Capabilities: caps, ReadScreen: e.read,
		})
		e.observer.Launching()
		go e.observer.Run(t.Context(), e, nil)
		ty := New(Config{Capabilities: caps, Profile: generic, Harness: h, Observer: e.observer})
		ty.SetKeyboard(e)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		slot, _, err := ty.Reserve(ctx)
		if err == nil {
			defer slot.Release()
			err = slot.Prepare(text, false)
		}
		if err != nil {
			outcome = driver.Outcome{Verdict: run.NotTyped, Err: err}
			return
		}
		outcome = slot.Send(t.Context(), time.Minute)
	})
	return outcome
}

func TestWhatIsTypedAndWhatIsProved(t *testing.T) {
	for name, c := range map[string]struct {
		editor      *editor
		text, typed string
		verdict     run.Verdict
	}{
		"it is taken":          {&editor{shown: "> "}, "hello", "hello\r", run.Submitted},
		"one Enter is lost":    {&editor{shown: "> ", ignores: 1}, "hello", "hello\r\r", run.Submitted},
		"every Enter is lost":  {&editor{shown: "> ", ignores: 99}, "hello", "hello\r\r\r\r", run.NotSubmitted},
		"it stops reading":     {&editor{shown: "> ", deaf: true}, "hello", "hello", run.NotSubmitted},
		"it asks a question":   {&editor{shown: "Delete it? [y/n] "}, "yes", "", run.NotTyped},
		"a tab would complete": {&editor{shown: "> "}, "a\tb", "", run.NotTyped},
	} {
		e := c.editor
		o := e.send(t, c.text)
		if o.Verdict != c.verdict || e.typed != c.typed || e.unread != "" || o.Unread != e.deaf {
			t.Errorf("%s: %q was typed, %q is left unread, and the outcome is %+v", name, e.typed, e.unread, o)
		}
	}
}
