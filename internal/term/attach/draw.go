package attach

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/term/paneproto"
)

// Draw returns what shows a screen's text on a terminal. Of a larger screen it
// shows the bottom left, and with no cursor it puts one after the last text.
func Draw(s adapters.Screen, size paneproto.Size) string {
	var b strings.Builder
	top := max(0, len(s.Lines)-int(size.Rows))
	for y := range int(size.Rows) {
		fmt.Fprintf(&b, "\x1b[%dH\x1b[2K", y+1)
	}
	for y, text := range s.Lines[top:] {
		fmt.Fprintf(&b, "\x1b[%dH%s", y+1, ansi.Truncate(scrub.Text(text), int(size.Cols), ""))
	}
	if s.Cursor != nil {
		fmt.Fprintf(&b, "\x1b[%d;%dH", max(0, s.Cursor.Y-top)+1, s.Cursor.X+1)
	}
	return b.String()
}
