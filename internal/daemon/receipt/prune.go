package receipt

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/base/reserve"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/sign"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trace"
)

const checkpointKind = "checkpoint"

// A checkpoint is the signed statement of what was pruned from a run, and of what that had added up to.
type checkpoint struct {
	Kind    string    `json:"kind"`
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	run.Pruned
	History prunedHistory `json:"story,omitzero"`
	// Recordings are the removed ones that the closing receipt lists.
	Recordings map[string]nolink.Digest `json:"recordings,omitempty"`
	evidence.Seal
}

// prunedHistory is what a runHistory needs of the records that it can no longer read.
type prunedHistory struct {
	Tally  evidence.Tally  `json:"tally"`
	Opened time.Time       `json:"session_opened,omitzero"`
	Boot   evidence.Header `json:"boot"`
	Booted run.Facts       `json:"booted"`
	First  run.Observed    `json:"first"`
}

// resume takes up the history after a gap.
func (s *runHistory) resume(rec trace.Record, gap run.Gap) {
	var c checkpoint
	if json.Unmarshal(rec.Data, &c) == nil && c.History.Tally.Deliveries != nil {
		s.tally = c.History.Tally
		s.opened = c.History.Opened
		s.boot = c.History.Boot
		s.booted = c.History.Booted
		s.first = c.History.First
	}
	s.gap = gap
	s.timeline = append(s.timeline, evidence.Span{From: s.last.Time, State: lifecycle.Unknown, Detail: trace.Pruned})
}

// loadCheckpoint returns the zero checkpoint for a run that has none.
// A checkpoint must be signed with the key of the run's receipts, if there are any.
func loadCheckpoint(dir statedir.Run, key evidence.PublicKey, trust Trust) (c checkpoint, err error) {
	err = Open(dir.Checkpoint(), &c)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return checkpoint{}, nil
	case err == nil && c.Kind != checkpointKind:
		err = faultf(evidence.Altered, dir.Checkpoint(), "it is not a checkpoint")
	case err == nil && key != "" && c.PublicKey != key:
		err = faultf(evidence.Untrusted, dir.Checkpoint(), "it is not signed by the key of the run's receipts")
	case err == nil:
		err = trust.Check(dir.Checkpoint(), c.Seal)
	}
	return c, err
}

// Prune removes the segments of a run's trace from the second up to next, and some
// parts of its recording, behind a signed checkpoint. It refuses a run that is not
// intact, whose damage it would hide. The caller keeps its receipts from being written meanwhile.
func Prune(dir statedir.Run, live bool, next int, recordings []string) error {
	checked, err := Verify(dir, nil, live)
	if err != nil {
		return err
	}
	r, err := runlog.LoadRecipe(dir)
	if err != nil {
		return err
	}
	key, err := sign.Choose(r.SigningKey, dir.Agent().State().SigningKey())
	if err != nil || checked.Key != "" && key.Public() != checked.Key {
		return errors.Join(err, errors.New("the key of its receipts is not at hand"))
	}
	c, err := loadCheckpoint(dir, key.Public(), nil)
	if err == nil && next > max(2, c.Gap.Next) {
		err = c.extend(dir, next)
	}
	if err != nil {
		return err
	}
	if closing, _ := load[evidence.Closing](dir.ClosingReceipt()); closing != nil {
		c.noteRemoved(dir, closing, recordings)
	}
	c.Kind = checkpointKind
	c.Version = evidence.Version
	c.Time = time.Now().UTC()
	text, err := key.Sign(&c)
	if err == nil {
		write := func() error { return atomicfile.WriteDurably(dir.Checkpoint(), text) }
		err = reserve.Try(string(dir.Agent().State()), write)
	}
	if err != nil {
		return err
	}
	segments, err := trace.Segments(string(dir))
	for _, s := range segments {
		if s.Number > 1 && s.Number < c.Gap.Next {
			err = errors.Join(err, os.Remove(s.Path))
		}
	}
	for _, path := range recordings {
		err = errors.Join(err, os.Remove(path))
	}
	return err
}

func (c *checkpoint) noteRemoved(dir statedir.Run, closing *evidence.Closing, recordings []string) {
	if c.Recordings == nil {
		c.Recordings = map[string]nolink.Digest{}
	}
	for _, path := range recordings {
		name, _ := filepath.Rel(string(dir), path)
		if digest, signed := closing.Recordings[name]; signed {
			c.Recordings[name] = digest
		}
	}
}

// extend moves the end of the gap up to a segment.
func (c *checkpoint) extend(dir statedir.Run, next int) error {
	s := newHistory(dir)
	_, err := runlog.Replay(dir, func(rec trace.Record, e run.Event, f *run.Facts) {
		if rec.Segment() >= next {
			return
		}
		s.add(rec, e, f)
		if rec.Segment() == 1 {
			c.Gap.After = rec.Mark()
		}
		c.Gap.Through = rec.Mark()
		c.Gap.Time = rec.Time
		c.Gap.Next = next
		c.Facts = *f
	})
	c.History = prunedHistory{s.tally, s.opened, s.boot, s.booted, s.first}
	return err
}

// Pruning says in words what a Gap leaves out.
func Pruning(g run.Gap) string {
	return fmt.Sprintf("records %d to %d were pruned, behind a signed checkpoint", g.After.Seq+1, g.Through.Seq)
}
