package service

import (
	"context"

	"github.com/belay/belay/internal/model/api"
)

// MarkRead records that the operator has looked at a turn. It does not replace a supervisor that has exited.
func (d Direct) MarkRead(ctx context.Context, q api.TurnQuery) error {
	_, err := callWithoutRedial(ctx, d.Connection, api.MarkRead, q)
	return err
}
