package api

import (
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/run"
)

// Undo is what a client asks of the supervisor, and KeeperUndo what that asks of a live run's keeper.
// Both can be repeated after a lost connection.
const (
	Undo       rpc.Method[UndoParams, run.Undone] = "undo"
	KeeperUndo rpc.Method[UndoParams, UndoAnswer] = "keeper.undo"
)

// UndoParams asks for an agent's files to be taken back.
type UndoParams struct {
	Target
	// Request is a random ID that makes the call safe to repeat.
	Request string `json:"request"`
	// Turn is the turn to go back to the start of. Zero takes back the last turn or undo that changed a file.
	Turn int `json:"turn,omitempty"`
}

// UndoAnswer is an undo's result, with the facts that followed from it.
type UndoAnswer struct {
	Undone run.Undone `json:"undone"`
	Facts  run.Facts  `json:"facts"`
}
