package lease

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/belay/belay/internal/hint"
)

// DefaultTTL and MaxTTL are how long a lease lasts unless it is renewed.
const (
	DefaultTTL = 30 * time.Minute
	MaxTTL     = 24 * time.Hour
)

// A Holder is one run of an agent, or the Operator.
type Holder struct {
	Name string `json:"holder"`
	// RunID is unique for all time, so that no later run of the name inherits a lease.
	RunID string `json:"run_id,omitempty"`
}

// Operator has no run, so only time ends its leases.
var Operator = Holder{Name: "(operator)"}

// A Lease is a Holder's claim on a resource.
type Lease struct {
	Resource string `json:"resource"`
	Holder
	Since   time.Time `json:"since"`
	Expires time.Time `json:"expires"`
}

// An Op is what a Request asks for.
type Op string

// The operations. Each is safe to repeat.
const (
	Acquire Op = "acquire"
	Renew   Op = "renew"
	Release Op = "release"
	List    Op = "list"
)

// A Request never says who makes it.
type Request struct {
	Op       Op     `json:"op"`
	Resource string `json:"resource,omitempty"`
	// TTL is by default DefaultTTL.
	TTL time.Duration `json:"ttl_ns,omitempty"`
	// Force lets the operator release another's lease.
	Force bool `json:"force,omitempty"`
}

// An Answer holds the leases that were granted, released or listed.
type Answer struct {
	Leases []Lease `json:"leases"`
	// Busy is the lease that stands in the way of an Acquire.
	Busy *Lease `json:"busy,omitempty"`
}

// A Client sends one request. An agent's is its keeper's door, and the operator's is the supervisor's socket.
type Client func(context.Context, Request) (Answer, error)

// Do makes a request. While the resource is busy it asks again, for as long as wait.
// No queue is kept, so a caller that goes away is granted nothing later.
func (c Client) Do(ctx context.Context, r Request, wait time.Duration) ([]Lease, error) {
	for deadline := time.Now().Add(wait); ; {
		a, err := c(ctx, r)
		if err != nil || a.Busy == nil {
			return a.Leases, err
		}
		if !time.Now().Before(deadline) {
			return nil, hint.With(a.Busy.taken(), "wait for it, or work on something else")
		}
		select {
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), a.Busy.taken())
		case <-time.After(min(time.Until(deadline), 100*time.Millisecond+rand.N(100*time.Millisecond))):
		}
	}
}

func (l Lease) taken() error {
	return fmt.Errorf("%q is held by %s until %s", l.Resource, l.Name, l.Expires.Format(time.RFC3339))
}
