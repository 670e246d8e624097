package panehost

import (
	"io"
	"reflect"
	"strings"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
)

// emulator wraps vt.Emulator, to make it small and to mend the faults that agents' screens run into.
// vt offers no way to do either, so this file alone reaches into its private
// fields. As it comes, it takes 5 MB, and up to 130 MB more for the scrollback
// of its alternate screen.
type emulator struct {
	*vt.Emulator
	parser   *ansi.Parser
	screens  *[2]vt.Screen // main and alternate
	wrapNext *bool         // the last column is written, so the next character wraps
}

// privateField points to an unexported field. TestEmulatorVersionWasReviewed fails when x/vt is upgraded.
func privateField[T any](of any, name string) *T {
	f := reflect.ValueOf(of).Elem().FieldByName(name)
	return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Interface().(*T)
}

func newEmulator(cols, rows int) *emulator {
	v := vt.NewEmulator(1, 1)
	e := &emulator{
		Emulator: v,
		parser:   *privateField[*ansi.Parser](v, "parser"),
		screens:  privateField[[2]vt.Screen](v, "scrs"),
		wrapNext: privateField[bool](v, "atPhantom"),
	}
	e.parser.SetDataSize(256) // no longer string is fed to it
	e.screens[0].SetScrollback(nil)
	e.screens[1].SetScrollback(nil)
	e.resize(cols, rows)

	// vt loops as often as these say. A handler that returns false passes the sequence on.
	for _, final := range "IZXb" {
		e.RegisterCsiHandler(int(final), func(params ansi.Params) bool {
			if n, _, _ := params.Param(0, 1); n > maxCols {
				params[0] = maxCols
			}
			return false
		})
	}
	e.RegisterCsiHandler('J', e.eraseDisplay)
	return e
}

func (e *emulator) screen() *vt.Screen {
	if e.IsAltScreen() {
		return &e.screens[1]
	}
	return &e.screens[0]
}

// eraseDisplay handles the two cases in which vt erases too much.
func (e *emulator) eraseDisplay(params ansi.Params) bool {
	n, _, _ := params.Param(0, 0)
	if at := e.CursorPosition(); n == 1 {
		e.screen().ClearArea(uv.Rect(0, 0, e.Width(), at.Y))
		e.screen().ClearArea(uv.Rect(0, at.Y, at.X+1, 1))
	}
	return n == 1 || n == 3
}

// resize keeps each screen's cursors, and the cursor's row, on it. vt would cut
// off the bottom, and leave a saved or hidden cursor outside.
func (e *emulator) resize(cols, rows int) {
	for i := range e.screens {
		s := &e.screens[i]
		over := max(s.Cursor().Y+1-rows, 0)
		s.Resize(s.Width(), s.Height()) // drops the margins
		s.ScrollUp(over)
		for _, name := range []string{"cur", "saved"} {
			c := privateField[vt.Cursor](s, name)
			c.X, c.Y = min(c.X, cols-1), max(min(c.Y-over, rows-1), 0)
		}
	}
	e.Resize(cols, rows)
	if !e.IsAltScreen() {
		// The alternate screen gets its cells when it is first used.
		e.screens[1] = *vt.NewScreen(1, 1)
		e.screens[1].SetScrollback(nil)
		e.SetCallbacks(vt.Callbacks{})
	}
}

func (e *emulator) prepareAlternate() {
	if !e.IsAltScreen() {
		e.screens[1].Resize(e.Width(), e.Height())
	}
}

func (e *emulator) feed(s string) { _, _ = e.WriteString(s) }

// print feeds text. vt knows no insert mode and loses a wide character at the
// right edge, so those go in one at a time.
func (e *emulator) print(s string, insert bool) {
	if !insert && !mayBeWide(s) {
		e.feed(s)
		return
	}
	for s != "" {
		cluster, width := ansi.FirstGraphemeCluster(s, ansi.GraphemeWidth)
		s = s[len(cluster):]
		x := e.CursorPosition().X
		if width == 2 && x == e.Width()-1 {
			*e.wrapNext = true
		}
		if *e.wrapNext {
			x = 0
		} else if insert {
			e.screen().InsertCell(width)
		}
		e.feed(cluster)
		if width == 2 && x == e.Width()-2 {
			*e.wrapNext = true
		}
	}
}

// mayBeWide rules out text that has only box drawing and characters below U+1000.
func mayBeWide(s string) bool {
	for i := range len(s) {
		if s[i] > 0xe0 && !strings.HasPrefix(s[i:], "\xe2\x94") && !strings.HasPrefix(s[i:], "\xe2\x95") {
			return true
		}
	}
	return false
}

// answer copies the answers to the program's queries until close. The emulator
// waits for each to be taken.
func (e *emulator) answer(to io.Writer) { _, _ = io.CopyBuffer(to, e.Emulator, make([]byte, 256)) }
