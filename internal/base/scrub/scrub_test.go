package scrub

import (
	"slices"
	"testing"
)

func TestScrub(t *testing.T) {
	if got := Text("\x1b[31mré\x1b]0;title\a\u009bd\x00\r\n\t"); got != "réd\n\t" {
		t.Errorf("Text gave %q", got)
	}
	if got := Line(" one\ntwo three ", 9); got != "one two …" {
		t.Errorf("Line gave %q", got)
	}
	if got := LastLines("a\r\nb\r\n\r\n10%\r\x1b[K99%\r\nc", 3); !slices.Equal(got, []string{"b", "99%", "c"}) {
		t.Errorf("LastLines gave %q", got)
	}
}
