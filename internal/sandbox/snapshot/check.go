package snapshot

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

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

// checkNotes says what a diff leaves out because of a check. A check runs the agent's code, so that must not be silent.
func (h *history) checkNotes(from, to int) []string {
	paths := h.writtenByChecks(from, to)
	if len(paths) == 0 {
		return nil
	}
	list := scrub.Line(strings.Join(paths[:min(len(paths), maxNamed)], ", "), 1000)
	if len(paths) > maxNamed {
		list += fmt.Sprintf(" and %d more", len(paths)-maxNamed)
	}
	return []string{"what the check wrote is left out: " + list}
}
