package panehost

import (
	"strings"
	"testing"
)

func TestAViewerGetsNoTitleLinkOrChangeOfDirection(t *testing.T) {
	term, _ := small(t)
	var visible strings.Builder
	term.write("\x1b]0;title\a\x1b]2;title\x1b\\\x1b]8;;https://example.com\x1b\\go\x1b]8;;\x1b\\ a\u202eb", &visible)
	if got := visible.String(); got != "go ab" {
		t.Errorf("a viewer gets %+q", got)
	}
	if redrawn := string(term.redraw()); strings.Contains(redrawn, "\u202e") || strings.Contains(redrawn, "example") {
		t.Errorf("a later viewer gets %+q", redrawn)
	}
}
