package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

const (
	// maxNamed is how many files or folders get a note of their own.
	maxNamed = 10
	// maxAsked is how many folders of changed files are looked up for other agents.
	maxAsked = 20
)

// Diff returns what a run or one of its turns changed. Its error is [ErrNone] for a run with no snapshots.
// If the run is live, a last snapshot that has not been taken yet is made from the files as they are, and not kept.
func Diff(ctx context.Context, dir statedir.Run, live bool, q api.DiffOptions) (run.Diff, error) {
	d, err := tryDiff(ctx, dir, live, q)
	if live && errors.Is(err, io.EOF) { // the run has just ended, and its first snapshot was emptied
		return tryDiff(ctx, dir, live, q)
	}
	return d, err
}

func tryDiff(ctx context.Context, dir statedir.Run, live bool, q api.DiffOptions) (run.Diff, error) {
	h, err := load(dir)
	if err != nil {
		return run.Diff{}, err
	}
	from, to, err := h.span(q.Turn)
	if err != nil {
		return run.Diff{}, err
	}
	unfinished := to == len(h.records)
	if unfinished && fspath.MayExist(dir.Placement()) { // the files are in a pod
		to--
		h.last().Remark = "its pod has sent no later snapshot, so later changes are missing"
	} else if unfinished && live {
		if err := h.take(ctx, moment{}); err != nil {
			return run.Diff{}, err
		}
	} else if unfinished {
		to--
		h.last().Remark = "its last snapshot failed, so later changes are missing"
	}
	return h.diff(ctx, from, to, q)
}

// span returns the snapshots around a turn, or around the run. The second is past the end if it has not been taken.
func (h *history) span(turn int) (from, to int, err error) {
	from = slices.IndexFunc(h.records, func(r *record) bool { return r.Moment == moment{Turn: turn} })
	if from < 0 {
		return 0, 0, fmt.Errorf("belay has no snapshot of turn %d", turn)
	}
	if turn == 0 && h.finished() {
		return from, len(h.records) - 1, nil
	}
	for to = len(h.records) - 1; to > from; to-- {
		if h.records[to].Moment == (moment{Turn: turn, End: true}) {
			return from, to, nil
		}
	}
	if turn == 0 {
		return from, len(h.records), nil
	}
	return from, from + 1, nil
}

// diff compares two snapshots. With no patch to make, it lists the files even if git fails.
func (h *history) diff(ctx context.Context, from, to int, q api.DiffOptions) (run.Diff, error) {
	base, head := h.records[from], h.records[to]
	c := comparison{DiffOptions: q, files: []run.ChangedFile{}}
	c.choose(h.between(from, to))
	omitted := len(c.files)
	var notes []string
	if err := c.run(ctx, h); err != nil && !q.NoPatch {
		return run.Diff{}, err
	} else if err != nil {
		notes = append(notes, "there is no patch: "+scrub.Line(err.Error(), 400))
		c.files = c.files[:omitted]
		for _, one := range c.shown {
			c.files = append(c.files, run.ChangedFile{Path: one.path(), How: one.how(), Omitted: "git failed"})
		}
	}
	slices.SortFunc(c.files, func(a, b run.ChangedFile) int { return strings.Compare(a.Path, b.Path) })
	if h.shared(c.files, base, head) {
		notes = append(notes, "another agent could write these files at the same time, so some changes may be its work")
	}
	if head.Remark != "" {
		notes = append(notes, head.Remark)
	}
	notes = append(notes, h.checkNotes(from, to)...)
	notes = append(notes, omissions(c.files, base, head)...)
	return c.result(run.Changes{
		Base: base.Tree, Head: head.Tree, Root: h.area().Root, Notes: notes,
		Branch: scrub.Line(head.Branch, 200), BaseCommit: base.Commit, HeadCommit: head.Commit,
	}), nil
}

// result adds the files, their counts and the patch to what else is known of a change.
func (c *comparison) result(changes run.Changes) run.Diff {
	d := run.Diff{Patch: c.patch, Changes: changes}
	d.Files = c.files
	if c.blanked {
		d.Notes = append(d.Notes, "the values of the agent's variables are blanked")
	}
	if c.MaxBytes > 0 && len(d.Patch) > c.MaxBytes {
		size := humanize.IBytes(uint64(len(d.Patch)))
		d.Notes = append(d.Notes, "only the start of the patch is shown: all of it is "+size)
		d.Patch = d.Patch[:bytes.LastIndexByte(d.Patch[:c.MaxBytes], '\n')+1]
	}
	for i := range d.Files {
		f := &d.Files[i]
		f.Path, f.From = spell(f.Path), spell(f.From)
		d.Total.Files++
		if f.Added != nil && f.Removed != nil {
			d.Total.Added += *f.Added
			d.Total.Removed += *f.Removed
		}
	}
	return d
}

// spell returns a path in a form that JSON can hold.
func spell(path string) string {
	if utf8.ValidString(path) {
		return path
	}
	return strconv.Quote(path)
}

// shared reports whether another agent could write the changed files between two snapshots.
func (h *history) shared(files []run.ChangedFile, base, head *record) bool {
	until := head.Time
	if head.Moment.Undo != "" { // after a run's end, the ledger counts an undo as another writer
		for _, r := range h.records {
			if r.Moment == (moment{End: true}) {
				until = r.Time
			}
		}
	}
	ledger := trust.Of(h.dir.Agent().State())
	asked := map[string]bool{}
	for _, f := range files {
		dir := filepath.Dir(h.area().absolute(f.Path))
		if asked[dir] || len(asked) == maxAsked {
			continue
		}
		asked[dir] = true
		if until.After(base.Time) && ledger.Shared(dir, base.Time, until) {
			return true
		}
	}
	return false
}

// omissions returns a note for each file or folder that the patch lacks.
func omissions(files []run.ChangedFile, base, head *record) (notes []string) {
	name := func(path string) string { return scrub.Line(spell(path), 200) }
	for _, f := range files {
		if f.Omitted != "" {
			notes = append(notes, fmt.Sprintf("%s was %s, but is not in the patch: %s", name(f.Path), f.How, f.Omitted))
		}
	}
	if more := len(notes) - maxNamed; more > 0 {
		notes = append(notes[:maxNamed], fmt.Sprintf("%d more files are not in the patch", more))
	}
	for _, s := range head.Skipped {
		if s.Why == crowded || !slices.Contains(base.Skipped, s) {
			notes = append(notes, fmt.Sprintf("%s is left out: %s", name(s.Path), s.Why))
		}
	}
	if len(head.Skipped) == maxSkipped {
		notes = append(notes, "more folders may be left out")
	}
	return notes
}
