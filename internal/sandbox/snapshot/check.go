package snapshot

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/store/statedir"
)

// Touched returns the absolute path of each file that the agent or an earlier check has changed since the run began.
func Touched(dir statedir.Run) (paths []string, err error) {
	h, err := load(dir)
	if err != nil {
		return nil, err
	}
	paths = h.writtenByChecks(0, len(h.records)-1)
	for _, c := range h.between(0, len(h.records)-1) {
		paths = append(paths, c.path())
	}
	return h.absolute(paths), nil
}

// EndCheck takes the snapshot after the check of a turn, so that no diff counts what the check wrote.
// It returns the absolute paths of those files. The agent must not have run since the end of the turn.
func EndCheck(ctx context.Context, dir statedir.Run, turn int) (wrote []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	h, err := load(dir)
	if err != nil {
		return nil, err
	}
	if h.last().Moment != (moment{Turn: turn, End: true}) {
		return nil, fmt.Errorf("belay has no snapshot of the end of turn %d", turn)
	}
	if err := h.takeAndSave(ctx, moment{Turn: turn, End: true, Check: true}, ""); err != nil {
		return nil, err
	}
	return h.absolute(h.writtenByChecks(len(h.records)-2, len(h.records)-1)), nil
}

func (h *history) absolute(paths []string) []string {
	for i, path := range paths {
		paths[i] = filepath.Join(h.area().Root, path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// writtenByChecks lists the paths that checks changed between two snapshots.
func (h *history) writtenByChecks(from, to int) (paths []string) {
	for _, r := range h.records[from+1 : to+1] {
		for _, c := range r.Changes {
			if r.Moment.Check && !c.none() {
				paths = append(paths, c.path())
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// sinceCheck returns what changed between the last check and the end of the run. It is empty if either has no snapshot.
func (h *history) sinceCheck() []change {
	for i, r := range slices.Backward(h.records) {
		if r.Moment.Check && h.finished() {
			return h.between(i, len(h.records)-1)
		}
	}
	return nil
}

// ChangedSinceCheck reports whether a run has ended with other files than its last check left. It passes over a file
// that has only grown at its end, as a log of belay's own output does.
func ChangedSinceCheck(dir statedir.Run) (bool, error) {
	h, err := load(dir)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(h.sinceCheck(), func(c change) bool { return !h.onlyGrew(c) }), nil
}

// onlyGrew goes by the size alone if a content was not kept.
func (h *history) onlyGrew(c change) bool {
	if c.Old.Mode != c.New.Mode || c.New.Stamp.Size <= c.Old.Stamp.Size {
		return false
	}
	if c.Old.Kept.Line == 0 || c.New.Kept.Line == 0 {
		return true
	}
	contents, err := h.read([]place{c.Old.Kept, c.New.Kept})
	return err == nil && bytes.HasPrefix(contents[c.New.Kept], contents[c.Old.Kept])
}

// checkNotes says what a diff leaves out because of a check, which runs the agent's code, and what no check has seen.
func (h *history) checkNotes(from, to int) (notes []string) {
	if paths := h.writtenByChecks(from, to); len(paths) > 0 {
		notes = append(notes, "what the check wrote is left out: "+scrub.Some(paths, maxNamed))
	}
	var unchecked []string
	for _, c := range h.sinceCheck() {
		unchecked = append(unchecked, c.path())
	}
	if len(unchecked) > 0 && to == len(h.records)-1 {
		notes = append(notes, "these files changed after the last check: "+scrub.Some(unchecked, maxNamed))
	}
	return notes
}
