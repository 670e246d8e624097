package api

import (
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/spec"
)

// The kinds of error that a caller can branch on with errors.Is, also on another host.
// Make one with Errorf or Mark, as in ErrNotFound.Errorf("there is no agent named %q", name).
// The values are sent between versions of belay, so they never change.
const (
	// ErrNotFound means that no agent has the name, or that the generation is no longer kept.
	ErrNotFound rpc.Code = "not_found"
	// ErrStale means that the call named a generation that is not the agent's current one.
	ErrStale rpc.Code = "stale_generation"
	// ErrInUse means that a running agent has the name.
	ErrInUse rpc.Code = "in_use"
	// ErrEnded means that the call needs a live run, and the run has ended.
	ErrEnded rpc.Code = "ended"
	// ErrNoScreen means that the call needs a screen, and belay cannot read the agent's screen.
	ErrNoScreen rpc.Code = "no_screen"
	// ErrNeedsConsent means that the configuration grants more access than the operator has accepted.
	ErrNeedsConsent = spec.ErrNeedsConsent
	// ErrShuttingDown means that the supervisor is shutting down, and starts no more runs.
	ErrShuttingDown rpc.Code = "shutting_down"
	// ErrVersion means that the two ends are versions of belay that cannot work together.
	ErrVersion rpc.Code = "version_mismatch"
)
