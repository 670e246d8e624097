package adaptertest

import (
	"context"
	"os"
	"strings"
	"sync"

	"github.com/creack/pty"
	"golang.org/x/term"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/testing/testenv"
)

const viewerCols, viewerRows = 100, 30

// viewer is a person at a terminal that is attached to a pane.
type viewer struct {
	*task
	keyboard, tty *os.File
	modes         term.State

	mu    sync.Mutex
	shown strings.Builder
}

// view returns once the terminal shows what the pane held before.
func (p *pane) view(readOnly bool) *viewer {
	f := p.f
	a, ok := f.newAdapter().(adapters.Attacher)
	if !ok {
		f.Skip("the adapter is not an Attacher")
	}
	p.print("earlier")
	v := new(viewer)
	var err error
	v.keyboard, v.tty, err = pty.Open()
	f.must(err)
	var display sync.WaitGroup
	display.Go(v.display)
	f.Cleanup(func() {
		_ = v.tty.Close()
		_ = v.keyboard.Close()
		display.Wait()
	})
	f.must(pty.Setsize(v.tty, &pty.Winsize{Cols: viewerCols, Rows: viewerRows}))
	modes, err := term.GetState(int(v.tty.Fd()))
	f.must(err)
	v.modes = *modes
	v.task = f.start(func(ctx context.Context) error {
		return a.Attach(ctx, p.Pane, adapters.Terminal{In: v.tty, Out: v.tty, ReadOnly: readOnly})
	})
	v.awaitText("earlier")
	return v
}

func (v *viewer) display() {
	for buf := make([]byte, 4096); ; {
		n, err := v.keyboard.Read(buf)
		if err != nil {
			return
		}
		v.mu.Lock()
		v.shown.Write(buf[:n])
		v.mu.Unlock()
	}
}

func (v *viewer) awaitText(text string) {
	v.f.Helper()
	testenv.Eventually(v.f, "the terminal to show "+text, func() bool {
		if v.ended() {
			v.f.Fatalf("Attach returned early: %v", v.err)
		}
		v.mu.Lock()
		defer v.mu.Unlock()
		return strings.Contains(v.shown.String(), text)
	})
}

func (v *viewer) press(keys string) {
	_, err := v.keyboard.WriteString(keys)
	v.f.must(err)
}

// leave waits for Attach to return, and checks that it restored the terminal.
func (v *viewer) leave() error {
	v.f.Helper()
	result := v.wait()
	modes, err := term.GetState(int(v.tty.Fd()))
	v.f.must(err)
	if *modes != v.modes {
		v.f.Error("Attach left the terminal's modes changed")
	}
	return result
}

// awaitLentSize is awaitSize, but for herdr, which has no call that sizes a pane.
func (p *pane) awaitLentSize(cols, rows int) {
	p.f.Helper()
	info, err := p.f.Probe(p.f.ctx)
	p.f.must(err)
	if info.Substrate != "herdr" {
		p.awaitSize(cols, rows)
	}
}

func attach(f *fixture) {
	p := f.open()
	v := p.view(false)
	p.awaitLentSize(viewerCols, viewerRows)
	p.print("\r\nLIVE")
	v.awaitText("LIVE")
	const keys = "hi\x02d\x03\r" // with tmux's usual way to detach, and Ctrl-C
	v.press(keys)
	p.awaitInput(keys)
	v.press(string(rune(adapters.DetachKey)))
	f.must(v.leave())
	p.awaitLentSize(adapters.Cols, adapters.Rows)
	f.must(f.Send(f.ctx, p.Pane, []byte("!")))
	p.awaitInput(keys + "!")
}

func attachReadOnly(f *fixture) {
	p := f.open()
	v := p.view(true)
	f.must(f.Send(f.ctx, p.Pane, []byte("sent")))
	v.press("typed" + string(rune(adapters.DetachKey)))
	f.must(v.leave())
	f.must(f.Send(f.ctx, p.Pane, []byte("!")))
	p.awaitInput("sent!")
}

func attachEnds(f *fixture) {
	p := f.open()
	v := p.view(false)
	p.awaitLentSize(viewerCols, viewerRows)
	bystander := f.open()
	bystander.awaitLentSize(adapters.Cols, adapters.Rows)
	v.cancel()
	f.wantErr("a cancelled Attach", v.leave(), context.Canceled)
	p.awaitLentSize(adapters.Cols, adapters.Rows)

	v = p.view(false)
	p.exit()
	f.must(v.leave())
	bystander.checkUntouched()
}
