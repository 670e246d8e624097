package service

import (
	"context"

	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// Undoing takes an agent's work back.
type Undoing interface {
	Undo(context.Context, api.UndoParams) (run.Undone, error)
}

// Undo takes an agent's files back to before a turn, or to before the last undo.
func (d Direct) Undo(ctx context.Context, p api.UndoParams) (run.Undone, error) {
	return Call(ctx, d.Connection, api.Undo, p)
}
