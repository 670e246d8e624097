package service

import (
	"context"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
)

// QA shows the work that waits to land, as its reviewers see it.
type QA interface {
	QAChanges(context.Context) ([]api.QAChange, error)
	QAChange(ctx context.Context, name string) (api.QAChange, error)
}

// QAChanges lists the work that waits to land, without patches.
func (d Direct) QAChanges(ctx context.Context) ([]api.QAChange, error) {
	return Call(ctx, d.Connection, api.QAList, rpc.None{})
}

// QAChange returns one agent's work, with its patch.
func (d Direct) QAChange(ctx context.Context, name string) (api.QAChange, error) {
	return Call(ctx, d.Connection, api.QAShow, name)
}
