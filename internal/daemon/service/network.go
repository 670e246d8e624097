package service

import (
	"context"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// Connections decides on the connections that a policy refuses.
type Connections interface {
	Allow(context.Context, api.AllowRequest) (api.Allowance, error)
	Decline(context.Context, api.AllowParams) (run.Status, error)
	Attend(context.Context) error
}

// Decline refuses a connection that waits for an answer.
func (d Direct) Decline(ctx context.Context, p api.AllowParams) (run.Status, error) {
	return Call(ctx, d.Connection, api.Decline, p)
}

// Attend lets connections wait for an answer until it returns. It does not replace a supervisor that has exited.
func (d Direct) Attend(ctx context.Context) error {
	_, err := callWithoutRedial(ctx, d.Connection, api.Attend, rpc.None{})
	return err
}
