package supervisor

import (
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/control"
)

// The kinds of error that errors.Is can match, also when the supervisor is on another host.
// The errors of a supervisor that predates these values match none of them.
var (
	// ErrNotFound means that no agent has the name, or that the generation is no longer kept.
	ErrNotFound error = api.ErrNotFound
	// ErrStale means that the Target names a generation that is not the agent's current one.
	ErrStale error = api.ErrStale
	// ErrInUse means that a running agent has the name.
	ErrInUse error = api.ErrInUse
	// ErrEnded means that the call needs a live run, and the run has ended.
	ErrEnded error = api.ErrEnded
	// ErrNoScreen means that the call needs a screen, and belay cannot read the agent's screen.
	ErrNoScreen error = api.ErrNoScreen
	// ErrNeedsConsent means that the agent's files grant more access than has been accepted.
	// [Hint] gives the Acceptance that allows it.
	ErrNeedsConsent error = api.ErrNeedsConsent
	// ErrShuttingDown means that the supervisor is shutting down, and starts no more runs.
	ErrShuttingDown error = api.ErrShuttingDown
	// ErrVersion means that this belay and the other one cannot work together.
	ErrVersion error = api.ErrVersion
)

// The errors after which a call may or may not have taken effect.
var (
	// ErrLost means that the connection ended before the answer arrived.
	ErrLost = rpc.ErrLost
	// ErrSilent means that the supervisor is running, but did not answer in time.
	ErrSilent = control.ErrSilent
)

// Hint returns the advice that the belay command prints below an error, or "" if there is none.
func Hint(err error) string { return hint.Of(err) }
