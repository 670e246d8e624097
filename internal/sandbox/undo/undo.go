package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/snapshot"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// timeout bounds one undo.
const timeout = 10 * time.Minute

// Config describes an agent's latest run.
type Config struct {
	Dir     statedir.Run
	Recipe  spec.Resolved
	Journal *runlog.Journal
	// Executable is the path of belay.
	Executable string
}

// A place is where an agent works: its clone, or the user's own directory.
type place interface {
	// aim completes an undo whose Turn is the one that was asked for. It changes no file of the agent's.
	aim(ctx context.Context, e *run.Undoing) error
	// restore changes the files, and adds what it did to done. It is safe to repeat.
	restore(ctx context.Context, e run.Undoing, done *run.Undone) error
}

func (c Config) place(h *history) place {
	if c.Recipe.Clone != nil {
		return inClone{c, h}
	}
	f := c.Journal.Facts()
	u := snapshot.Undo{Dir: c.Dir, LastTurn: h.lastTurn()}
	if f.Ended != nil {
		u.LastAlive = f.Ended.LastAlive
	}
	if f.Sandbox != nil && f.Sandbox.Level == policies.Full {
		u.Writable = c.Recipe.View.Writable
	}
	return inDirectory{u}
}

// Do carries out an undo, which goes on even if its caller has gone. A repeated request gets the first one's result.
// If an earlier undo was cut off, Do only finishes that one.
func Do(c Config, p api.UndoParams) (run.Undone, error) {
	if c.Journal.Facts().Undoing != nil {
		done, err := Finish(c)
		if done.Request != p.Request {
			done.Notes = append(done.Notes, "this has only finished an earlier undo, which was cut off")
		}
		return done, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	h, err := readHistory(c.Dir)
	if err != nil {
		return run.Undone{}, err
	}
	if done, repeated := h.undone[p.Request]; repeated {
		return done, failure(done)
	}
	if err := checkTurn(p.Turn, h.lastTurn()); err != nil {
		return run.Undone{}, err
	}
	e := run.Undoing{Request: p.Request, Turn: p.Turn}
	if err := c.place(h).aim(ctx, &e); err != nil {
		return run.Undone{}, err
	}
	if err := c.Journal.Record(e); err != nil {
		c.Journal.RecordOrLog(run.Undone{Name: c.Recipe.Name, Request: e.Request, Turn: e.Turn, Error: err.Error()})
		return run.Undone{}, fmt.Errorf("cannot write its trace: %w", err)
	}
	return c.complete(ctx, h, e)
}

func checkTurn(turn, last int) error {
	switch {
	case last == 0:
		return api.ErrNotFound.Errorf("it has had no turn in this run")
	case turn < 0 || turn > last:
		return api.ErrNotFound.Errorf("it has no turn %d: its latest is %d", turn, last)
	}
	return nil
}

// Finish completes the undo that was cut off, if there is one.
func Finish(c Config) (run.Undone, error) {
	e := c.Journal.Facts().Undoing
	if e == nil {
		return run.Undone{}, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	h, err := readHistory(c.Dir)
	if err != nil {
		return run.Undone{}, err
	}
	return c.complete(ctx, h, *e)
}

func (c Config) complete(ctx context.Context, h *history, e run.Undoing) (run.Undone, error) {
	done := run.Undone{
		Name: c.Recipe.Name, Request: e.Request, Turn: e.Turn, Hosts: h.hostsSince(e.Turn),
		Files: []run.UndoneFile{}, Kept: []run.KeptFile{},
	}
	if err := c.place(h).restore(ctx, e, &done); err != nil {
		done.Error = scrub.Line(err.Error(), 600)
	}
	if e.Turn > 0 {
		done.Notes = append(done.Notes, c.unseenHosts(h)...)
	}
	var err error
	if !c.Recipe.Harness.Generic && (done.Total > 0 || done.Commit != "" || done.Error != "") {
		err = runlog.AddNotice(c.Dir.Agent(), notice(done, c.Recipe.Clone != nil))
	}
	return done, cmp.Or(failure(done), errors.Join(err, c.Journal.Record(done)))
}

func failure(done run.Undone) error {
	if done.Error == "" {
		return nil
	}
	return hint.With(errors.New(done.Error), "some files may have gone back: see belay diff %s", done.Name)
}

// unseenHosts says why the list of hosts may be incomplete, if it may.
func (c Config) unseenHosts(h *history) []string {
	f := c.Journal.Facts()
	switch {
	case h.pruned:
		return []string{"part of the trace has been pruned, so it may have reached other hosts too"}
	case f.Sandbox != nil && f.Sandbox.Level != policies.Full && !slices.Contains(f.Sandbox.Enforced, "addresses"):
		return []string{"its sandbox did not see every connection, so it may have reached other hosts too"}
	}
	return nil
}

// notice is what the agent is told. It names no file, since that would be an agent's text in belay's voice.
func notice(done run.Undone, withCommits bool) string {
	what := "the files"
	if withCommits {
		what += " and commits"
	}
	text := fmt.Sprintf("Note from belay: the user has undone your work from turn %d on, so %s are as they were "+
		"before that turn.", done.Turn, what)
	if done.Turn == 0 {
		text = "Note from belay: the user has taken back the last undo, so " + what + " are as they were before it."
	}
	if done.TotalKept > 0 || done.Error != "" {
		text += " Some files could not go back."
	}
	return text + " Read a file again before you rely on it, and redo nothing unless you are asked to."
}

type inDirectory struct{ snapshot.Undo }

func (d inDirectory) aim(_ context.Context, e *run.Undoing) (err error) {
	e.Turn, err = d.Aim(e.Turn)
	return err
}

func (d inDirectory) restore(ctx context.Context, e run.Undoing, done *run.Undone) error {
	err := d.Do(ctx, e, done)
	if e.Turn > 0 && done.Total > 0 {
		done.Notes = append(done.Notes, "if you edited one of these files while the agent worked, "+
			"that edit went back too: belay cannot tell it from the agent's")
	}
	return err
}
