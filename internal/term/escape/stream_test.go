package escape

import (
	"flag"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/belay/belay/internal/model/keys"
)

func TestOutput(t *testing.T) {
	for text, want := range map[string]Output{
		"a\x1b]0;one\ab\x1b]2;✳ two\x1b\\":                  {Title: "✳ two"},
		"\x1b[?1;2004h":                                     {Paste: true, CursorKeys: true},
		"\x1b[?2004h\x1b[?2004$p\x1b[2004l":                 {Paste: true},
		"\x1b[?2004h\x1bc":                                  {},
		"\x1b]0;cut\x18\a":                                  {},
		"\x1b_0;a kitty probe\x1b\\":                        {},
		"\x1b]0;" + strings.Repeat("x", maxSequence) + "\a": {},
		"\x1b]7501;state=blocked:app=c:kind=permission:msg=aGkbWzJKIQ==\x1b\\": {Report: Report{"blocked", "permission", "hi!"}},
		"\x1b]7501;state=idle\a\x1b]7501;state=clear\a":                        {},
	} {
		var o Output
		o.Feed([]byte(text))
		if o.Title != want.Title || o.Report != want.Report || o.Paste != want.Paste || o.CursorKeys != want.CursorKeys {
			t.Errorf("%.80q gave %+v", text, o)
		}
	}
	if n := new(Output).Feed([]byte(StatusQuery)); n != (News{Query: true}) {
		t.Errorf("the query gave %+v", n)
	}
}

func TestOutputDoesNotDependOnHowItIsCut(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	pieces := []string{"\x1b", "[", "]", "?2004", "h", "l", "0;", "7501;", "state=idle", "\a", "\\", "é", "P", "\x18", "\x1b]0;t\a", "\x1b[?2004h"}
	rapid.Check(t, func(t *rapid.T) {
		text := []byte(strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), ""))
		var whole, cut Output
		whole.Feed(text)
		new(Input).Feed(text)
		for len(text) > 0 {
			n := rapid.IntRange(1, len(text)).Draw(t, "read")
			cut.Feed(text[:n])
			text = text[n:]
		}
		if whole.Title != cut.Title || whole.Report != cut.Report || whole.Paste != cut.Paste {
			t.Fatalf("whole: %+v; cut: %+v", whole, cut)
		}
	})
}

func TestInput(t *testing.T) {
	for _, c := range []struct {
		reads        []string
		draft        string
		unsure, keys bool
	}{
		{[]string{"abc"}, "abc", false, true},
		{[]string{"ab\rc"}, "c", false, true},
		{[]string{"aé\x7f"}, "a", false, true},
		{[]string{"abc", "\x15"}, "", false, true},
		{[]string{"\x1b[200~a\rb\x1b[201~"}, "a\rb", false, true},
		{[]string{"abc", "\x1b[D", "x"}, "abcx", true, true},
		{[]string{"ab\t"}, "ab\t", true, true},
		{[]string{"abc\x01\x15"}, "", true, true},
		{[]string{"abc\x01\x05\x15"}, "", false, true},
		{[]string{"abc", "\x1bb", "\r"}, "", false, true},
		{[]string{"\x1b[D"}, "", false, true},
		{[]string{"\x1b[A"}, "", true, true},
		{[]string{"\x1b", "[x"}, "[x", false, true},
		{[]string{"\x1b[97u"}, "", false, true},
		{[]string{"\x1b[3;1R\x1b[?62;4c\x1b[I\x1b[?1u\x1b[<35;1;1M\x1b]11;rgb:0/0/0\x1b\\\x1bP>|tmux\x1b\\"}, "", false, false},
	} {
		var in Input
		keys := false
		for _, read := range c.reads {
			keys = in.Feed([]byte(read)) || keys
		}
		if d := in.Draft(); d.Text != c.draft || d.Unsure != c.unsure || keys != c.keys {
			t.Errorf("%q gave %+v, keys %t", c.reads, d, keys)
		}
	}
}

func TestKey(t *testing.T) {
	for name, want := range map[string]string{
		"y": "y", "日": "日", "ENTER": "\r", "C-c": "\x03", "ctrl+U": "\x15", "C-]": "\x1d", "M-x": "\x1bx", "Up": "\x1b[A",
		"": "", "yes": "", "C-": "", "C-1": "", "\x1b": "",
	} {
		if got, err := keys.Encode(name, false); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gave %q, %v", name, got, err)
		}
	}
	if got, _ := keys.Encode("Up", true); got != "\x1bOA" {
		t.Errorf("in application mode Up is %q", got)
	}
}
