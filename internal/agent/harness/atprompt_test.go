package harness

import (
	"testing"

	"github.com/belay/belay/adapters"
)

func TestShowsPrompt(t *testing.T) {
	at := func(text string, x, y int) adapters.Screen {
		return adapters.NewScreen(text, &adapters.Cursor{X: x, Y: y})
	}
	for name, c := range map[string]struct {
		before, after adapters.Screen
		want          bool
	}{
		"the same prompt":     {at("You:", 5, 0), at("You: go\nok\nYou:", 5, 2), true},
		"a counter":           {at("In [9]:", 8, 0), at("In [9]: 1\nIn [10]:", 9, 1), true},
		"another program's":   {at("~ $", 4, 0), at("~ $ python3\n>>>", 4, 1), true},
		"in a box":            {at("│ >     │", 4, 0), at("ok\n│ >   9 │", 4, 1), true},
		"none before":         {at("ready", 0, 1), at("ready\ngo\nPondering", 0, 3), true},
		"a new line":          {at(">", 2, 0), at("> go\nPondering", 0, 2), false},
		"an unfinished line":  {at("You:", 5, 0), at("You: go\nAgent:", 7, 1), false},
		"no cursor":           {adapters.NewScreen(">", nil), adapters.NewScreen("> go\nPondering", nil), false},
		"no cursor, a banner": {adapters.NewScreen("ready", nil), adapters.NewScreen("ready\ngo\nok", nil), true},
	} {
		if got := ShowsPrompt(c.after, PromptOf(c.before)); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
