package spec

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/policies"
)

// Acceptance is an operator's consent to more access. It is empty for no consent, AcceptAny, or the
// comma-separated IDs of the changes that the operator was shown.
type Acceptance string

// AcceptAny consents to whatever the files say by then.
const AcceptAny Acceptance = "any"

// AcceptanceID returns the ID of a list of changes.
func AcceptanceID(wider []policies.Change) Acceptance {
	return Acceptance(fmt.Sprintf("%.4x", sha256.Sum256(fmt.Append(nil, wider))))
}

// Covers reports whether the consent applies to these changes.
func (a Acceptance) Covers(wider []policies.Change) bool {
	return len(wider) == 0 || a == AcceptAny || slices.Contains(strings.Split(string(a), ","), string(AcceptanceID(wider)))
}

// ErrNeedsConsent matches the errors of ErrWider.
const ErrNeedsConsent rpc.Code = "needs_consent"

// ErrWider returns the error for a launch that would grant more access. It lists the changes, and says how to
// accept them.
func ErrWider(name string, wider []policies.Change) error {
	text := fmt.Sprintf("cannot start %s: what it may do has become wider, in files that an agent could have edited", name)
	for _, c := range wider {
		text += "; " + c.String()
	}
	return hint.With(ErrNeedsConsent.Mark(errors.New(text)),
		"if you want that, run the command again with --accept=%s", AcceptanceID(wider))
}
