package attach

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/muesli/cancelreader"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/term/paneproto"
	"github.com/belay/belay/internal/term/rawmode"
)

// KeyTimeout is how long the start of an encoded key waits for the remaining bytes.
const KeyTimeout = 25 * time.Millisecond

var (
	// detachKey is Ctrl-]: plain, from modifyOtherKeys, and from the kitty
	// protocol, where Caps Lock and Num Lock add 64 and 128 to the modifiers.
	detachKey = lazy.Regexp(`\x1d|\x1b\[27;5;93~|\x1b\[(93(:\d*){0,2}|\d+:\d*:93);(5|69|133|197)(:[12])?(;\d*)?u`)
	// unfinishedKey leaves out a lone Escape, which must not be delayed.
	unfinishedKey = lazy.Regexp(`\x1b\[[\d;:]{0,32}$`)
)

// SplitKeys returns what was typed up to the detach key. If there is none, it splits off an unfinished key.
func SplitKeys(typed []byte) (keys, unfinished []byte, detach bool) {
	if at := detachKey().FindIndex(typed); at != nil {
		return typed[:at[0]], nil, true
	}
	if at := unfinishedKey().FindIndex(typed); at != nil {
		return typed[:at[0]], typed[at[0]:], false
	}
	return typed, nil, false
}

// A Link joins a person's terminal to a pane.
type Link interface {
	// Show draws the pane until its process ends, or Leave is called.
	Show(out io.Writer)
	// Send passes keys on. A size, even the same one, has the pane drawn afresh.
	Send(paneproto.ViewerInput)
	// Leave gives the pane its size back, at the latest when Show returns.
	Leave()
}

// Attach implements [adapters.Attacher] on the Link that open returns for the terminal's size.
func Attach(ctx context.Context, t adapters.Terminal, open func(paneproto.Size) (Link, error)) error {
	resized := rawmode.WatchResizes()
	defer resized.Stop()
	restore, err := rawmode.Enter(int(t.In.Fd()))
	if err != nil {
		return fmt.Errorf("the input is not a terminal: %w", err)
	}
	defer restore()
	keyboard, err := cancelreader.NewReader(t.In)
	if err != nil {
		return err
	}
	defer keyboard.Close()

	size := sizeOf(t)
	pane, err := open(size)
	if err != nil {
		return err
	}

	if t.Ready != nil {
		t.Ready()
	}
	// What the terminal showed goes to its scrollback.
	_, _ = io.WriteString(t.Out, "\r"+strings.Repeat("\n", int(size.Rows)))
	live, cancel := context.WithCancel(ctx)
	defer cancel()
	notice := NewNotice(t, resized.Trigger)
	var tasks sync.WaitGroup
	tasks.Go(func() {
		defer cancel()
		pane.Show(notice)
	})
	keys := make(chan []byte)
	tasks.Go(func() { readKeys(live, keyboard, keys) })
	forward(live, t, keys, resized, pane, notice)
	notice.Close()

	ended := live.Err() != nil && ctx.Err() == nil
	cancel()
	keyboard.Cancel()
	pane.Leave()
	tasks.Wait()
	_, _ = io.WriteString(t.Out, paneproto.ResetTerminal)
	if !ended {
		_, _ = io.WriteString(t.Out, "\x1b[999H\r\n") // below whatever the pane drew
	}
	return ctx.Err()
}

func sizeOf(t adapters.Terminal) paneproto.Size { return rawmode.Size(int(t.In.Fd())) }

// readKeys closes keys when the terminal hangs up or the read is cancelled.
func readKeys(ctx context.Context, keyboard io.Reader, keys chan<- []byte) {
	defer close(keys)
	for {
		buf := make([]byte, 4096)
		n, err := keyboard.Read(buf)
		if err != nil {
			return
		}
		select {
		case keys <- buf[:n]:
		case <-ctx.Done():
			return
		}
	}
}

// forward sends keys and sizes to the pane, until the person detaches or ctx is done.
func forward(
	ctx context.Context, t adapters.Terminal, keys <-chan []byte, resized rawmode.Resizes, pane Link, notice *Notice,
) {
	var held []byte
	var overdue <-chan time.Time
	for detach := false; !detach; {
		var msg paneproto.ViewerInput
		select {
		case <-ctx.Done():
			return
		case <-resized:
			msg.Size = new(sizeOf(t))
		case <-overdue:
			msg.Data, held = held, nil
		case typed, ok := <-keys:
			msg.Data, held, detach = SplitKeys(append(held, typed...))
			detach = detach || !ok
			if len(held) > 0 {
				overdue = time.After(KeyTimeout)
			}
		}
		if t.ReadOnly && len(msg.Data) > 0 {
			notice.Show()
			msg.Data = nil
		}
		pane.Send(msg)
	}
}
