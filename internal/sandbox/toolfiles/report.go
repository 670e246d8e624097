package toolfiles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/run"
)

const (
	// compareTime keeps a vast tree from holding up the end of a run.
	compareTime = 10 * time.Second
	// A report lists at most maxListed changes, with at most this many bytes of paths and of differences.
	maxPaths  = 64 << 10
	maxListed = 200
	maxDiffs  = 32 << 10
	// fairShare is how many changes of one group are listed before the next group has its turn.
	fairShare = 5
)

// A difference is a run.ToolFileChange before it is put into words.
type difference struct {
	place
	before, after file
	// turn is its place among those of its group, in fair shares.
	turn int
}

// Compare reports what anyone has changed since the start. hide takes the run's own secrets out of a text.
func (b *Baseline) Compare(ctx context.Context, hide func(string) string) run.ToolFilesReport {
	ctx, cancel := context.WithTimeout(ctx, compareTime)
	defer cancel()
	var all []difference
	note := func(p place, before, after file) {
		unchanged := !before.Late && before.same(after)
		if !unchanged && (!before.inert(p.path) || !after.inert(p.path)) {
			all = append(all, difference{place: p, before: before, after: after})
		}
	}
	var missed []string
	s := newScan(b.Area, b.Start)
	s.onFolder = func(path string, changed bool) bool {
		if changed && b.unread(path) {
			missed = append(missed, path)
		}
		return true
	}
	s.onFile = func(p place, after file) {
		before, known := b.Files[p.path]
		if !known && b.unread(p.path) {
			if !p.moved && !nolink.ChangedSince(p.path, b.Start) {
				return
			}
			before.Late = true
		}
		note(p, before, after)
	}
	s.run(ctx, maxEntries, maxEntries)

	// These need no scan, so nothing that used up its limits can hide them.
	budget := textBudget(maxTexts)
	for path, before := range b.Files {
		if !s.found[path] {
			note(place{path: path, group: path, dependency: inDependency(path)}, before, reread(path, before, &budget))
		}
	}
	for path := range b.Unread {
		if nolink.ChangedSince(path, b.Start) {
			missed = append(missed, path)
		}
	}
	return run.ToolFilesReport{
		Changes:    describe(all, hide),
		Count:      len(all),
		Incomplete: visible(hide(s.shortfall(missed))),
	}
}

func inDependency(path string) bool {
	return slices.ContainsFunc(strings.Split(path, "/"), func(name string) bool { return dependencies[name] })
}

// reread returns the present state of a file of the baseline.
func reread(path string, before file, budget *textBudget) file {
	if before.Mode.IsDir() {
		return readFolder(path)
	}
	after, exists := readFile(path, budget)
	if exists {
		after.Kind = before.Kind
	}
	return after
}

// shortfall says what a scan could not see, given the folders that changed before they were first read.
func (s *scan) shortfall(missed []string) string {
	var reasons []string
	if pending := s.pending(); len(pending) > 0 || len(s.found) >= maxFiles {
		reasons = append(reasons, fmt.Sprintf("the search stopped at its limit, after %d entries and %d tool files, "+
			"with %d folders left", s.entries, len(s.found), len(pending)))
	}
	if len(s.failed) > 0 {
		first := slices.Min(slices.Collect(maps.Keys(s.failed)))
		reasons = append(reasons, fmt.Sprintf("cannot read %.200s: %v (folders that cannot be read: %d)",
			first, errors.Unwrap(s.failed[first]), len(s.failed)))
	}
	if len(missed) > 0 {
		reasons = append(reasons, fmt.Sprintf("%.200s changed before belay had read it, so a removal there is not seen",
			slices.Min(missed)))
	}
	return strings.Join(reasons, "; ")
}

// describe returns the changes that a report has room for. Many changes in one folder do not crowd out those in
// another.
func describe(all []difference, hide func(string) string) (changes []run.ToolFileChange) {
	slices.SortFunc(all, func(a, b difference) int { return cmp.Compare(a.path, b.path) })
	inGroup := map[string]int{}
	for i, d := range all {
		all[i].turn = inGroup[d.group] / fairShare
		inGroup[d.group]++
	}
	rank := func(d difference) int {
		if d.dependency {
			return d.turn + maxFiles
		}
		return d.turn
	}
	slices.SortStableFunc(all, func(a, b difference) int {
		return cmp.Or(rank(a)-rank(b), strings.Count(a.group, "/")-strings.Count(b.group, "/"))
	})
	room, roomForPaths := maxDiffs, maxPaths
	for _, d := range all[:min(len(all), maxListed)] {
		c := run.ToolFileChange{Path: visible(hide(d.path)), Kind: cmp.Or(d.after.Kind, d.before.Kind), How: d.how()}
		roomForPaths -= len(c.Path)
		if roomForPaths < 0 {
			break
		}
		c.Diff = []string{"(no room to show the difference)"}
		if room > 0 {
			c.Diff = d.lines(hide)
			room -= len(strings.Join(c.Diff, ""))
		}
		changes = append(changes, c)
	}
	return changes
}

func (d difference) how() string {
	switch {
	case !d.after.exists():
		return "removed"
	case d.before.Late:
		return "written"
	case !d.before.exists():
		return "added"
	}
	return "modified"
}
