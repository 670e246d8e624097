package runlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/reserve"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/crypt"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trace"
	"github.com/belay/belay/participant"
)

// Read adds up a run's trace without its lock. With an error, it returns what
// came before the damage.
func Read(r statedir.Run) (f run.Facts, err error) {
	err = trace.Read(string(r), r.Keyring(), replayInto(&f))
	return f, err
}

// History calls each for every event of an agent's runs, up to a generation.
func History(a statedir.Agent, last int, each func(run.Event)) error {
	runs, err := a.Runs()
	for _, r := range runs {
		if err == nil && r.Generation() <= last {
			err = Events(r, each)
			if _, gone := os.Stat(string(r)); errors.Is(gone, os.ErrNotExist) {
				err = nil // it has just been pruned
			}
		}
	}
	return err
}

// Events calls each for every event of a run's trace.
func Events(r statedir.Run, each func(run.Event)) error {
	return trace.Read(string(r), r.Keyring(), func(rec trace.Record) error {
		e, err := run.Decode(rec.Kind, rec.Data)
		if e != nil && err == nil {
			each(e)
		}
		return err
	})
}

// Replay is Read, and calls each for every record with the facts up to it. The
// event is nil for a kind that a later belay added.
func Replay(r statedir.Run, each func(trace.Record, run.Event, *run.Facts)) (f run.Facts, err error) {
	err = trace.Read(string(r), r.Keyring(), func(rec trace.Record) error {
		e, err := run.Decode(rec.Kind, rec.Data)
		if e != nil && err == nil {
			err = f.Add(e, rec.Time)
		}
		if err == nil {
			each(rec, e, &f)
		}
		return err
	})
	return f, err
}

// replayInto returns what applies each record of a trace to f.
func replayInto(f *run.Facts) func(trace.Record) error {
	return func(r trace.Record) error {
		e, err := run.Decode(r.Kind, r.Data)
		if e == nil || err != nil {
			return err
		}
		return f.Add(e, r.Time)
	}
}

// A Journal is the right to write a run's trace. It is safe for concurrent use.
type Journal struct {
	state   statedir.Dir
	lock    *os.File
	changed chan struct{}

	mu     sync.Mutex
	facts  run.Facts
	writer *trace.Writer
	damage error
}

// Open waits for the run's lock, and reads its trace. A damaged trace is left
// as it is, but does not fail Open, because the run must still be ended.
func Open(ctx context.Context, r statedir.Run) (*Journal, error) {
	lock, err := flock.Wait(ctx, r.Lock())
	if err != nil {
		return nil, err
	}
	j := &Journal{state: r.Agent().State(), lock: lock, changed: make(chan struct{}, 1)}
	j.writer, j.damage = trace.Open(string(r), r.Keyring(), replayInto(&j.facts))
	return j, nil
}

// Unwritable returns a Journal that only keeps facts, for a run whose folder is lost.
func Unwritable(why error) *Journal { return &Journal{damage: why} }

// Adopt takes facts that are ahead of the trace, because their writer could not
// or did not record them all. An end that the trace lacks is written now.
func (j *Journal) Adopt(f run.Facts) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if f.Events <= j.facts.Events || j.facts.Ended != nil && f.Ended == nil {
		return
	}
	if f.Ended != nil && j.facts.Ended == nil && j.damage == nil {
		_ = j.writer.Append(f.Since, run.KindOf(f.Ended), f.Ended)
	}
	j.facts = f
}

// Damage is why the trace could not be read to its end, or nil.
func (j *Journal) Damage() error { return j.damage }

// Facts returns the facts so far.
func (j *Journal) Facts() run.Facts {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.facts
}

// Mark names the last record in the trace. It is zero if that cannot be written.
func (j *Journal) Mark() run.Mark {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.writer == nil {
		return run.Mark{}
	}
	return j.writer.Mark()
}

// Key is what the run's records are encrypted with, or nil. It is only for a Journal with no Damage.
func (j *Journal) Key() *crypt.Key { return j.writer.Key() }

// Changed receives after the facts change.
func (j *Journal) Changed() <-chan struct{} { return j.changed }

// Record applies an event and writes it. An illegal event does neither. One
// that cannot be written still counts in Facts, so a full disk stops no ending.
func (j *Journal) Record(e run.Event) error { return j.record(e, true) }

// Note is Record for a caller that goes on whatever happens. It logs the error.
func (j *Journal) Note(e run.Event) {
	if err := j.Record(e); err != nil {
		log.Printf("cannot record %s: %v", run.KindOf(e), err)
	}
}

// Glimpse changes the state in Facts without writing it, for a state that
// flickers too fast to be worth a record each time.
func (j *Journal) Glimpse(e run.Observed) error { return j.record(e, false) }

func (j *Journal) record(e run.Event, write bool) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	now := time.Now().UTC()
	if err := j.facts.Add(e, now); err != nil {
		return err
	}
	wait.Nudge(j.changed)
	if !write || j.damage != nil {
		return j.damage
	}
	add := func() error { return j.writer.Append(now, run.KindOf(e), e) }
	if j.facts.Ended == nil {
		return add()
	}
	return reserve.Try(string(j.state), add)
}

// Close gives up the lock. Nothing is written after it.
func (j *Journal) Close() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	var err error
	if j.writer != nil {
		err = j.writer.Close()
	}
	j.damage = os.ErrClosed
	if j.lock != nil {
		err = errors.Join(err, j.lock.Close())
	}
	return err
}

// NoteRuling records a review of the policy, if it brought news.
func (j *Journal) NoteRuling(e run.Ruled) {
	if before := cmp.Or(j.Facts().Policy, &run.Edits{}); len(e.Changed) > 0 || fmt.Sprint(*before) != fmt.Sprint(e.Edits) {
		j.Note(e)
	}
}

// ReadBaseline returns a run's, which is too large to be among its Facts. It is zero if there is none.
func ReadBaseline(r statedir.Run) (b run.Baseline) {
	_ = Events(r, func(e run.Event) {
		if found, ok := e.(*run.Baseline); ok {
			b = *found
		}
	})
	return b
}

// RecordEnd records an attempt to end the session, if it brought news.
func (j *Journal) RecordEnd(o participant.Outcome) {
	e := run.Session{ID: o.SessionID, State: run.SessionState(o.State), Signal: StopReason(o.Signal)}
	if o.Err != nil {
		e.Why = o.Err.Error()
	}
	if was := j.Facts().SessionState; e.State != "" && e.State != was {
		j.Note(e)
	}
}
