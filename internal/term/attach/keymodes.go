package attach

import (
	"bytes"
	"io"
	"sync"
	"unicode/utf8"

	"github.com/belay/belay/internal/term/escape"
	"github.com/belay/belay/internal/term/keyboard"
)

// KeyModes passes a multiplexer's output to a terminal, and keeps that terminal in the keyboard modes that the
// pane's program wants. The multiplexer itself knows nothing of them.
type KeyModes struct {
	out io.Writer

	mu      sync.Mutex
	lexer   escape.Lexer[[]byte]
	request string
	// between means that there has been output, and that it ends with a whole sequence or character.
	between bool
	// stale means that the terminal may be in other modes, and used that it has been asked for some.
	stale, used bool
}

// NewKeyModes returns a KeyModes that asks for nothing yet.
func NewKeyModes(out io.Writer) *KeyModes {
	return &KeyModes{out: out, lexer: escape.Lexer[[]byte]{Strict: true}}
}

// Set takes the result of [keyboard.Modes.Request].
func (k *KeyModes) Set(request string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.stale = k.stale || request != k.request
	k.request = request
	k.apply()
}

func (k *KeyModes) Write(output []byte) (int, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.lexer.Feed(output, func([]byte) {}, func(seq []byte) {
		// Each screen has its own kitty flags, and the multiplexer may set modifyOtherKeys for itself.
		if string(seq) == "\x1b[?1049h" || bytes.HasPrefix(seq, []byte("\x1b[>4")) {
			k.stale = k.stale || k.request != ""
		}
	})
	last, size := utf8.DecodeLastRune(output)
	k.between = !k.lexer.InSequence() && (last != utf8.RuneError || size > 1)
	n, err := k.out.Write(output)
	k.apply()
	return n, err
}

func (k *KeyModes) apply() {
	if k.stale && k.between {
		k.stale = false
		k.used = true
		_, _ = io.WriteString(k.out, keyboard.Reset+k.request)
	}
}

// Close restores the keyboard on both screens. Call it after the last output and the last Set.
func (k *KeyModes) Close() {
	if k.used {
		_, _ = io.WriteString(k.out, "\x1b[?1049h"+keyboard.Reset+"\x1b[?1049l"+keyboard.Reset)
	}
}
