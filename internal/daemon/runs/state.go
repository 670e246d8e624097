package runs

import (
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
)

// Phase is how far the supervisor has got with a run. What the agent is doing is the run's lifecycle.State.
type Phase string

// The phases, in their order. A run skips Backoff if no restart is due.
const (
	// Launching means that the run is on disk and its pane is being opened.
	Launching Phase = "launching"
	// Live means that the supervisor is waiting for the keeper to exit.
	Live Phase = "live"
	// Cleaning means that the keeper has gone, and the supervisor is doing what the keeper left undone.
	Cleaning Phase = "cleaning"
	// Backoff means that the run is over, and the supervisor is waiting to start the next one.
	Backoff Phase = "backoff"
	// Done means that the run is over, and the supervisor will not restart it.
	Done Phase = "done"
)

// State is a copy of all that is known of a run at one moment.
type State struct {
	Run   *Run
	Phase Phase
	Facts run.Facts
	// Keeper is the connection to the run's keeper, or nil.
	Keeper *rpc.Conn
	// Seen is the latest screen. Its Order is zero until there is one.
	Seen api.ScreenUpdate

	// ReadTurn is the last turn that the operator has looked at.
	ReadTurn int
	// Landed is the agent's last landing, if it has had one.
	Landed *run.Landed

	// NoRestart means that an operator or the hub has stopped the run.
	NoRestart bool
	// RestartAt is when the next run was to start. It is kept after NoRestart is set.
	RestartAt time.Time
	// Superseded means that the agent has a later run, or has been removed.
	Superseded bool

	// StuckSince is when the keeper was first seen to stay suspended, or zero.
	StuckSince time.Time
	// Overdue, if set, says why the supervisor killed the keeper.
	Overdue string

	// Pod is zero outside a cluster.
	Pod Pod
}

// CleanedUp reports whether the keeper has gone, and all that it left has been dealt with.
func (s State) CleanedUp() bool { return s.Phase == Backoff || s.Phase == Done }

// Foreground reports whether the run belongs to a belay run command, which also restarts it.
func (s State) Foreground() bool { return s.Facts.Created.Owner.PID != 0 }

// HasScreen reports whether this supervisor has read the run's screen.
func (s State) HasScreen() bool { return s.Seen.Order > 0 }

// Stuck reports whether the keeper stays suspended although it was sent SIGCONT.
func (s State) Stuck() bool { return !s.StuckSince.IsZero() }

// CurrentRecipe returns the run's recipe with its current policy.
func (s State) CurrentRecipe() spec.Resolved {
	recipe := s.Run.Recipe
	recipe.Policy = s.Facts.PolicyOr(recipe.Policy)
	return recipe
}

// Status is the run as clients see it. It shows as ended only once none of its processes is left.
func (s State) Status() run.Status {
	st := s.Facts.Status
	budget := s.Facts.PolicyOr(s.Run.Recipe.Policy).Budget
	st.Budget = run.Budget{
		Tokens:          budget.Tokens,
		USD:             budget.USD,
		SessionMinutes:  budget.SessionMinutes,
		MessagesPerHour: budget.MessagesPerHour,
	}
	if st.State == lifecycle.Ended && !s.CleanedUp() {
		st.State = lifecycle.Stopping
		st.KeeperPID = s.Facts.Keeper.PID
	}
	if s.Stuck() && s.Facts.Ended == nil {
		st.State = lifecycle.Stalled
		st.Detail = "keeper_suspended"
		st.Inferred = false
		st.Since = s.StuckSince
	}
	if s.CleanedUp() && !s.NoRestart {
		st.RestartAt = s.RestartAt
		st.CrashLoop = s.Facts.Next(s.Run.Recipe.Restart).CrashLoop
	}
	s.Pod.describe(&st)
	st.Landed = s.landed(st)
	st.UnreadTurn = s.unreadTurn(st)
	st.Outcome = st.Judge().Outcome
	return st
}

// Screen returns the latest screen. For a run that an earlier supervisor finished, it is read from the disk.
func (s State) Screen() adapters.Screen {
	if s.HasScreen() || !s.CleanedUp() {
		return s.Seen.Screen
	}
	screen, err := runlog.LastScreen(s.Run.Dir)
	if err != nil {
		screen.Lines = s.Facts.LastLines
	}
	return screen
}

// changeKey differs whenever a run's status or trace does, and not when only its screen does.
type changeKey struct {
	events, readTurn                 int
	cleanedUp, noRestart, superseded bool
	restartAt, stuckSince            time.Time
	pod                              Pod
	landed                           *run.Landed
}

func (s State) changeKey() changeKey {
	return changeKey{
		s.Facts.Events, s.ReadTurn, s.CleanedUp(), s.NoRestart, s.Superseded, s.RestartAt, s.StuckSince, s.Pod, s.Landed,
	}
}
