package receipt

import (
	"errors"
	"io/fs"
	"time"

	"github.com/belay/belay/internal/lifecycle"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/state"
)

// Evidence is all that is known of one run. It needs no file to be shown, so it can come from another host.
type Evidence struct {
	Status run.Status `json:"status"`
	// At is when it was gathered.
	At     time.Time `json:"at"`
	Launch Launch    `json:"launch"`
	Tally  Tally     `json:"tally"`
	// Boot and Closing are nil if the run has none, or none yet.
	Boot     *Boot    `json:"boot,omitempty"`
	Closing  *Closing `json:"closing,omitempty"`
	Timeline []Span   `json:"timeline"`
	// Fault is why its files do not agree with their signatures.
	Fault *Fault `json:"fault,omitempty"`
	// Problems are what someone should look at, and Notes what is only worth knowing. Each is a line that is safe to print.
	Problems []string `json:"problems"`
	Notes    []string `json:"notes"`
}

// Gather reads a run's folder, whose path holds no link. current is the
// supervisor's word on the run, if it is its agent's latest.
func Gather(dir state.Run, current *run.Status) (Evidence, error) {
	s, err := readStory(dir)
	if s.facts.Events == 0 && current == nil {
		return Evidence{}, errors.Join(err, fs.ErrNotExist)
	}
	e := Evidence{Status: s.facts.Status, At: time.Now().UTC(), Launch: s.launch(s.facts), Tally: s.tally, Timeline: s.timeline}
	if current != nil {
		e.Status = *current
		// A supervisor or a keeper of an earlier version does not tell these.
		if current.Turn == nil && current.LastState == "" {
			f := s.facts
			e.Status.Turn, e.Status.LastState, e.Status.LastDetail, e.Status.Foreground = f.Turn, f.LastState, f.LastDetail, f.Foreground
		}
	}
	e.Status.Outcome = e.Status.Judge().Outcome
	e.Boot, _ = load[Boot](dir.BootReceipt())
	e.Closing, _ = load[Closing](dir.ClosingReceipt())
	_, err = Verify(dir, nil, current != nil && current.State != lifecycle.Ended)
	if e.Fault, _ = errors.AsType[*Fault](err); e.Closing != nil && e.Fault == nil {
		e.Launch, e.Tally = e.Closing.Launch, e.Closing.Tally
	}
	e.Problems, e.Notes = e.problems(), e.notes()
	if s.gap.Records() > 0 {
		e.Notes = append(e.Notes, Pruning(s.gap))
	}
	return e, nil
}

// Until is when the run ended, or else when it was last known to go on.
func (e Evidence) Until() time.Time {
	if e.Status.State == lifecycle.Ended {
		return e.Status.Since
	}
	return e.At
}
