package hubproxy

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/plainjson"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
)

const relay rpc.Method[api.Relayed, json.RawMessage] = "relay"

// Relay calls a method of the supervisor's as the agent. The supervisor serves only a few in that way.
func Relay[P, R any](ctx context.Context, c Client, m rpc.Method[P, R], params P) (result R, err error) {
	call := api.Relayed{Method: string(m)}
	if deadline, ok := ctx.Deadline(); ok {
		call.Timeout = time.Until(deadline) + time.Second
	}
	if call.Params, err = plainjson.Marshal(params); err == nil {
		err = CallAndUse(ctx, c, relay, call, func(data json.RawMessage) error { return json.Unmarshal(data, &result) })
	}
	return result, hinted(err)
}

// hinted puts a Failure's hint where belay's own commands look for it.
func hinted(err error) error {
	if f, ok := errors.AsType[*Failure](err); ok {
		return hint.With(err, "%s", f.Hint)
	}
	return err
}

// Lock is an agent's [lease.Client].
func (c Client) Lock(ctx context.Context, r api.LeaseRequest) (api.LeaseAnswer, error) {
	return Relay(ctx, c, api.Lock, r)
}

func (b *Broker) relay(ctx context.Context, call api.Relayed) (json.RawMessage, settle, error) {
	b.note("supervisor")
	answer, err := b.Supervisor(ctx, call)
	return answer, nil, err
}
