package keys

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/belay/belay/internal/base/hint"
)

var (
	namedKeys = map[string]string{
		"enter": "\r", "return": "\r", "escape": "\x1b", "esc": "\x1b", "tab": "\t", "btab": "\x1b[Z", "space": " ",
		"backspace": "\x7f", "bspace": "\x7f", "delete": "\x1b[3~", "pageup": "\x1b[5~", "pagedown": "\x1b[6~",
	}
	cursorKeys = map[string]string{"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}
)

// Encode returns the bytes of a key: one character, a name such as Enter, or C-x or M-x. application says
// whether the program has switched the terminal's cursor keys to application mode.
func Encode(name string, application bool) (string, error) {
	c, size := utf8.DecodeRuneInString(name)
	if size == len(name) && c != utf8.RuneError && !unicode.IsControl(c) {
		return name, nil
	}
	lower := strings.ToLower(name)
	if text, ok := namedKeys[lower]; ok {
		return text, nil
	}
	if final, ok := cursorKeys[lower]; ok && application {
		return "\x1bO" + final, nil
	} else if ok {
		return "\x1b[" + final, nil
	}
	if i := len(name) - 1; i > 0 {
		switch c := name[i]; lower[:len(lower)-1] {
		case "c-", "ctrl-", "ctrl+", "^":
			if c >= '@' && c <= 'z' {
				return string(rune(c & 0x1f)), nil
			}
		case "m-", "alt-", "alt+":
			return "\x1b" + name[i:], nil
		}
	}
	return "", hint.With(fmt.Errorf("unknown key %.20q", name),
		"a key is one character, C-x, M-x, Enter, Escape, Tab, BTab, Space, Backspace, Delete, "+
			"Up, Down, Left, Right, Home, End, PageUp or PageDown; for text use belay send")
}
