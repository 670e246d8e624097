package control

import (
	"encoding/json"

	"github.com/belay/belay/internal/recipe"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/tool"
)

// What a manager can call by way of AsAgent, beside Status, Send, Read, Wait and Stop.
const (
	Granted  Method[None, Grant]                = "granted"
	Delegate Method[DelegateParams, run.Status] = "delegate"
	// Receipts answers with a receipt.Summary, which only passes through a keeper.
	Receipts Method[Target, json.RawMessage] = "receipts"
)

// A Grant is the operator's tools that an agent's policy gives it.
type Grant struct {
	Tools []string `json:"tools"`
	// Recipes are the tools of belay tool add that work in its directory, if it may spawn.
	Recipes []tool.Tool `json:"recipes"`
}

// DelegateParams asks for an agent that reports to the caller.
type DelegateParams struct {
	Request string       `json:"request"`
	Order   recipe.Order `json:"order"`
}
