package memory

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/belay/belay/internal/model/api"
)

// A Client sends one request to the store, and returns its answer. An agent's client calls
// its keeper, and the operator's client calls the supervisor.
type Client func(ctx context.Context, op string, params json.RawMessage) (json.RawMessage, error)

// An Op is something to ask of the store, with its parameters and its result.
type Op[P, R any] string

// The operations.
const (
	Remember Op[Note, Record] = "remember"
	// Recall gives the best matches first, and List the newest.
	Recall Op[Query, []Record]  = "recall"
	List   Op[Filter, []Record] = "list"
	// Update only proposes a correction.
	Update Op[Proposal, Correction] = "update"
	// Restore takes a retired record's id, and retires whatever replaced it.
	Restore Op[string, Record] = "restore"
	// Review lists what waits for an operator; with true, closed corrections too.
	Review Op[bool, Queue]     = "review"
	Decide Op[Verdict, Record] = "decide"
	Forget Op[Erasure, Erased] = "forget"
	// Standing gives the rules and decisions for a briefing: the caller's, or for the operator a named agent's.
	Standing Op[string, []Record] = "standing"
)

// Call performs the operation.
func (op Op[P, R]) Call(ctx context.Context, c Client, params P) (result R, err error) {
	data, err := json.Marshal(params)
	if err == nil {
		data, err = c(ctx, string(op), data)
	}
	if err == nil {
		err = json.Unmarshal(data, &result)
	}
	return result, err
}

// Reads reports whether the request changes nothing.
func Reads(r api.MemoryRequest) bool {
	return r.Op == string(Recall) || r.Op == string(List) || r.Op == string(Review) || r.Op == string(Standing)
}

// Serve performs a request. If that fails, the transaction must not be committed.
func (s Session) Serve(r api.MemoryRequest) (json.RawMessage, error) {
	switch r.Op {
	case string(Remember):
		return Remember.serve(r, s.Remember)
	case string(Recall):
		return Recall.serve(r, s.Recall)
	case string(List):
		return List.serve(r, s.List)
	case string(Update):
		return Update.serve(r, s.update)
	case string(Restore):
		return Restore.serve(r, s.Restore)
	case string(Review):
		return Review.serve(r, s.review)
	case string(Decide):
		return Decide.serve(r, s.decide)
	case string(Forget):
		return Forget.serve(r, s.forget)
	case string(Standing):
		return Standing.serve(r, s.standing)
	}
	return nil, fmt.Errorf("this belay's memory has no operation %.20q", r.Op)
}

func (op Op[P, R]) serve(r api.MemoryRequest, do func(P) (R, error)) (json.RawMessage, error) {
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
