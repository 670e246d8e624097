package run

import (
	"context"
	"errors"
	"log"
	"os"
	"sync"
	"time"

	"github.com/belay/belay/internal/crypt"
	"github.com/belay/belay/internal/flock"
	"github.com/belay/belay/internal/reserve"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/internal/tempo"
	"github.com/belay/belay/internal/trace"
)

// Read adds up a run's trace without its lock. With an error, it returns what
// came before the damage.
func Read(r state.Run) (f Facts, err error) {
	err = trace.Read(string(r), r.Keyring(), f.replay)
	return f, err
}

// History calls each for every event of an agent's runs, up to a generation.
func History(a state.Agent, last int, each func(Event)) error {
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
func Events(r state.Run, each func(Event)) error {
	return trace.Read(string(r), r.Keyring(), func(rec trace.Record) error {
		e, err := Decode(rec)
		if e != nil && err == nil {
			each(e)
		}
		return err
	})
}

// Replay is Read, and calls each for every record with the facts up to it. The
// event is nil for a kind that a later belay added.
func Replay(r state.Run, each func(trace.Record, Event, *Facts)) (f Facts, err error) {
	err = trace.Read(string(r), r.Keyring(), func(rec trace.Record) error {
		e, err := Decode(rec)
		if e != nil && err == nil {
			err = f.add(e, rec.Time)
		}
		if err == nil {
			each(rec, e, &f)
		}
		return err
	})
	return f, err
}

func (f *Facts) replay(r trace.Record) error {
	e, err := Decode(r)
	if e == nil || err != nil {
		return err
	}
	return f.add(e, r.Time)
}

func (f *Facts) add(e Event, at time.Time) error {
	if err := e.apply(f, at); err != nil {
		return err
	}
	f.Events++
	return nil
}

// A Journal is the right to write a run's trace. It is safe for concurrent use.
type Journal struct {
	state   state.Dir
	lock    *os.File
	changed chan struct{}

	mu     sync.Mutex
	facts  Facts
	writer *trace.Writer
	damage error
}

// Open waits for the run's lock, and reads its trace. A damaged trace is left
// as it is, but does not fail Open, because the run must still be ended.
func Open(ctx context.Context, r state.Run) (*Journal, error) {
	lock, err := flock.Wait(ctx, r.Lock())
	if err != nil {
		return nil, err
	}
	j := &Journal{state: r.Agent().State(), lock: lock, changed: make(chan struct{}, 1)}
	j.writer, j.damage = trace.Open(string(r), r.Keyring(), j.facts.replay)
	return j, nil
}

// Unwritable returns a Journal that only keeps facts, for a run whose folder is lost.
func Unwritable(why error) *Journal { return &Journal{damage: why} }

// Adopt takes facts that are ahead of the trace, because their writer could not
// or did not record them all. An end that the trace lacks is written now.
func (j *Journal) Adopt(f Facts) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if f.Events <= j.facts.Events || j.facts.Ended != nil && f.Ended == nil {
		return
	}
	if f.Ended != nil && j.facts.Ended == nil && j.damage == nil {
		_ = j.writer.Append(f.Since, f.Ended.kind(), f.Ended)
	}
	j.facts = f
}

// Damage is why the trace could not be read to its end, or nil.
func (j *Journal) Damage() error { return j.damage }

// Facts returns the facts so far.
func (j *Journal) Facts() Facts {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.facts
}

// Mark names the last record in the trace. It is zero if that cannot be written.
func (j *Journal) Mark() trace.Mark {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.writer == nil {
		return trace.Mark{}
	}
	return j.writer.Mark()
}

// Key is what the run's records are encrypted with, or nil. It is only for a Journal with no Damage.
func (j *Journal) Key() *crypt.Key { return j.writer.Key() }

// Changed receives after the facts change.
func (j *Journal) Changed() <-chan struct{} { return j.changed }

// Record applies an event and writes it. An illegal event does neither. One
// that cannot be written still counts in Facts, so a full disk stops no ending.
func (j *Journal) Record(e Event) error { return j.record(e, true) }

// Note is Record for a caller that goes on whatever happens. It logs the error.
func (j *Journal) Note(e Event) {
	if err := j.Record(e); err != nil {
		log.Printf("cannot record %s: %v", e.kind(), err)
	}
}

// Glimpse changes the state in Facts without writing it, for a state that
// flickers too fast to be worth a record each time.
func (j *Journal) Glimpse(e Observed) error { return j.record(e, false) }

func (j *Journal) record(e Event, write bool) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	now := time.Now().UTC()
	if err := j.facts.add(e, now); err != nil {
		return err
	}
	tempo.Nudge(j.changed)
	if !write || j.damage != nil {
		return j.damage
	}
	add := func() error { return j.writer.Append(now, e.kind(), e) }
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
