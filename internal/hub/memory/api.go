package memory

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
)

// A Client sends one request to the store, and returns its answer. An agent's client calls
// its keeper, and the operator's client calls the supervisor.
type Client func(ctx context.Context, op string, params json.RawMessage) (json.RawMessage, error)

// The operations.
const (
	Remember rpc.Method[Note, Record] = "remember"
	// Recall gives the best matches first, and List the newest.
	Recall rpc.Method[Query, []Record]  = "recall"
	List   rpc.Method[Filter, []Record] = "list"
	// Update only proposes a correction.
	Update rpc.Method[Proposal, Correction] = "update"
	// Restore takes a retired record's id, and retires whatever replaced it.
	Restore rpc.Method[string, Record] = "restore"
	// Review lists what waits for an operator; with true, closed corrections too.
	Review rpc.Method[bool, Queue]     = "review"
	Decide rpc.Method[Verdict, Record] = "decide"
	Forget rpc.Method[Erasure, Erased] = "forget"
	// Standing gives the rules and decisions for the caller's briefing. The operator may name an agent.
	Standing rpc.Method[string, []Record] = "standing"
)

// Invoke implements [rpc.Caller].
func (c Client) Invoke(ctx context.Context, op string, params, result any) error {
	request, err := json.Marshal(params)
	if err != nil {
		return err
	}
	answer, err := c(ctx, op, request)
	if err != nil {
		return err
	}
	return json.Unmarshal(answer, result)
}

// Reads reports whether the request changes nothing.
func Reads(r api.MemoryRequest) bool {
	return r.Op == string(Recall) || r.Op == string(List) || r.Op == string(Review) || r.Op == string(Standing)
}

// Serve performs a request. If that fails, the transaction must not be committed.
func (s Session) Serve(r api.MemoryRequest) (json.RawMessage, error) {
	switch r.Op {
	case string(Remember):
		return serve(Remember, r, s.Remember)
	case string(Recall):
		return serve(Recall, r, s.Recall)
	case string(List):
		return serve(List, r, s.List)
	case string(Update):
		return serve(Update, r, s.update)
	case string(Restore):
		return serve(Restore, r, s.Restore)
	case string(Review):
		return serve(Review, r, s.review)
	case string(Decide):
		return serve(Decide, r, s.decide)
	case string(Forget):
		return serve(Forget, r, s.forget)
	case string(Standing):
		return serve(Standing, r, s.standing)
	}
	return nil, fmt.Errorf("this belay's memory has no operation %.20q", r.Op)
}

func serve[P, R any](op rpc.Method[P, R], r api.MemoryRequest, do func(P) (R, error)) (json.RawMessage, error) {
	var params P
	if json.Unmarshal(r.Params, &params) != nil {
		return nil, fmt.Errorf("cannot read the parameters of %s", op)
	}
	result, err := do(params)
	if err != nil {
		return nil, err
	}
	return json.Marshal(result)
}
