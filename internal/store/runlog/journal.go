package runlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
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
)

// A Journal writes a run's trace, and holds the run's lock. It is safe for concurrent use.
type Journal struct {
	state   statedir.Dir
	lock    *flock.Lock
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

// Adopt takes facts that are ahead of the trace, because their writer could not or did not record them all. If
// they say that the run has ended and the trace does not, it writes that now.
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

// Damage returns the reason why the trace could not be read to its end, or nil.
func (j *Journal) Damage() error { return j.damage }

// Facts returns the facts so far.
func (j *Journal) Facts() run.Facts {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.facts
}

// Mark identifies the last record in the trace. It is zero if the trace cannot be written.
func (j *Journal) Mark() run.Mark {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.writer == nil {
		return run.Mark{}
	}
	return j.writer.Mark()
}

// Key returns the key that the run's records are encrypted with, or nil. Call it only if Damage is nil.
func (j *Journal) Key() *crypt.Key { return j.writer.Key() }

// Changed receives after the facts change.
func (j *Journal) Changed() <-chan struct{} { return j.changed }

// Record applies an event and writes it. An illegal event is neither applied nor written. An event that cannot
// be written still counts in Facts, so that a full disk cannot keep a run from ending.
func (j *Journal) Record(e run.Event) error { return j.record(e, true) }

// RecordOrLog is Record for a caller that goes on whatever happens. It logs the error.
func (j *Journal) RecordOrLog(e run.Event) {
	if err := j.Record(e); err != nil {
		slog.Warn("cannot record an event", "kind", run.KindOf(e), "err", err)
	}
}

// ApplyWithoutWriting changes the state in Facts without writing it, for a state that
// flickers too fast to be worth a record each time.
func (j *Journal) ApplyWithoutWriting(e run.Observed) error { return j.record(e, false) }

func (j *Journal) record(e run.Event, write bool) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	now := time.Now().UTC()
	if j.facts.Private {
		e = run.WithoutScreen(e)
	}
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

// NoteRuling records the result of rereading the policy, if anything changed.
func (j *Journal) NoteRuling(e run.PolicyChanged) {
	before := cmp.Or(j.Facts().Policy, &run.Edits{})
	if len(e.Changed) > 0 || fmt.Sprint(*before) != fmt.Sprint(e.Edits) {
		j.RecordOrLog(e)
	}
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
