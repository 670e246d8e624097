package escape

import (
	"strings"
	"testing"
	"unicode"
)

// FuzzOutput wants the same reading wherever a read ends, and no control character in it.
func FuzzOutput(f *testing.F) {
	f.Add([]byte("\x1b]0;✳ t\a\x1b[?1;2004h\x1bP>|x\x1b\\"), uint(4))
	f.Add([]byte("\x1b]7501;state=blocked:app=c:kind=permission:msg=aGkbWzJKIQ==\x1b\\\x1b[200~a\x1b[201~\x7f"), uint(9))
	f.Add([]byte("\x1b]0;a\nb\tc\a"), uint(0))
	f.Fuzz(func(t *testing.T, text []byte, at uint) {
		var whole, cut Output
		var keys Input
		whole.Feed(text)
		at %= uint(len(text) + 1)
		for _, part := range [][]byte{text[:at], text[at:]} {
			cut.Feed(part)
			keys.Feed(part)
		}
		if whole.Title != cut.Title || whole.Report != cut.Report || whole.Paste != cut.Paste || whole.CursorKeys != cut.CursorKeys {
			t.Errorf("whole: %+v; cut: %+v", whole, cut)
		}
		if r := whole.Report; strings.ContainsFunc(whole.Title+r.State+r.Kind+r.Message, unicode.IsControl) {
			t.Errorf("it kept a control character: %q, %q", whole.Title, r)
		}
	})
}
