package panehost

import (
	"log/slog"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/term/escape"
	"github.com/belay/belay/internal/term/paneproto"
)

const (
	keyboardDepth = 16 // of a stack of kitty keyboard flags
	undrawnLimit  = 128 << 10
	sequenceLimit = 4 << 10 // a longer escape sequence is skipped
	esc           = 0x1b
)

// viewerModes are the modes that a viewer's terminal is put in too. All are
// undone by paneproto.ResetTerminal.
var viewerModes = map[string]bool{
	"4": true, "20": true, "?1": true, "?6": true, "?7": true, "?9": true, "?25": true, "?66": true,
	"?1000": true, "?1002": true, "?1003": true, "?1004": true, "?1005": true, "?1006": true,
	"?1015": true, "?1016": true, "?2004": true,
}

// A terminal is what a pane's program writes to. It routes each sequence to the
// emulator, to viewers, to both or to neither. Viewers get only what is known to
// draw or to be undone at detach: never a query, which the emulator answers.
type terminal struct {
	*emulator
	lexer   escape.Lexer[string]
	undrawn strings.Builder // plain text that waits for catchUp
	// What a redraw must repeat and the emulator does not tell.
	settings map[string]string // the sequence that last set each
	keyboard [2][]string       // kitty flags, by screen
	panicked bool
}

func newTerminal(size paneproto.Size) *terminal {
	return &terminal{
		emulator: newEmulator(int(size.Cols), int(size.Rows)),
		lexer:    escape.Lexer[string]{Strict: true, Limit: sequenceLimit},
		settings: map[string]string{},
	}
}

func (t *terminal) size() paneproto.Size {
	return paneproto.Size{Cols: uint16(t.Width()), Rows: uint16(t.Height())}
}

func (t *terminal) resize(size paneproto.Size) {
	t.catchUp()
	defer t.survive()
	t.emulator.resize(int(size.Cols), int(size.Rows))
}

// close leaves the screen readable.
func (t *terminal) close() {
	t.catchUp()
	_ = t.Close()
}

// survive, when deferred, limits a panic in the emulator to the step that caused it.
func (t *terminal) survive() {
	if cause := recover(); cause != nil {
		if !t.panicked {
			slog.Error("the terminal emulator failed, and skips what it cannot draw", "cause", cause)
		}
		t.panicked = true
		t.parser.Reset()
	}
}

// write takes valid UTF-8, and adds to visible, if it is not nil, what viewers should get.
func (t *terminal) write(text string, visible *strings.Builder) {
	if visible == nil && !t.lexer.InSequence() && strings.IndexByte(text, esc) < 0 {
		t.undrawn.WriteString(text)
		if t.undrawn.Len() > undrawnLimit {
			t.catchUp()
		}
		return
	}
	t.catchUp()
	apply := func(token string) {
		defer t.survive()
		if token[0] != esc {
			t.print(token, t.inserting())
		} else {
			token = t.sequence(token)
		}
		if visible != nil {
			visible.WriteString(strings.Map(harmless, token))
		}
	}
	t.lexer.Feed(text, apply, apply)
}

func (t *terminal) inserting() bool { return t.settings["4"] == "\x1b[4h" }

// catchUp draws the text that write put off, and must come before any look at
// the screen. It skips lines that would scroll away: one screenful takes the
// cursor to the bottom, and a second replaces every row.
func (t *terminal) catchUp() {
	defer t.survive()
	text := t.undrawn.String()
	t.undrawn.Reset()
	if t.screen().ScrollRegion() == t.Bounds() {
		cut := len(text)
		for n := 0; n < 2*t.Height() && cut > 0; n++ {
			cut = strings.LastIndex(text[:cut], "\r\n")
		}
		text = text[max(cut, 0):]
	}
	t.print(text, t.inserting())
}

// harmless drops ENQ, which is a query, the C1 controls, which can start one, and what reorders or hides text.
func harmless(r rune) rune {
	if r == 0x05 || r >= 0x80 && scrub.Unsafe(r) {
		return -1
	}
	return r
}

// sequence applies a whole escape sequence, and returns what viewers get for it.
func (t *terminal) sequence(seq string) string {
	switch seq[1] {
	case '[':
		return t.control(seq)
	case ']':
		// Only a query for a colour is answered. A title would outlast the detach, and a link can hide its target.
		code, _, _ := strings.Cut(seq[2:], ";")
		if (code == "10" || code == "11" || code == "12") && strings.HasPrefix(seq[5:], "?") && len(seq) <= 8 {
			t.feed(seq)
		}
		return ""
	case 'E':
		return t.both("\r\x1bD")
	case '=', '>':
		t.settings["keypad"] = seq
	case '(':
		t.settings["charset"] = seq
	case 'c':
		t.feed(seq + "\x1b[?1049l")
		clear(t.settings)
		t.keyboard = [2][]string{}
		return paneproto.ResetTerminal + "\x1b[H\x1b[2J"
	case '7', '8', 'D', 'M':
	case 'H':
		t.feed(seq)
		return ""
	default:
		return ""
	}
	return t.both(seq)
}

func (t *terminal) both(seq string) string {
	t.feed(seq)
	return seq
}

// control is sequence for those that start with ESC [.
func (t *terminal) control(seq string) string {
	body, final := seq[2:len(seq)-1], seq[len(seq)-1]
	plain := !strings.ContainsFunc(body, func(r rune) bool { return r < '0' || r > ';' })
	switch {
	case plain && strings.IndexByte("mHKJABCDEFGILMPSTXZ@`abdefrs", final) >= 0:
		return t.both(seq)
	case final == 'h' || final == 'l':
		return t.setModes(body, final)
	case final == 'u' && body == "":
		return t.both("\x1b8")
	case final == 'u':
		return t.setKeyboard(seq)
	case final == 'm' && (body == ">4" || strings.HasPrefix(body, ">4;")):
		t.settings["modifyOtherKeys"] = seq
		return seq
	case final == 'q' && strings.HasSuffix(body, " "):
		t.settings["cursor"] = seq
		return seq
	case final == 'n' && body == "5":
		_, _ = t.InputPipe().Write([]byte("\x1b[0n")) // vt's answer is malformed
	case strings.IndexByte("cnpg", final) >= 0: // queries, and tab stops
		t.feed(seq)
	}
	return ""
}

func (t *terminal) setModes(list string, final byte) (visible string) {
	prefix := ""
	if strings.HasPrefix(list, "?") {
		prefix, list = "?", list[1:]
	}
	for number := range strings.SplitSeq(list, ";") {
		mode := prefix + number
		seq := "\x1b[" + mode + string(final)
		switch {
		case mode == "?47" || mode == "?1047" || mode == "?1049":
			if final == 'h' && !t.IsAltScreen() {
				t.prepareAlternate()
				t.keyboard[1] = nil
				visible += t.both("\x1b[?1049h") + "\x1b[H"
			} else if final == 'l' && t.IsAltScreen() {
				visible += t.both("\x1b[?1049l")
			}
		case viewerModes[mode]:
			t.settings[mode] = seq
			visible += t.both(seq)
		case mode == "?1048":
			visible += t.both(seq)
		case mode == "?2026": // synchronized output
			visible += seq
		}
	}
	return visible
}

// setKeyboard follows the kitty keyboard protocol's push, pop and set.
func (t *terminal) setKeyboard(seq string) string {
	stack := &t.keyboard[0]
	if t.IsAltScreen() {
		stack = &t.keyboard[1]
	}
	switch seq[2] {
	case '>', '=':
		*stack = append((*stack)[max(0, len(*stack)+1-keyboardDepth):], strings.Clone(seq))
	case '<':
		n, _ := strconv.Atoi(seq[3 : len(seq)-1])
		n = max(n, 1)
		for n > 0 && len(*stack) > 0 {
			top := len(*stack) - 1
			if (*stack)[top][2] == '>' {
				n--
			}
			*stack = (*stack)[:top]
		}
	default:
		return ""
	}
	return seq
}
