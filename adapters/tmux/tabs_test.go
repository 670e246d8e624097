package tmux

import (
	"slices"
	"testing"
	"time"
)

// The captures are from tmux 3.6a, and the rows wanted are what 3.3a gives for the same output.
func TestTabsInACaptureBecomeSpaces(t *testing.T) {
	for _, c := range []struct{ capture, stops, want string }{
		{"a\tb\tc", "8,16,24,32", "a       b       c"},
		{"日本\tx", "8,16,24,32", "日本    x"},
		{"e\u0301\ty", "8,16,24,32", "e\u0301       y"},
		{"\t\tend\t", "8,16,24,32", "                end"},
		{"12345678901234567890123456789012345\tq", "8,16,24,32", "12345678901234567890123456789012345    q"},
		{"p\tq\tr", "4,13", "p   q        r"},
		{"no stops", "", "no stops"},
	} {
		s := parseSnapshot(c.capture+"\n"+c.capture+"\n", "0 0 1/40/14 tabs="+c.stops, time.Now())
		if s.err != nil || !slices.Equal(s.screen.Lines, []string{c.want, c.want}) {
			t.Errorf("%q gives %q, %v; want %q", c.capture, s.screen.Lines, s.err, c.want)
		}
	}
}
