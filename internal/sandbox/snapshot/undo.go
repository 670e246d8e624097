package snapshot

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/statedir"
)

// Why a file does not go back.
const (
	editedSince = "it was edited after the agent's turn"
	mayBeEdited = "it changed after the run was killed, so the edit may be yours"
)

// ErrNothingToUndo means that no turn has changed a file.
var ErrNothingToUndo = errors.New("no turn of it has changed a file")

// An Undo takes back what a run's turns did to its files, and nothing that anyone did between or after them.
// Only the holder of the run's lock may use it, while the agent is paused or dead.
type Undo struct {
	Dir statedir.Run
	// LastTurn is the last turn that the agent began.
	LastTurn int
	// LastAlive is set if the run was killed unseen. Its last snapshot was taken later than this.
	LastAlive time.Time
	// Writable reports whether the agent could change a path. It is nil if that is not known.
	Writable func(path string) bool
}

// A step is a turn or an undo: something that changed files, and can be taken back.
type step struct {
	// turn is 0 for an undo.
	turn int
	*record
}

func (u Undo) steps(h *history) (steps []step) {
	for i, r := range h.records[1:] {
		before := h.records[i].Moment
		switch at := r.Moment; {
		case at.Undo != "":
			steps = append(steps, step{0, r})
		case at.End && before.Turn > 0 && !before.End && before.Turn <= u.LastTurn:
			steps = append(steps, step{before.Turn, r})
		}
	}
	return steps
}

// Aim returns the turn that an undo goes back to the start of, or 0 if it takes back the last undo.
// With turn 0, that is the last step that changed a file.
func (u Undo) Aim(turn int) (int, error) {
	h, err := load(u.Dir)
	if err != nil {
		return 0, err
	}
	for _, s := range slices.Backward(u.steps(h)) {
		if turn == 0 && len(s.Changes) > 0 || turn > 0 && s.turn == turn {
			return s.turn, nil
		}
	}
	if turn == 0 {
		return 0, ErrNothingToUndo
	}
	return 0, fmt.Errorf("belay has no snapshot of turn %d", turn)
}

// Do carries out an undo that Aim has allowed, and adds what it did to done. It first saves its plan as a snapshot. So
// after a kill the same request finishes it, and a later undo can take it back.
func (u Undo) Do(ctx context.Context, e run.Undoing, done *run.Undone) error {
	h, err := load(u.Dir)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(h.records, func(r *record) bool { return r.Moment.Undo == e.Request })
	if at < 0 {
		at = len(h.records)
		if err := u.plan(ctx, h, e); err != nil {
			return err
		}
		if err := h.save(at); err != nil {
			return err
		}
	}
	r := h.records[at]
	for _, s := range r.Spared {
		done.Keep(spell(s.Path), s.Why)
	}
	done.Notes = append(done.Notes, r.UndoNotes...)
	return h.restore(r.Changes, done)
}

// stepsSince returns the steps that an undo takes back, oldest first.
func (u Undo) stepsSince(h *history, turn int) []step {
	steps := slices.DeleteFunc(u.steps(h), func(s step) bool { return s.turn == 0 && len(s.Changes) == 0 })
	for i, s := range slices.Backward(steps) {
		if s.turn == turn {
			return steps[i:]
		}
	}
	return nil
}

// plan adds the snapshot that the files will match after the undo.
func (u Undo) plan(ctx context.Context, h *history, e run.Undoing) error {
	steps := u.stepsSince(h, e.Turn)
	if len(steps) == 0 {
		return ErrNothingToUndo
	}
	byPath := map[string][]change{}
	doubtful := map[string]bool{}
	for _, s := range steps {
		for _, c := range s.Changes {
			byPath[c.path()] = append(byPath[c.path()], c)
			doubtful[c.path()] = s.turn > 0 && s.Moment.Turn == 0 && !u.LastAlive.IsZero()
		}
	}
	last, ended := h.last(), h.finished()
	r := &record{
		Moment: moment{Undo: e.Request}, Time: time.Now(), Commit: last.Commit, Branch: last.Branch, Skipped: last.Skipped,
	}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		if err := ctx.Err(); err != nil {
			return err
		}
		absolute := h.area().absolute(path)
		if u.Writable != nil && !u.Writable(absolute) {
			continue
		}
		c, why := h.area().goBack(path, byPath[path])
		if doubtful[path] && c.Old.Mode != 0 && nolink.ChangedSince(absolute, u.LastAlive) {
			c.New, why = c.Old, mayBeEdited
		}
		if why != "" {
			r.Spared = append(r.Spared, skip{path, why})
		}
		if !c.none() {
			r.Changes = append(r.Changes, c)
		}
	}
	r.UndoNotes = h.undoNotes(steps, r)
	h.records = append(h.records, r)
	if err := h.convertLineEnds(); err != nil {
		return err
	}
	if !ended {
		r.Tree = treeName(h.area().HashSize, h.files())
		return nil
	}
	r.Remark = "this counts an undo after the end of the run"
	if len(h.between(0, len(h.records)-1)) == 0 {
		r.Tree = h.records[0].Tree
	}
	return nil
}

// goBack follows a file's changes backwards from what it holds now, as far as nobody else has come between.
// why is set if that is not all the way.
func (a *area) goBack(path string, changes []change) (back change, why string) {
	now, err := a.look(path)
	if err != nil {
		return change{}, "it cannot be read: " + err.Error()
	}
	for _, c := range changes { // so that the undo knows where this content is kept
		for _, f := range []file{c.Old, c.New} {
			if now.same(f) && now.Kept.Line == 0 && !f.CRLF {
				now.Kept, now.Blanked = f.Kept, f.Blanked
			}
		}
	}
	back = change{Old: now, New: now}
	for _, c := range slices.Backward(changes) {
		switch {
		case back.New.same(c.Old):
			continue
		case c.New.Lost != "":
			why = "belay has no copy of what the agent left there: " + c.New.Lost
		case !back.New.same(c.New):
			why = editedSince
		case c.Old.Lost != "":
			why = "belay has no copy of what it held before: " + c.Old.Lost
		default:
			back.New = c.Old
			back.New.Stamp = stamp{Size: c.Old.Stamp.Size}
			continue
		}
		break
	}
	return back, why
}

func (f file) same(other file) bool { return f.Mode == other.Mode && f.ID == other.ID }

// convertLineEnds gives an undo's snapshot the very bytes of each file that git had checked out with CRLF.
func (h *history) convertLineEnds() error {
	t := &taking{record: h.last(), area: h.area(), number: len(h.records) - 1, room: maxStored, kept: map[string]place{}}
	var places []place
	for _, c := range t.Changes {
		if c.New.CRLF {
			places = append(places, c.New.Kept)
		}
	}
	contents, err := h.read(places)
	if err != nil {
		return err
	}
	for i := range t.Changes {
		if f := &t.Changes[i].New; f.CRLF {
			content := bytes.ReplaceAll(contents[f.Kept], []byte("\r\n"), []byte("\n"))
			content = bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n"))
			f.ID, f.CRLF = objectID(t.area.HashSize, "blob", content), false
			t.keep(f, content)
		}
	}
	t.Changes = slices.DeleteFunc(t.Changes, change.none)
	return nil
}

// undoNotes says what an undo leaves as it is, apart from single files.
func (h *history) undoNotes(steps []step, undo *record) (notes []string) {
	base, head := h.records[slices.Index(h.records, steps[0].record)-1], steps[len(steps)-1].record
	if steps[0].turn > 0 && base.Commit != head.Commit && base.Commit != "" {
		notes = append(notes, fmt.Sprintf("commits stay as they are; git reset %.12s drops those made since", base.Commit))
	}
	var files []run.ChangedFile
	for _, c := range undo.Changes {
		files = append(files, run.ChangedFile{Path: c.path()})
	}
	if h.shared(files, base, head) {
		notes = append(notes, "another agent could write these files at the same time, so some of its work may be undone")
	}
	for _, s := range head.Skipped {
		if !slices.Contains(base.Skipped, s) {
			notes = append(notes, fmt.Sprintf("%s stays: %s", scrub.Line(spell(s.Path), 200), s.Why))
		}
	}
	return notes
}
