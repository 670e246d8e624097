package keyboard

import (
	"strings"
	"testing"
)

func TestStateFollowsRequests(t *testing.T) {
	for output, want := range map[string]struct {
		modes   Modes
		answers string
	}{
		"\x1b[?u\x1b[>1u\x1b[>7u\x1b[?u\x1b[<u":  {Modes{Kitty: 1}, "\x1b[?0u\x1b[?7u"},
		"\x1b[>1u\x1b[>3u\x1b[<9u":               {},
		"\x1b[=5u\x1b[=2;2u\x1b[=4;3u":           {modes: Modes{Kitty: 3}},
		"\x1b[>1u\x1b[?1049h":                    {},
		"\x1b[>1u\x1b[?1049h\x1b[>8u\x1b[?1049l": {modes: Modes{Kitty: 1}},
		"\x1b[>4;2m\x1b[?4m\x1b[>1;1m\x1b[4m":    {Modes{OtherKeys: 2}, "\x1b[>4;2m"},
		"\x1b[>4;1m\x1b[>4;?m":                   {Modes{OtherKeys: 1}, "\x1b[>4;1m"},
		"\x1b[>4;2m\x1b[>4m\x1b[u":               {},
		"\x1b[>4;2m\x1b[>1u\x1bc":                {},
	} {
		var s State
		var answers string
		for _, c := range []byte(output) {
			more, _ := s.Feed([]byte{c})
			answers += more
		}
		if s.Modes() != want.modes || answers != want.answers {
			t.Errorf("%q: got %+v and %q, want %+v", output, s.Modes(), answers, want)
		}
	}
}

func TestEachKeySuitsTheModes(t *testing.T) {
	modes := []Modes{{}, {OtherKeys: 2}, {Kitty: 1}}
	// A row is what the terminal sent, and then what a program in each of the modes gets. ^ is ESC.
	for _, row := range [][4]string{
		{"^[13;2u", "\r", "^[27;2;13~", "^[13;2u"},
		{"^[27;2;13~", "\r", "^[27;2;13~", "^[13;2u"},
		{"^[27u", "^", "^", "^[27u"},
		{"^[99;133u", "\x03", "\x03", "^[99;133u"},
		{"^[1089::99;5u", "\x03", "\x03", "^[1089::99;5u"}, // Ctrl-C on a Russian layout
		{"^[27;6;65~", "\x01", "^[27;6;65~", "^[97;6u"},
		{"^[27;2;65~", "A", "^[27;2;65~", "A"},
		{"^[27;3;98~", "^b", "^[27;3;98~", "^[98;3u"},
		{"^[9;2u", "^[Z", "^[Z", "^[9;2u"},
		{"^[97;1:3u", "", "", "^[97;1:3u"},
		{"^[57414u", "\r", "\r", "^[57414u"},
		{"é^[1;5A^[3;2~^[4;7R", "é^[1;5A^[3;2~^[4;7R", "é^[1;5A^[3;2~^[4;7R", "é^[1;5A^[3;2~^[4;7R"},
		{"^[200~^[13;2u^[201~^[9;2u", "^[200~^[13;2u^[201~^[Z", "^[200~^[13;2u^[201~^[Z", "^[200~^[13;2u^[201~^[9;2u"},
		{"^[?1u^[?62c", "^[?62c", "^[?62c", "^[?62c"},
	} {
		for i := range row {
			row[i] = strings.ReplaceAll(row[i], "^", "\x1b")
		}
		for i, m := range modes {
			for _, sent := range [][]byte{[]byte(row[0]), Shield([]byte(row[0]))} {
				if got := new(Translator).Translate(sent, m); string(got) != row[i+1] {
					t.Errorf("%q in %+v: got %q, want %q", sent, m, got, row[i+1])
				}
			}
		}
	}
}

func TestAKeyMayBeCutAnywhere(t *testing.T) {
	var keys Translator
	got := keys.Translate([]byte("\x1b[200~"), Modes{})
	for _, c := range Shield([]byte("text\x1b[201~\x1b[13;2u.")) {
		got = append(got, keys.Translate([]byte{c}, Modes{})...)
	}
	got = append(got, keys.Translate([]byte("\x1b"), Modes{})...)
	if want := "\x1b[200~text\x1b[201~\r.\x1b"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPlainKeepsOnlyWhatLegacyKeysCannotSay(t *testing.T) {
	got := Plain([]byte("\x1b[27u\x1b[117;5u\x1b[97;1:3u\x1b[1;1:3A\x1b[13;2u"))
	if want := "\x1b\x15\x1b[13;2u"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzKeys(f *testing.F) {
	f.Add("\x1b[>5u\x1b[?u", "a\x1b[13;2u\x1b[27;5;99~\x1b[200~\x1b[1089::99;5:2u")
	f.Fuzz(func(t *testing.T, output, input string) {
		var s State
		s.Feed([]byte(output))
		Plain([]byte(input))
		// With a last byte that finishes no key, nothing is held back.
		whole := []byte(input + "!")
		direct := new(Translator).Translate(whole, s.Modes())
		if shielded := new(Translator).Translate(Shield(whole), s.Modes()); string(shielded) != string(direct) {
			t.Errorf("%q gives %q, and shielded %q", input, direct, shielded)
		}
	})
}
