package panehost

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/store/recording"
)

func TestScrollback(t *testing.T) {
	play := func(writes ...string) ([]string, bool) {
		events := []recording.Event{{Cols: 20, Rows: 3}}
		for _, text := range writes {
			events = append(events, recording.Event{Text: text})
		}
		h := Scrollback(events)
		return h.Lines, h.Cut
	}
	const five = "1\r\n2\r\n3\r\n4\r\n5"
	for output, want := range map[string]string{
		five + "\r\n6\r\n7\r\n8\r\n9":                 "1 2 3 4 5 6 7 8 9",
		five + "\r\x1b[K\x1b[31m日本":                   "1 2 3 4 日本",
		five + "\x1b[2J\x1b[3J\x1b[Hnew":              "new",
		five + "\x1b[?1049h" + five + "x\x1b[?1049l":  "1 2 3 4 5",
		"\x1b[3Hbox\x1b[1;2r\x1b[H" + five + "\x1b[r": "1 2 3 4 5 box",
	} {
		if got, cut := play(output[:9], output[9:]); !slices.Equal(got, strings.Fields(want)) || cut {
			t.Errorf("%q gives %q, %v", output, got, cut)
		}
	}
	var many []string
	for i := range MaxScrollback + 50 {
		many = append(many, fmt.Sprint(i, "\r\n"))
	}
	if got, cut := play(many...); !cut || len(got) != MaxScrollback || got[0] != "50" {
		t.Errorf("past the limit, %d lines start with %q; cut is %v", len(got), got[0], cut)
	}
}
