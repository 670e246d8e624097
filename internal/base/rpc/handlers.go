package rpc

import (
	"context"
	"encoding/json"
)

// Otherwise serves each call that has no handler of its own.
func (h Handlers) Otherwise(
	serve func(ctx context.Context, method string, params *json.RawMessage) (json.RawMessage, error),
) {
	h[anyMethod] = func(ctx context.Context, params *json.RawMessage) (any, error) {
		return serve(ctx, ctx.Value(methodKey{}).(string), params)
	}
}

// Guard has each method that h serves so far refused whenever check returns an error.
func (h Handlers) Guard(check func() error) {
	for method, serve := range h {
		h[method] = func(ctx context.Context, params *json.RawMessage) (any, error) {
			if err := check(); err != nil {
				return nil, err
			}
			return serve(ctx, params)
		}
	}
}
