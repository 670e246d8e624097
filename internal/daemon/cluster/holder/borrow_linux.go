package holder

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/internal/daemon/cluster/transfer"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/sandbox/clone"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/sandbox/work"
)

// borrow fetches the project again, which now has the commit of a hand-back, and lets the agent's clone read that.
func (h *holder) borrow(ctx context.Context, _ api.Loan) (none rpc.None, err error) {
	m, err := h.awaitMirror(ctx)
	if err != nil {
		return none, err
	}
	own := m.run.Recipe.Clone
	if own == nil {
		return none, errors.New("the agent has no clone")
	}
	repo, err := work.OpenRepository(h.state, *own)
	if err != nil {
		return none, err
	}
	defer repo.Close()
	err = h.link.Do(ctx, func(conn *rpc.Conn) error {
		pack, err := podlink.GetProject.Call(ctx, conn, rpc.None{})
		if err != nil {
			return err
		}
		return repo.AddPack(ctx, transfer.Download(ctx, conn, pack))
	})
	if err != nil {
		return none, fmt.Errorf("cannot bring the branch into the pod: %w", err)
	}
	return none, clone.Lend(git.Store(h.state.Repos()), *own)
}
