package typist

import (
	"strings"
	"testing"

	"github.com/belay/belay/adapters"
)

// screen reads rows, with the cursor at the ▌.
func screen(text string) adapters.Screen {
	before, after, found := strings.Cut(text, "▌")
	if !found {
		return adapters.NewScreen(text, nil)
	}
	return adapters.NewScreen(before+after, &adapters.Cursor{Y: strings.Count(before, "\n"), X: len(before) - strings.LastIndex(before, "\n") - 1})
}

func TestWhetherInputLeftAGenericBox(t *testing.T) {
	for name, c := range map[string]struct {
		text, before, pasted, now string
		inBox, left               bool
	}{
		"a shell takes it":       {"make", "$ ▌", "$ make▌", "$ make\n$ ▌", false, true},
		"the screen scrolls":     {"make", "a\n$ ▌", "a\n$ make▌", "$ make\nok▌", false, true},
		"the line is broken":     {"hi", "> ▌", "> hi▌", "> hi\n  ▌", false, false},
		"a frame grows":          {"hi", "a\n│ > ▌ │\n╰─╯", "a\n│ > hi▌ │\n╰─╯", "│ > hi │\n│ ▌ │\n╰─╯", false, false},
		"a hint moves the box":   {"hi", "> ▌", "> hi▌", "hint\n> hi▌", true, false},
		"a hint beside it":       {"hi", "> ▌", "> hi▌", "> hi▌ (hint)", false, false},
		"a hint below it":        {"hi", "> ▌", "> hi▌", "> hi▌\nhint", true, false},
		"the label changes":      {"hi", "> ▌", "> hi▌", "> [2 lines]▌", false, false},
		"parked, and broken":     {"hi", "│ > │\n╰─╯\n▌", "│ > hi │\n╰─╯\n▌", "│ > hi │\n│ │\n╰─╯\n▌", false, false},
		"parked, and taken":      {"hi", "> \nhelp\n▌", "> hi\nhelp\n▌", "log\n> hi\n> \nhelp\n▌", false, true},
		"the box is cleared":     {"hi", "log\n> ▌\nhelp", "log\n> hi▌\nhelp", "hi\n> ▌\nhelp", false, true},
		"Enter is ignored":       {"hi", "> ▌", "> hi▌", "> hi▌", true, false},
		"only a clock moves":     {"hi", "10:00\n> ▌", "10:00\n> hi▌", "10:01\n> hi▌", true, false},
		"the text wraps":         {"one two three", "> ▌", "> one two th\nree▌", "> one two th\nree▌", true, false},
		"a label stays":          {"a\nb", "> ▌", "> [2 lines]▌", "> [2 lines]▌", true, false},
		"a label goes":           {"a\nb", "> ▌", "> [2 lines]▌", "> ▌", false, true},
		"the cursor is parked":   {"hi", "│ │\n1▌", "│ hi │\n1▌", "│ hi │\n2▌", true, false},
		"no cursor is told":      {"hi", ">", "> hi", "> hi\nok", false, true},
		"no echo, and an answer": {"hi", "▌", "▌", "ok\n▌", false, true},
		"no echo, and nothing":   {"hi", "menu▌", "menu▌", "menu▌", false, false},
	} {
		e, now := findEcho(c.text, screen(c.before), screen(c.pasted)), screen(c.now)
		if e.inBox(now) != c.inBox || e.left(now) != c.left {
			t.Errorf("%s: in the box %t, left %t", name, e.inBox(now), e.left(now))
		}
	}
}

func TestWhetherTypedKeysAreADraft(t *testing.T) {
	for _, c := range []struct {
		typed, screen string
		want          bool
	}{
		{"abc", "> abc▌", true}, {"abc", "> a▌bc", true}, {"a", "> a▌", true}, {"日本", "> 日本▌", true},
		{"y", "Sure? y\nready> ▌", false}, {"jjj", "a pager\n:▌", false}, {"", "> ▌", false},
	} {
		if showsTyped(screen(c.screen), c.typed) != c.want {
			t.Errorf("%q on %q: want %t", c.typed, c.screen, c.want)
		}
	}
}
