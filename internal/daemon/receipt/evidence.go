package receipt

import (
	"errors"
	"io/fs"
	"time"

	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/statedir"
)

// Gather reads a run's folder, whose path holds no link. current is the status that the supervisor reports,
// or nil if the agent has a later run.
func Gather(dir statedir.Run, current *run.Status) (evidence.Evidence, error) {
	s, err := readHistory(dir)
	if s.facts.Events == 0 && current == nil {
		return evidence.Evidence{}, errors.Join(err, fs.ErrNotExist)
	}
	e := evidence.Evidence{
		Status:   s.facts.Status,
		At:       time.Now().UTC(),
		Launch:   s.launch(s.facts),
		Tally:    s.tally,
		Timeline: s.timeline,
	}
	if current != nil {
		e.Status = *current
		// A supervisor or a keeper of an earlier version does not tell these.
		if current.Turn == nil && current.LastState == "" {
			f := s.facts
			e.Status.Turn = f.Turn
			e.Status.LastState = f.LastState
			e.Status.LastDetail = f.LastDetail
			e.Status.Foreground = f.Foreground
		}
	}
	e.Status.Outcome = e.Status.Judge().Outcome
	// Verify comes first, since it may wait for a new closing receipt.
	_, err = Verify(dir, nil, current != nil && current.State != lifecycle.Ended)
	e.Fault, _ = errors.AsType[*evidence.Fault](err)
	e.Boot, _ = load[evidence.Boot](dir.BootReceipt())
	e.Closing, _ = load[evidence.Closing](dir.ClosingReceipt())
	if e.Closing != nil && e.Fault == nil {
		e.Launch, e.Tally = e.Closing.Launch, e.Closing.Tally
	}
	e.Problems = e.FindProblems()
	e.Notes = e.FindNotes()
	if s.gap.Records() > 0 {
		e.Notes = append(e.Notes, Pruning(s.gap))
	}
	return e, nil
}
