package escape

import (
	"strings"
	"testing"
)

func TestFilterKeepsOutputToTheScreen(t *testing.T) {
	for output, want := range map[string]string{
		"£1 \x1b[1mé\x1b[m\r\n":                  "£1 \x1b[1mé\x1b[m\r\n",
		"a\x1b]52;c;aGk=\ab\x1bP+q\x1b\\c":       "abc",
		"\x1b[21t\x1b[5i\u009d52;c;aGk=\u009c":   "52;c;aGk=",
		"\x1b\x1b]0;x\a]0;y\x1b[?1049h\x1b[?25l": "]0;y\x1b[?1049h\x1b[?25l",
	} {
		var shown strings.Builder
		f := NewFilter(&shown)
		for _, c := range []byte(output) {
			_, _ = f.Write([]byte{c})
		}
		if shown.String() != want || f.ModesSet() != strings.Contains(want, "?") {
			t.Errorf("%q: shown %q, modes set %v", output, shown.String(), f.ModesSet())
		}
	}
}
