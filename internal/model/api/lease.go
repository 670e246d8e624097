package api

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/belay/belay/internal/base/hint"
)

// A Holder is one run of an agent, or the operator.
type Holder struct {
	Name string `json:"holder"`
	// RunID is unique for all time, so that no later run of the name inherits a lease.
	RunID string `json:"run_id,omitempty"`
}

// OperatorHolder has no run, so only time ends its leases.
var OperatorHolder = Holder{Name: "(operator)"}

// A Lease is a Holder's claim on a resource.
type Lease struct {
	Resource string `json:"resource"`
	Holder
	Since   time.Time `json:"since"`
	Expires time.Time `json:"expires"`
}

// A LeaseOp is what a LeaseRequest asks for.
type LeaseOp string

// The operations. Each is safe to repeat.
const (
	LeaseAcquire LeaseOp = "acquire"
	LeaseRenew   LeaseOp = "renew"
	LeaseRelease LeaseOp = "release"
	LeaseList    LeaseOp = "list"
)

// A LeaseRequest does not name its holder. The supervisor takes that from the connection.
type LeaseRequest struct {
	Op       LeaseOp `json:"op"`
	Resource string  `json:"resource,omitempty"`
	// TTL is how long the lease lasts. Zero means the supervisor's default.
	TTL time.Duration `json:"ttl_ns,omitempty"`
	// Force lets the operator release a lease that an agent holds.
	Force bool `json:"force,omitempty"`
}

// A LeaseAnswer holds the leases that were granted, released or listed.
type LeaseAnswer struct {
	Leases []Lease `json:"leases"`
	// Busy is the lease that stands in the way of LeaseAcquire.
	Busy *Lease `json:"busy,omitempty"`
}

// A LeaseClient sends one request. An agent sends it to its keeper, and the operator to the supervisor.
type LeaseClient func(context.Context, LeaseRequest) (LeaseAnswer, error)

// Do makes a request. While the resource is busy it asks again, for as long as wait.
// No queue is kept, so a caller that goes away is granted nothing later.
func (c LeaseClient) Do(ctx context.Context, r LeaseRequest, wait time.Duration) ([]Lease, error) {
	deadline := time.Now().Add(wait)
	for {
		a, err := c(ctx, r)
		if err != nil || a.Busy == nil {
			return a.Leases, err
		}
		if !time.Now().Before(deadline) {
			return nil, hint.With(a.Busy.Taken(), "wait for it, or work on something else")
		}
		pause := 100*time.Millisecond + rand.N(100*time.Millisecond)
		select {
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), a.Busy.Taken())
		case <-time.After(min(time.Until(deadline), pause)):
		}
	}
}

// Taken returns the error for someone who wants the resource while this lease holds it.
func (l Lease) Taken() error {
	return fmt.Errorf("%q is held by %s until %s", l.Resource, l.Name, l.Expires.Format(time.RFC3339))
}
