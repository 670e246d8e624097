package tmux

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/adapters"
)

// stampFormat changes when a pane has output or is resized, but counts in whole
// seconds. Expand it only for a pane that exists: otherwise tmux 3.2a crashes.
const stampFormat = "#{window_activity}/#{pane_width}/#{pane_height}"

// query asks for a pane's screen, unless the pane still has this stamp.
type query struct {
	pane  adapters.Pane
	stamp string
}

// snapshot answers a query.
type snapshot struct {
	screen adapters.Screen
	// stamp is empty if more output could still come under the same one.
	stamp string
	// skipped means that the stamp matched, so there is no screen.
	skipped bool
	err     error
}

// capture answers all queries with one tmux client. The commands go in as a
// script, which has no size limit, and none of them fails on a missing pane.
// Each screen is followed by a line that starts with a word no pane can guess.
func (a *Adapter) capture(ctx context.Context, queries []query) []snapshot {
	delimiter := rand.Text()
	var script strings.Builder
	for _, q := range queries {
		fmt.Fprintf(&script, "if -F -t '%[1]s' '#{?%[2]s,#{!=:%[3]s,%[4]s},0}' 'capture-pane -p -t %[1]s'\n"+
			"display -p -t '%[1]s' '%[5]s#{?%[2]s,#{cursor_x} #{cursor_y} %[3]s tabs=#{pane_tabs},gone}'\n",
			q.pane.Locator, alive(q.pane.ID), stampFormat, q.stamp, delimiter)
	}
	began := time.Now()
	out, err := a.run(ctx, script.String(), "source-file", "-")
	if err == nil && strings.Count(out, delimiter) != len(queries) {
		err = errors.New("tmux's answer was cut short")
	}
	snapshots := make([]snapshot, len(queries))
	for i := range snapshots {
		if err != nil {
			snapshots[i].err = err
			continue
		}
		var text, facts string
		text, out, _ = strings.Cut(out, delimiter)
		facts, out, _ = strings.Cut(out, "\n")
		snapshots[i] = parseSnapshot(text, facts, began)
	}
	return snapshots
}

func parseSnapshot(text, facts string, began time.Time) snapshot {
	if facts == "gone" {
		return snapshot{err: adapters.ErrGone}
	}
	var cursor adapters.Cursor
	var active, cols, rows int64
	if _, err := fmt.Sscanf(facts, "%d %d %d/%d/%d", &cursor.X, &cursor.Y, &active, &cols, &rows); err != nil {
		return snapshot{err: fmt.Errorf("tmux answered %q", facts)}
	}
	_, stops, _ := strings.Cut(facts, " tabs=")
	s := snapshot{screen: adapters.NewScreen(expandTabs(text, stops, int(cols)), &cursor), skipped: text == ""}
	if active < began.Unix() {
		s.stamp = fmt.Sprintf("%d/%d/%d", active, cols, rows)
	}
	return s
}
