package escape

import (
	"slices"
	"strings"
	"testing"
)

func TestLexer(t *testing.T) {
	// Each sequence is shown in angle brackets, with ^ for ESC.
	for _, c := range []struct{ stream, lenient, strict string }{
		{"a^[1mb", "a<^[1m>b", "a<^[1m>b"},
		{"^]0;✳\a", "<^]0;✳\a>", "<^]0;✳\a>"},
		{`^]0;t^\`, `<^]0;t><^\>`, `<^]0;t^\>`},
		{"^]0;t^[m", "<^]0;t><^[m>", "<^[m>"},
		{"^]0;t\x18a", "a", "a"},
		{"^[1^^[m", "<^[m>", "<^[m>"},
		{"^[1\nm", "<^[1\nm>", "\nm"},
		{"^(B", "<^(>B", "<^(B>"},
		{"^OA", "<^OA>", "<^O>A"},
		{"^]0;longer than the limit\aok", "ok", "ok"},
	} {
		for strict, want := range map[bool]string{false: c.lenient, true: c.strict} {
			stream := []byte(strings.ReplaceAll(c.stream, "^", "\x1b"))
			for size := 1; size <= len(stream); size++ {
				lexer := Lexer[[]byte]{Strict: strict, Limit: 12}
				got := ""
				for read := range slices.Chunk(stream, size) {
					lexer.Feed(read,
						func(text []byte) { got += string(text) },
						func(seq []byte) { got += "<" + strings.ReplaceAll(string(seq), "\x1b", "^") + ">" })
				}
				if got != want || lexer.InSequence() {
					t.Errorf("%q, strict %t, in reads of %d: got %q, want %q", c.stream, strict, size, got, want)
				}
			}
		}
	}
}
