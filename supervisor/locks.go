package supervisor

import (
	"context"

	"github.com/belay/belay/internal/model/api"
)

type (
	// LockRequest asks to acquire, renew, release or list leases.
	LockRequest = api.LeaseRequest
	// LockAnswer holds those leases, or the one that stands in the way.
	LockAnswer = api.LeaseAnswer
)

// Lock performs one operation of belay lock as the operator.
func (c *Client) Lock(ctx context.Context, r LockRequest) (LockAnswer, error) {
	return call(ctx, c, api.Lock, r)
}
