package attention

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/git"
)

// Observation is what is known of a run at one moment.
type Observation struct {
	run.Facts
	Now time.Time
	// Screen is the whole screen. Transcript is the part above the input box.
	Screen, Transcript string
	Checkout           git.Checkout
	// Dirty lists the changed paths, relative to the top of the checkout.
	Dirty []string
	// ScreenErr and GitErr say why those could not be read.
	ScreenErr, GitErr error
}

// The protocol's states.
const (
	working         = "WORKING"
	idle            = "IDLE"
	waitingApproval = "WAITING_APPROVAL"
	blocked         = "BLOCKED"
	crashed         = "CRASHED"
	devComplete     = "DEV_COMPLETE_QA_PENDING"
	qaComplete      = "QA_COMPLETE"
	needsRead       = "UNKNOWN_NEEDS_READ"
)

// The protocol's classes of prompt budget.
const (
	silent     = "silent"
	compact    = "compact"
	diagnostic = "diagnostic"
	forensic   = "forensic"
)

// Of returns the wake state. previous is the last state of the same run, or nil.
func Of(o Observation, w api.Watch, previous *api.WakeState) api.WakeState {
	s := api.WakeState{
		SchemaVersion: "1.0",
		Time:          o.Now.UTC(),
		Surface:       o.Pane,
		PaneID:        o.Pane,
		Substrate:     o.Substrate,
		Dirty:         append([]string{}, o.Dirty...),
		OutOfScope:    []string{},
		ScreenHash:    fmt.Sprintf("%x", sha256.Sum256([]byte(o.Screen))),
		NextAudit:     o.StartedAt.Add((max(0, o.Now.Sub(o.StartedAt))/w.Audit + 1) * w.Audit).UTC(),
		Head:          o.Checkout.Head[:min(7, len(o.Checkout.Head))],
		Branch:        o.Checkout.Branch,
	}
	if o.State == lifecycle.Idle || o.State == lifecycle.Ended {
		s.LastMarker = lastMarker(o.Transcript, o.Quoted, o.Standing)
	}
	var reason string
	s.State, s.Budget, reason = judge(o, s.LastMarker)
	s.Reasons = []string{reason}
	if o.State == lifecycle.Ended && reason != notAlive {
		s.Reasons = append(s.Reasons, notAlive)
	}
	// raise adds a reason. It replaces the state only if that state asks for little attention.
	raise := func(state, budget, reason string) {
		s.Reasons = slices.DeleteFunc(s.Reasons, func(r string) bool { return r == allClear })
		s.Reasons = append(s.Reasons, reason)
		if s.Budget == silent || s.Budget == compact {
			s.State, s.Budget = state, budget
		}
	}
	for _, dirty := range o.Dirty {
		if w.Scoped && !slices.ContainsFunc(w.Scope, func(scope string) bool { return within(dirty, scope) }) {
			s.OutOfScope = append(s.OutOfScope, dirty)
			raise(blocked, diagnostic, "DIRTY_OUT_OF_SCOPE "+dirty)
		}
	}
	if o.ScreenErr != nil {
		raise(needsRead, diagnostic, "CAPTURE_FAILED "+o.ScreenErr.Error())
	}
	if o.GitErr != nil {
		raise(needsRead, diagnostic, "GIT_FAILED "+o.GitErr.Error())
	}
	if previous != nil {
		s.ScreenChanged = previous.ScreenHash != s.ScreenHash
		if !o.Now.Before(previous.NextAudit) {
			raise(s.State, compact, "MANDATORY_AUDIT interval elapsed")
		}
	}
	if s.Budget != silent {
		s.Wake = 1
	}
	return s
}

const (
	allClear = "ALL_CLEAR"
	notAlive = "RUNNER_NOT_ALIVE"
)

func judge(o Observation, marker string) (state, budget, reason string) {
	ended := o.State == lifecycle.Ended
	exitedCleanly := o.EndReason == lifecycle.Exited && o.ExitCode != nil && *o.ExitCode == 0
	switch {
	case ended && o.EndReason != lifecycle.Stopped && !exitedCleanly:
		return crashed, forensic, "CRASH_MARKER " + string(o.EndReason)
	case ended && o.Judge().Bad() && o.Judge().Cause != run.ByEnd:
		return blocked, diagnostic, "BLOCKER_MARKER " + string(o.Judge().Outcome)
	case o.State == lifecycle.Blocked && !slices.Contains([]string{"login", "bad_key", "rate_limit"}, o.Detail):
		return waitingApproval, diagnostic, "APPROVAL_MARKER"
	case (o.State.Waiting() || o.State == lifecycle.Working) && o.Detail != "":
		return blocked, diagnostic, "BLOCKER_MARKER " + o.Detail
	case marker == "BLOCKED" || marker == "SPEC-AMENDMENT":
		return blocked, diagnostic, "BLOCKER_MARKER"
	case strings.HasPrefix(marker, "QA"):
		return qaComplete, compact, "COMPLETION_MARKER"
	case marker != "":
		return devComplete, compact, "COMPLETION_MARKER"
	case ended:
		return idle, compact, notAlive
	case o.State == lifecycle.Idle:
		return idle, compact, "STALE_HASH"
	case o.State == lifecycle.Stalled:
		return needsRead, diagnostic, "LIVENESS_MIMIC"
	case o.State == lifecycle.Unknown:
		return needsRead, compact, "AMBIGUOUS_STATE"
	}
	return working, silent, allClear
}
