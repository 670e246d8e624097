package attach

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/muesli/cancelreader"
	"golang.org/x/term"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/term/paneproto"
)

// keyPatience is how long the start of an encoded key waits for its rest.
const keyPatience = 25 * time.Millisecond

var (
	// detachKey is Ctrl-]: plain, from modifyOtherKeys, and from the kitty
	// protocol, where Caps Lock and Num Lock add 64 and 128 to the modifiers.
	detachKey = lazy.Regexp(`\x1d|\x1b\[27;5;93~|\x1b\[(93(:\d*){0,2}|\d+:\d*:93);(5|69|133|197)(:[12])?(;\d*)?u`)
	// unfinishedKey leaves out a lone Escape, which must not be delayed.
	unfinishedKey = lazy.Regexp(`\x1b\[[\d;:]{0,32}$`)
)

// A Link joins a person's terminal to a pane.
type Link interface {
	// Show draws the pane until its process ends, or Leave is called.
	Show(out io.Writer)
	// Send passes keys on. A size, even the same one, has the pane drawn afresh.
	Send(paneproto.ViewerInput)
	// Leave gives the pane its size back, at the latest when Show returns.
	Leave()
}

// Attach is [adapters.Attacher]'s, on the Link that open gives for the terminal's size.
func Attach(ctx context.Context, t adapters.Terminal, open func(paneproto.Size) (Link, error)) error {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	saved, err := term.MakeRaw(int(t.In.Fd()))
	if err != nil {
		return fmt.Errorf("the input is not a terminal: %w", err)
	}
	defer func() { _ = term.Restore(int(t.In.Fd()), saved) }()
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
	notice := NewNotice(t, func() {
		select {
		case resized <- syscall.SIGWINCH:
		default:
		}
	})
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

func sizeOf(t adapters.Terminal) paneproto.Size {
	cols, rows, err := term.GetSize(int(t.In.Fd()))
	if err != nil || cols == 0 || rows == 0 {
		cols, rows = adapters.Cols, adapters.Rows
	}
	return paneproto.Size{Cols: uint16(cols), Rows: uint16(rows)}
}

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
func forward(ctx context.Context, t adapters.Terminal, keys <-chan []byte, resized <-chan os.Signal, pane Link, notice *Notice) {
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
			msg.Data, held, detach = append(held, typed...), nil, !ok
			if at := detachKey().FindIndex(msg.Data); at != nil {
				msg.Data, detach = msg.Data[:at[0]], true
			} else if at := unfinishedKey().FindIndex(msg.Data); at != nil {
				msg.Data, held, overdue = msg.Data[:at[0]], msg.Data[at[0]:], time.After(keyPatience)
			}
		}
		if t.ReadOnly && len(msg.Data) > 0 {
			notice.Show()
			msg.Data = nil
		}
		pane.Send(msg)
	}
}
