package adaptertest

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/testing/testenv"
)

func read(f *fixture) {
	f.needScreen()
	p := f.open()
	p.print("wiped\x1b[2J\x1b[H\x1b[1;31mred\x1b[0m   \r\n\r\n  #{x}; end")
	s := p.awaitText(f.Adapter, "end")
	if want := []string{"red", "", "  #{x}; end"}; !slices.Equal(s.Lines, want) {
		f.Errorf("the screen is %q, want %q", s.Lines, want)
	}
	if want := (adapters.Cursor{X: 11, Y: 2}); s.Cursor != nil && *s.Cursor != want {
		f.Errorf("the cursor is at %v, want %v", *s.Cursor, want)
	}

	p.print("\r\nname\tsize\t")
	s = p.awaitText(f.Adapter, "size")
	if got := s.Lines[len(s.Lines)-1]; got != "name    size" {
		f.Errorf("a row with tabs is %q, want the cells that they cover", got)
	}

	p.print(strings.Repeat("\r\nfiller", 200) + "\r\nbottom")
	s = p.awaitText(f.Adapter, "bottom")
	testenv.Eventually(f, "a scrolled screen to be as tall as the pane", func() bool {
		return len(s.Lines) == p.report().Rows
	})
	p.print("\x1b[?1049h\x1b[Hfull screen")
	s = p.awaitText(f.Adapter, "full screen")
	if s.Text() != "full screen" {
		f.Errorf("the alternate screen is %q", s.Lines)
	}
}

func readUnicode(f *fixture) {
	if f.info.Capabilities.ReadScreen != adapters.Yes {
		f.Skip("READ_SCREEN is not claimed in full")
	}
	const text = "❯ 日本語 é ╭─╮ end"
	p := f.open()
	p.print(text)
	if s := p.awaitText(f.Adapter, "end"); s.Text() != text {
		f.Errorf("the screen is %q, want %q", s.Text(), text)
	}
}

type watcher struct {
	*task
	last atomic.Pointer[adapters.Screen]
}

func (f *fixture) watch(p adapters.Pane, moved <-chan struct{}) *watcher {
	w := new(watcher)
	w.task = f.start(func(ctx context.Context) error {
		return f.Watch(ctx, p, moved, func(s adapters.Screen) {
			if before := w.last.Swap(&s); before != nil && before.Equal(s) {
				f.Errorf("Watch gave the same screen twice: %q", s.Lines)
			}
		})
	})
	return w
}

func (w *watcher) awaitText(text string) {
	w.f.Helper()
	testenv.Eventually(w.f, "Watch to show "+text, func() bool {
		if w.ended() {
			w.f.Fatalf("Watch returned early: %v", w.err)
		}
		s := w.last.Load()
		return s != nil && strings.Contains(s.Text(), text)
	})
}

func watch(f *fixture, moved chan struct{}) {
	f.needScreen()
	hint := func() {
		wait.Nudge(moved)
	}
	p := f.open()
	p.print("current")
	p.awaitText(f.Adapter, "current")
	w := f.watch(p.Pane, moved)
	w.awaitText("current")
	for i := range 200 {
		p.print(fmt.Sprintf("\r\nline %d", i))
		hint()
	}
	w.awaitText("line 199")
	p.print("\r\nlater")
	hint()
	w.awaitText("later")
	p.exit()
	hint()
	f.wantErr("Watch", w.wait(), adapters.ErrGone)
}

func watchEnds(f *fixture) {
	f.needScreen()
	p := f.open()
	cancelled, closed := f.watch(p.Pane, nil), f.watch(p.Pane, nil)
	cancelled.awaitText("")
	cancelled.cancel()
	f.wantErr("a cancelled Watch", cancelled.wait(), context.Canceled)
	p.print("still watched")
	closed.awaitText("still watched")
	f.must(f.Close(f.ctx, p.Pane))
	f.wantErr("Watch of a closed pane", closed.wait(), adapters.ErrGone)
}

func record(f *fixture) {
	if f.info.Capabilities.Recording == "" {
		f.Skip("RECORDING is not claimed")
	}
	path := filepath.Join(f.TempDir(), "pane.cast")
	f.openSpec(adapters.Spec{ID: newID(), Record: path}).print("on the record")
	var cast []byte
	testenv.Eventually(f, "the output to be recorded", func() bool {
		cast, _ = os.ReadFile(path)
		return strings.Contains(castOutput(string(cast)), "on the record")
	})
	var header struct{ Version int }
	first, _, _ := strings.Cut(string(cast), "\n")
	if err := json.Unmarshal([]byte(first), &header); err != nil || header.Version != 2 {
		f.Errorf("the recording starts with %q, want an asciicast v2 header", first)
	}
}

// castOutput joins the output events of an asciicast.
func castOutput(cast string) (output string) {
	for line := range strings.Lines(cast) {
		var seconds float64
		var kind, data string
		if json.Unmarshal([]byte(line), &[]any{&seconds, &kind, &data}) == nil && kind == "o" {
			output += data
		}
	}
	return output
}
