package render

import (
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
)

// WorkLines says what has come back from an agent's clone, and what has not.
func WorkLines(w *run.Work) []string {
	if w == nil {
		return nil
	}
	lines := []string{w.String()}
	if w.Error != "" && w.Branch != "" {
		lines = append(lines, w.Branch+" has only earlier work")
	}
	for _, left := range w.LeftBehind {
		lines = append(lines, "only in the clone: "+left)
	}
	lines = append(lines, w.Notes...)
	for i, line := range lines {
		lines[i] = scrub.Line(line, 800)
	}
	return lines
}

// SayWork tells where an agent's work is, if it has a clone.
func SayWork(name string, w *run.Work) {
	for i, line := range WorkLines(w) {
		switch {
		case i == 0 && w.Error == "":
			line = "its work is on " + line
		case i == 0:
			line = "its work was " + line
		}
		Say("%s: %s", name, line)
	}
}
