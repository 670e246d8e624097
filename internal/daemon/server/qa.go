package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/proof"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
)

// qaDesk shows the work that waits to land, and takes verdicts on it.
type qaDesk struct {
	dir  statedir.Dir
	runs *runs.Registry
	// caller is the run whose keeper has passed the call on. It is nil for the operator, who sees all and judges nothing.
	caller *runs.Run
}

func (q qaDesk) addHandlers(h rpc.Handlers) {
	api.QAList.Handle(h, q.list)
	api.QAShow.Handle(h, q.show)
	if q.caller != nil {
		api.QAJudge.Handle(h, q.judge)
	}
}

func (q qaDesk) reviewer() proof.Reviewer {
	return proof.Reviewer{Dir: q.caller.Dir, Settings: q.caller.Recipe, Facts: q.caller.Facts()}
}

// open returns an agent's change, if the caller may see all of it.
func (q qaDesk) open(ctx context.Context, name string) (*proof.Offer, error) {
	var author spec.Resolved
	r, err := q.runs.Find(api.Target{Name: name})
	if err == nil {
		author = r.State().CurrentRecipe()
	}
	if q.caller != nil {
		err = q.reviewer().CheckMayReview(name, author)
	}
	if err != nil {
		return nil, err
	}
	offer, err := proof.OpenOffer(ctx, q.dir.Agent(name), author)
	if err != nil || q.caller == nil {
		return offer, err
	}
	if err := offer.CheckVisible(ctx, q.reviewer()); err != nil {
		offer.Close()
		return nil, err
	}
	return offer, nil
}

func (q qaDesk) list(ctx context.Context, _ rpc.None) ([]api.QAChange, error) {
	if q.caller != nil {
		if err := q.reviewer().CheckSeat(); err != nil {
			return nil, err
		}
	}
	changes := []api.QAChange{}
	for _, state := range q.runs.States() {
		if state.Run.Recipe.Clone == nil {
			continue
		}
		offer, err := q.open(ctx, state.Run.Name())
		if err == nil {
			changes = append(changes, offer.QAChange)
			offer.Close()
		} else if !errors.Is(err, proof.ErrNothingToReview) {
			slog.Debug("work is left out of a list for review", "agent", state.Run.Name(), "err", err)
		}
	}
	return changes, ctx.Err()
}

func (q qaDesk) show(ctx context.Context, name string) (api.QAChange, error) {
	offer, err := q.open(ctx, name)
	if err != nil {
		return api.QAChange{}, err
	}
	defer offer.Close()
	err = offer.AddPatch(ctx)
	return offer.QAChange, err
}

// judge counts a verdict only once the reviewer's trace holds it.
func (q qaDesk) judge(ctx context.Context, p api.QAParams) (evidence.Verdict, error) {
	offer, err := q.open(ctx, p.Author)
	if err != nil {
		return evidence.Verdict{}, err
	}
	defer offer.Close()
	reviewer := q.reviewer()
	said, err := reviewer.Verdict(offer.QAChange, p)
	if err != nil {
		return evidence.Verdict{}, err
	}
	mark, err := runs.AskKeeper(ctx, q.caller, api.KeeperQA, func() run.QAVerdict { return said })
	if err != nil {
		return evidence.Verdict{}, fmt.Errorf("cannot record the verdict in your trace: %w", err)
	}
	return reviewer.Record(q.dir.Agent(p.Author), said, mark)
}
