package api

import (
	"encoding/json"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

// What a manager can call by way of AsAgent, beside Status, Send, Read, Wait and Stop.
const (
	Granted  rpc.Method[rpc.None, Grant]            = "granted"
	Delegate rpc.Method[DelegateParams, run.Status] = "delegate"
	// Receipts answers with a receipt.Summary, which only passes through a keeper.
	Receipts rpc.Method[Target, json.RawMessage] = "receipts"
)

// What a manager can call for the queue, beside QueueList, QueueNext, Undo and Discard.
const (
	DelegateItem rpc.Method[DelegateItemParams, QueueAdded] = "delegate.item"
	ResultOf     rpc.Method[TurnQuery, run.TurnResult]      = "result"
	DiffOf       rpc.Method[DiffRequest, run.Diff]          = "diff"
	// LandFor goes on after its caller has given up, and the same call then waits for it again.
	LandFor rpc.Method[LandRequest, run.Landing] = "land"
)

// DelegateItemParams asks for an item of the queue that reports to the caller.
type DelegateItemParams struct {
	DelegateParams
	Needs []string `json:"needs,omitempty"`
}

// A Grant lists the operator's tools that an agent's policy lets it use.
type Grant struct {
	Tools []string `json:"tools"`
	// Recipes are the tools added with belay tool add that apply to the agent's directory, if it may spawn.
	Recipes []spec.Tool `json:"recipes"`
}

// DelegateParams asks for an agent that reports to the caller.
type DelegateParams struct {
	Request string               `json:"request"`
	Order   spec.DelegateRequest `json:"order"`
}
