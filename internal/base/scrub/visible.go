package scrub

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Visible spells out each Unsafe character but tab, as in ^[ or <U+202E>, and each byte that is not UTF-8, as in
// <FF>. Unlike Text it removes nothing, so it suits what a person must review.
func Visible(s string) string {
	var out strings.Builder
	for len(s) > 0 {
		c, size := utf8.DecodeRuneInString(s)
		switch {
		case c == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, "<%02X>", s[0])
		case c == '\t' || !Unsafe(c):
			out.WriteString(s[:size])
		case c < utf8.RuneSelf:
			out.WriteString("^" + string(c^0x40))
		default:
			fmt.Fprintf(&out, "<%U>", c)
		}
		s = s[size:]
	}
	return out.String()
}
