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

// Relay calls a supervisor method as the agent. The supervisor allows only a few methods this way.
func Relay[P, R any](ctx context.Context, c Client, m rpc.Method[P, R], params P) (result R, err error) {
	call := api.Relayed{Method: string(m)}
	if deadline, ok := ctx.Deadline(); ok {
		call.Timeout = time.Until(deadline) + time.Second
	}
	call.Params, err = plainjson.Marshal(params)
	if err == nil {
		err = CallAndUse(ctx, c, relay, call, func(data json.RawMessage) error { return json.Unmarshal(data, &result) })
	}
	return result, withHint(err)
}

// withHint puts a Failure's hint where belay's own commands look for it.
func withHint(err error) error {
	if f, ok := errors.AsType[*Failure](err); ok {
		return hint.With(err, "%s", f.Hint)
	}
	return err
}

// Lock asks the supervisor to take, release or list locks, as the agent.
func (c Client) Lock(ctx context.Context, r api.LeaseRequest) (api.LeaseAnswer, error) {
	return Relay(ctx, c, api.Lock, r)
}

func (s *Server) relay(ctx context.Context, call api.Relayed) (json.RawMessage, settle, error) {
	s.recordCall("supervisor")
	answer, err := s.Supervisor(ctx, call)
	return answer, nil, err
}
