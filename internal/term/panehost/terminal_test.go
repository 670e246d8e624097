package panehost

import (
	"bytes"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/belay/belay/internal/store/recording"
	"github.com/belay/belay/internal/term/paneproto"
)

// small returns a terminal of 10x4, and a function that closes it and returns its answers.
func small(t *testing.T) (*terminal, func() string) {
	term := newTerminal(paneproto.Size{Cols: 10, Rows: 4})
	var answers bytes.Buffer
	done := make(chan struct{})
	go func() {
		defer close(done)
		term.answer(struct{ io.Writer }{&answers})
	}()
	finish := func() string {
		term.close()
		<-done
		return answers.String()
	}
	t.Cleanup(func() { finish() })
	return term, finish
}

var screens = map[string]struct{ output, want string }{
	"title with 0x9c":        {"\x1b]0;✳ Claude\x07ok", "ok"},
	"long string":            {"\x1b]52;c;" + strings.Repeat("x", 3*sequenceLimit) + "\x1b\\ok", "ok"},
	"broken sequence":        {"\x1b[12\x1b[mok", "ok"},
	"wide at the edge":       {"日本語日本語", "日本語日本\n語"},
	"wide over the edge":     {"a日本語日本語", "a日本語日\n本語"},
	"narrow after wide":      {"日本語日本a", "日本語日本\na"},
	"insert mode":            {"ac\b\x1b[4hb\x1b[4l", "abc"},
	"save and restore":       {"a\x1b[s\r\nx\x1b[ub", "ab\nx"},
	"next line":              {"a\x1bEb", "a\nb"},
	"erase scrollback":       {"kept\x1b[3J", "kept"},
	"erase above":            {"a\r\nbcde\x1b[2G\x1b[1J", "\n  de"},
	"huge count":             {"ab\r\x1b[2000000000X\x1b[2000000000Ic", "         c"},
	"alternate screen":       {"main\x1b[?1049h\x1b[41malt", "alt"},
	"back to the main":       {"main\x1b[?47halt\x1b[?47l!", "main!"},
	"reset":                  {"\x1b[?1049;2004hx\x1bcok", "ok"},
	"region":                 {"top\x1b[2;3r\x1b[2Ha\r\nb\r\nc", "top\nb\nc"},
	"full row":               {"\x1b[1m0123456789", "0123456789"},
	"modes":                  {"\x1b[?1;1002;1006;2004h\x1b[?25l\x1b[>1u\x1b[>5u\x1b[<u\x1b[>4;2m\x1b[5 qok", "ok"},
	"invalid UTF-8":          {"a\x9b\xffb", "a\uFFFDb"},
	"colours and attributes": {"\x1b[4;38;2;1;2;3ma\x1b[0;7;44mb", "ab"},
}

func TestScreens(t *testing.T) {
	for name, c := range screens {
		for _, piece := range []int{1, 1 << 20} {
			term, _ := small(t)
			var text, partial string
			for data := range slices.Chunk([]byte(c.output), piece) {
				text, partial = recording.WholeRunes(partial + string(data))
				term.write(text, nil)
			}
			if got := strings.ReplaceAll(term.text(), "\uFFFD\uFFFD", "\uFFFD"); got != c.want {
				t.Errorf("%s, in pieces of %d: got %q, want %q", name, piece, got, c.want)
			}
		}
	}
}

// A viewer that got a redraw, and one that saw it all live, end up as the pane does.
func TestViewersMatchThePane(t *testing.T) {
	for name, c := range screens {
		pane, _ := small(t)
		live, _ := small(t)
		late, _ := small(t)
		late.write("\x1b[?1049h\x1b[31mjunk", nil)
		show := func(text string, viewers ...*terminal) {
			var visible strings.Builder
			pane.write(strings.ToValidUTF8(text, "\uFFFD"), &visible)
			for _, v := range viewers {
				v.write(visible.String(), nil)
			}
		}
		show(c.output, live)
		late.write(string(pane.redraw()), nil)
		for _, more := range []string{"", "x\r\n\n\n\ny", "\x1b[?1049lz"} {
			show(more, live, late)
			for _, v := range []*terminal{live, late} {
				if !reflect.DeepEqual(v.rendering(), pane.rendering()) || v.cursor() != pane.cursor() {
					t.Errorf("%s, then %q: a viewer shows %q at %v, the pane %q at %v", name, more, v.text(), v.cursor(), pane.text(), pane.cursor())
				}
			}
		}
		for setting, seq := range pane.settings {
			if late.settings[setting] != seq {
				t.Errorf("%s: the redraw lacks %q", name, seq)
			}
		}
	}
}

func TestResetUndoesEveryViewerMode(t *testing.T) {
	for mode := range maps.Keys(viewerModes) {
		undo := "\x1b[" + mode + "l"
		if mode == "?7" || mode == "?25" {
			undo = "\x1b[" + mode + "h"
		}
		if !strings.Contains(paneproto.ResetTerminal, undo) {
			t.Errorf("nothing undoes mode %s", mode)
		}
	}
}

func TestQueriesAreAnsweredOnce(t *testing.T) {
	term, answers := small(t)
	var visible strings.Builder
	term.write("a\x1b[6n\x1b[5n\x1b[?2004$p\x1b]11;?\x07\x1b[>q\x1b[18t\x1bP+q54\x1b\\\x1bZ\x05\u009bc\x1b[c", &visible)
	want := "\x1b[1;2R\x1b[0n\x1b[?2004;2$y\x1b]11;rgb:0000/0000/0000\x07\x1b[?62;1;6;22c"
	if got := answers(); got != want || visible.String() != "ac" {
		t.Errorf("the answers are %q and a viewer gets %q", got, visible.String())
	}
}

func TestShrinkingKeepsTheCursorsRow(t *testing.T) {
	for _, enter := range []string{"", "\x1b[?1049h"} {
		term, _ := small(t)
		term.write("1\r\n2\r\n3\r\n4"+enter, nil)
		term.resize(paneproto.Size{Cols: 5, Rows: 2})
		term.resize(paneproto.Size{Cols: 5, Rows: 3})
		if term.write("\x1b[?1049l!", nil); term.text() != "3\n4!" {
			t.Errorf("after %q the screen is %q", enter, term.text())
		}
	}
}

func TestSkippedLinesChangeNothing(t *testing.T) {
	for _, setup := range []string{"\x1b[H", "\x1b[2;3r", "\x1b[1;2r\x1b[4H"} {
		for lines := range 20 {
			skipping, _ := small(t)
			drawing, _ := small(t)
			for _, text := range []string{strings.Repeat("#", 40) + setup, "wider", strings.Repeat("a\r\n", lines), "end"} {
				skipping.write(text, nil)
				drawing.write(text, new(strings.Builder))
			}
			if skipping.text() != drawing.text() || skipping.cursor() != drawing.cursor() {
				t.Errorf("%q and %d lines: got %q, want %q", setup, lines, skipping.text(), drawing.text())
			}
		}
	}
}

func TestEmulatorPanicLosesOneSequence(t *testing.T) {
	term, _ := small(t)
	term.RegisterCsiHandler('A', func(ansi.Params) bool { panic("on purpose") })
	if term.write("a\x1b[Ab", nil); term.text() != "ab" {
		t.Errorf("the screen is %q", term.text())
	}
}

func FuzzTerminal(f *testing.F) {
	for _, c := range screens {
		f.Add(c.output[:min(len(c.output), 100)], uint8(7), uint8(2))
	}
	f.Fuzz(func(t *testing.T, output string, cols, rows uint8) {
		term, _ := small(t)
		text, _ := recording.WholeRunes(output)
		term.write(text, nil)
		term.resize(fit(paneproto.Size{Cols: uint16(cols), Rows: uint16(rows)}))
		term.write(text, nil)
		if term.rendering(); strings.Contains(term.text(), "\x1b") || len(term.redraw()) == 0 {
			t.Errorf("the screen is %q", term.text())
		}
	})
}

func TestPacer(t *testing.T) {
	var p pacer
	start, sent := time.Now(), 0
	for now := start; now.Sub(start) < 10*time.Second; sent++ {
		now = now.Add(p.after(now))
	}
	if sent < 100 || sent > 101+watchBurst {
		t.Errorf("a flood of 10 s gives %d screens", sent)
	}
	if pause := p.after(start.Add(time.Minute)); pause != watchGap {
		t.Errorf("after a quiet spell the pause is %v", pause)
	}
}
