package evidence

import (
	"fmt"
	"io/fs"
	"time"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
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

// Until is when the run ended, or else when it was last known to go on.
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
	// Unreadable says nothing of the content: it cannot be decrypted here.
	Unreadable Damage = "unreadable"
)

// A Fault is the first thing found wrong.
type Fault struct {
	Damage Damage `json:"damage"`
	Path   string `json:"path"`
	Why    string `json:"why"`
}

func (f *Fault) Error() string { return fmt.Sprintf("%s: %s: %s", f.Damage, f.Path, f.Why) }

// Is makes a Fault of a missing file an fs.ErrNotExist, and one of a missing signature a sign.ErrUnsigned.
func (f *Fault) Is(target error) bool {
	return target == fs.ErrNotExist && f.Damage == Removed || target == ErrUnsigned && f.Why == target.Error()
}
