package runlog

import (
	"errors"
	"os"
	"time"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trace"
)

// Read returns the facts of a run's trace, without taking its lock. If the trace is damaged, it returns the
// facts up to the damage, and an error.
func Read(r statedir.Run) (f run.Facts, err error) {
	err = trace.Read(string(r), r.Keyring(), replayInto(&f))
	return f, err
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

// ReadBaseline returns a run's Baseline event, which is too large to keep in its Facts. It is zero if there is
// none.
func ReadBaseline(r statedir.Run) (b run.Baseline) {
	_ = Events(r, func(e run.Event) {
		if found, ok := e.(*run.Baseline); ok {
			b = *found
		}
	})
	return b
}

// replayInto returns a function that applies each record of a trace to f.
func replayInto(f *run.Facts) func(trace.Record) error {
	return func(r trace.Record) error {
		e, err := run.Decode(r.Kind, r.Data)
		if e == nil || err != nil {
			return err
		}
		return f.Add(e, r.Time)
	}
}

// LastAlive returns a run's last sign of life: a record in its trace, a heartbeat or output.
// Call it before anything else is written for a run whose keeper has died.
func LastAlive(r statedir.Run) time.Time {
	var last time.Time
	_ = trace.Read(string(r), r.Keyring(), func(rec trace.Record) error { // damage leaves the records before it
		last = rec.Time
		return nil
	})
	for _, path := range []string{r.Session(), r.Recording()} {
		info, err := os.Stat(path)
		// A heartbeat that is under way is dated ahead.
		if err == nil && info.ModTime().After(last) && info.ModTime().Before(time.Now()) {
			last = info.ModTime()
		}
	}
	return last.UTC()
}
