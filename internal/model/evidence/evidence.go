package evidence

import (
	"fmt"
	"io/fs"
	"time"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

// Evidence is all that is known of one run. It can be shown without reading any file, so it can come from
// another host.
type Evidence struct {
	Status run.Status `json:"status"`
	// At is when the evidence was gathered.
	At     time.Time `json:"at"`
	Launch Launch    `json:"launch"`
	Tally  Tally     `json:"tally"`
	// Boot and Closing are nil if the run has none, or none yet.
	Boot     *Boot    `json:"boot,omitempty"`
	Closing  *Closing `json:"closing,omitempty"`
	Timeline []Span   `json:"timeline"`
	// Work is nil unless it was asked for, and the run's files are intact.
	Work *Work `json:"work,omitempty"`
	// Landings are those of the agent's work in which this was its latest run.
	Landings []Landing `json:"landings,omitempty"`
	// Fault is set if the run's files do not agree with their signatures.
	Fault *Fault `json:"fault,omitempty"`
	// Problems are what someone should look at. Notes are only worth knowing. Each is one line, safe to print.
	Problems []string `json:"problems"`
	Notes    []string `json:"notes"`
}

// Until returns when the run ended or, for a live run, when the evidence was gathered.
func (e Evidence) Until() time.Time {
	if e.Status.State == lifecycle.Ended {
		return e.Status.Since
	}
	return e.At
}

// Damage is what has happened to a piece of evidence.
type Damage string

// The kinds of damage.
const (
	Altered   Damage = "altered"
	Removed   Damage = "removed"
	CutOff    Damage = "cut off"
	Added     Damage = "added"
	Untrusted Damage = "untrusted"
	// Unreadable means that the file cannot be decrypted here. Its content may be intact.
	Unreadable Damage = "unreadable"
)

// A Fault is the first damage found in a run's evidence.
type Fault struct {
	Damage Damage `json:"damage"`
	Path   string `json:"path"`
	Why    string `json:"why"`
}

func (f *Fault) Error() string { return fmt.Sprintf("%s: %s: %s", f.Damage, f.Path, f.Why) }

// Is matches fs.ErrNotExist if a file is missing, and ErrUnsigned if a signature is missing.
func (f *Fault) Is(target error) bool {
	return target == fs.ErrNotExist && f.Damage == Removed || target == ErrUnsigned && f.Why == target.Error()
}

// A Span is one entry of a timeline. Its state lasts until the next Span begins.
type Span struct {
	From   time.Time       `json:"from"`
	State  lifecycle.State `json:"state"`
	Detail string          `json:"detail,omitempty"`
}
