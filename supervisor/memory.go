package supervisor

import (
	"context"
	"encoding/json"

	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/api"
)

// Memory performs one operation of belay memory as the operator. It does not
// repeat one that writes, if the connection is lost.
func (c *Client) Memory(ctx context.Context, op string, params json.RawMessage) (json.RawMessage, error) {
	r := api.MemoryRequest{Op: op, Params: params}
	if memory.Reads(r) {
		return call(ctx, c, api.Memory, r)
	}
	return callOnce(ctx, c, Target{}, api.Memory, r)
}
