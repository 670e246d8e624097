package tmux

import (
	"slices"
	"strconv"
	"strings"

	"github.com/rivo/uniseg"
)

// expandTabs turns each tab of a capture into the blank cells that it covers. tmux 3.6 keeps tabs,
// where earlier versions and the other substrates give spaces. stops is the pane's #{pane_tabs}.
func expandTabs(capture, stops string, cols int) string {
	if !strings.Contains(capture, "\t") {
		return capture
	}
	var columns []int
	for stop := range strings.SplitSeq(stops, ",") {
		if column, err := strconv.Atoi(stop); err == nil {
			columns = append(columns, column)
		}
	}
	columns = append(columns, cols-1) // with no stop left, a tab goes to the last column
	var expanded strings.Builder
	for line := range strings.Lines(capture) {
		column := 0
		for i, part := range strings.Split(line, "\t") {
			if i > 0 {
				width := 1
				if next := slices.IndexFunc(columns, func(stop int) bool { return stop > column }); next >= 0 {
					width = columns[next] - column
				}
				expanded.WriteString(strings.Repeat(" ", width))
				column += width
			}
			expanded.WriteString(part)
			column += uniseg.StringWidth(part)
		}
	}
	return expanded.String()
}
