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

// Gather reads a run's folder, whose path holds no link. current is the
// supervisor's word on the run, if it is its agent's latest.
func Gather(dir statedir.Run, current *run.Status) (evidence.Evidence, error) {
	s, err := readStory(dir)
	if s.facts.Events == 0 && current == nil {
		return evidence.Evidence{}, errors.Join(err, fs.ErrNotExist)
	}
	e := evidence.Evidence{Status: s.facts.Status, At: time.Now().UTC(), Launch: s.launch(s.facts), Tally: s.tally, Timeline: s.timeline}
	if current != nil {
		e.Status = *current
		// A supervisor or a keeper of an earlier version does not tell these.
		if current.Turn == nil && current.LastState == "" {
			f := s.facts
			e.Status.Turn, e.Status.LastState, e.Status.LastDetail, e.Status.Foreground = f.Turn, f.LastState, f.LastDetail, f.Foreground
		}
	}
	e.Status.Outcome = e.Status.Judge().Outcome
	e.Boot, _ = load[evidence.Boot](dir.BootReceipt())
	e.Closing, _ = load[evidence.Closing](dir.ClosingReceipt())
	_, err = Verify(dir, nil, current != nil && current.State != lifecycle.Ended)
	if e.Fault, _ = errors.AsType[*evidence.Fault](err); e.Closing != nil && e.Fault == nil {
		e.Launch, e.Tally = e.Closing.Launch, e.Closing.Tally
	}
	e.Problems, e.Notes = e.FindProblems(), e.FindNotes()
	if s.gap.Records() > 0 {
		e.Notes = append(e.Notes, Pruning(s.gap))
	}
	return e, nil
}
