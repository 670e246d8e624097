package scrub

import (
	"fmt"
	"unicode/utf16"
	"unicode/utf8"
)

// JSON writes the Unsafe characters of a JSON text as escapes. Its value stays the same.
func JSON(text []byte) []byte {
	escaped := make([]byte, 0, len(text))
	for _, c := range string(text) {
		// Below a space, a character is either layout or escaped already.
		if c < ' ' || !Unsafe(c) {
			escaped = utf8.AppendRune(escaped, c)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, c) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	return escaped
}
