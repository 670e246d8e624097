package keyboard

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The bits of a key's modifiers. A terminal sends their sum plus one.
const (
	shift = 1
	alt   = 2
	ctrl  = 4
	locks = 64 | 128
)

const (
	tab       = '\t'
	backspace = 0x7f
	// The kitty protocol numbers the keys that have no character from firstFunctional to lastFunctional.
	firstFunctional, lastFunctional = 57344, 63743
	firstKeypad                     = 57399
	firstModifier, lastModifier     = 57441, 57454
)

// keypad has the legacy bytes of the keypad's keys, from firstKeypad on.
var keypad = []string{
	"0", "1", "2", "3", "4", "5", "6", "7", "8", "9", ".", "/", "*", "-", "+", "\r", "=", ",",
	"\x1b[D", "\x1b[C", "\x1b[A", "\x1b[B", "\x1b[5~", "\x1b[6~", "\x1b[H", "\x1b[F", "\x1b[2~", "\x1b[3~",
}

// A key is one that a terminal has sent in either protocol.
type key struct {
	// code is its character. shifted, and base for the same key on a US layout, are zero if not sent.
	code, shifted, base rune
	modifiers           int
	released            bool
	// kitty is false for the form of modifyOtherKeys.
	kitty bool
}

// parseKey reads ESC [ CODE ; MODIFIERS u, with the fields that the kitty protocol adds,
// or ESC [ 27 ; MODIFIERS ; CODE ~.
func parseKey(seq string) (k key, ok bool) {
	fields := strings.Split(seq[2:len(seq)-1], ";")
	number := func(field, part int) int {
		if field >= len(fields) {
			return 0
		}
		parts := strings.Split(fields[field], ":")
		if part >= len(parts) {
			return 0
		}
		n, _ := strconv.ParseUint(parts[part], 10, 21)
		return int(n)
	}
	const release = 3
	k = key{modifiers: max(number(1, 0)-1, 0) &^ locks, released: number(1, 1) == release}
	switch final := seq[len(seq)-1]; {
	case final == 'u':
		k.kitty = true
		k.code, k.shifted, k.base = rune(number(0, 0)), rune(number(0, 1)), rune(number(0, 2))
	case final == '~' && fields[0] == "27":
		k.code = rune(number(2, 0))
	}
	return k, k.code != 0 && utf8.ValidRune(k.code)
}

func (k key) functional() bool { return k.code >= firstFunctional && k.code <= lastFunctional }

// text reports whether the key only types a character.
func (k key) text() bool {
	return k.modifiers&^shift == 0 && k.code >= ' ' && k.code != backspace && !k.functional()
}

// legacy returns what a terminal sends for the key when no protocol is on. exact means that nothing is lost by that.
func (k key) legacy() (text string, exact bool) {
	switch {
	case k.released, k.code >= firstModifier && k.code <= lastModifier:
		return "", true
	case k.code >= firstKeypad && int(k.code-firstKeypad) < len(keypad):
		return keypad[k.code-firstKeypad], k.modifiers == 0
	case k.functional():
		return "", false
	}
	text, exact = k.withoutAlt()
	if k.modifiers&alt != 0 {
		text = "\x1b" + text
	}
	return text, exact && k.modifiers&^(shift|alt|ctrl) == 0
}

func (k key) withoutAlt() (text string, exact bool) {
	held := k.modifiers & (shift | ctrl)
	switch {
	case k.code == tab && held == shift:
		return "\x1b[Z", true
	case k.code == backspace && held&ctrl != 0:
		return "\b", false
	case held == 0 || k.code < ' ' || k.code == backspace:
		return string(k.code), held == 0
	case held == shift && k.shifted != 0:
		return string(k.shifted), true
	case held == shift:
		return string(unicode.ToUpper(k.code)), true
	}
	c := k.code
	if c > unicode.MaxASCII && k.base != 0 {
		c = k.base
	}
	switch {
	case c == ' ' || c >= '@' && c <= '~':
		return string(c & 0x1f), held == ctrl && !strings.ContainsRune("im[", c) // those are Tab, Enter and Escape
	case c >= '2' && c <= '8':
		return string("\x00\x1b\x1c\x1d\x1e\x1f\x7f"[c-'2']), false
	case c == '/' || c == '-':
		return "\x1f", false
	}
	return string(k.code), false
}

// encode returns the key for a program in these modes, given how the terminal sent it.
func (k key) encode(m Modes, sent string) string {
	legacy, exact := k.legacy()
	kitty := m.wantsKittyKeys()
	switch {
	case m.Kitty != 0 && k.kitty, m.OtherKeys != 0 && !kitty && !k.kitty:
		return sent
	case k.text():
		return legacy
	case kitty:
		code := k.code
		if k.modifiers&shift != 0 {
			code = unicode.ToLower(code)
		}
		return fmt.Sprintf("\x1b[%d;%du", code, k.modifiers+1)
	case m.OtherKeys != 0 && !exact && !k.functional():
		return fmt.Sprintf("\x1b[27;%d;%d~", k.modifiers+1, k.code)
	}
	return legacy
}
