package policywatch

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/trust"
)

// Allow gives a run a network rule. A rule that the operator has added to a file also reaches those of the other runs
// that use the file, where it would otherwise wait for the same consent again.
func (w *Watcher) Allow(ctx context.Context, r *runs.Run, all []runs.State, p api.AllowParams) error {
	ctx, cancel := context.WithTimeout(ctx, runs.KeeperTimeout)
	defer cancel()
	var others sync.WaitGroup
	defer others.Wait()
	byFile := p
	byFile.OnlyByFile = true
	for _, other := range all {
		uses := func(file string) bool { return fspath.Real(file) == p.File }
		if p.File == "" || other.Run == r || other.Phase == runs.Done ||
			!slices.ContainsFunc(other.Run.Recipe.Sources.Files(), uses) {
			continue
		}
		others.Go(func() {
			if err := w.allow(ctx, other.Run, byFile); err != nil {
				slog.Warn("cannot pass a new rule on", "run", other.Run.Dir, "err", err)
			}
		})
	}
	return w.allow(ctx, r, p)
}

func (w *Watcher) allow(ctx context.Context, r *runs.Run, p api.AllowParams) error {
	before := r.Facts()
	after, err := runs.AskKeeper(ctx, r, api.KeeperAllow, func() api.AllowParams { return p })
	switch {
	case err == nil:
		r.Learn(after)
	case errors.Is(err, runs.ErrNoKeeper) && p.File != "":
		w.adoptInEnded(r, p)
	case errors.Is(err, runs.ErrNoKeeper):
		return hint.With(r.Explain(err), "to allow it for later runs, add --always")
	case errors.Is(err, rpc.ErrNoMethod):
		err := api.ErrVersion.Errorf("cannot allow %s: an earlier version of belay started %s", p.Rule, r.Name())
		return hint.With(err, "run belay restart %s first", r.Name())
	default:
		return r.Explain(err)
	}
	w.remember(r, before, r.Facts())
	return nil
}

// adoptInEnded adds the rule to the policy that the run's successor starts from.
func (w *Watcher) adoptInEnded(r *runs.Run, p api.AllowParams) {
	w.Receipts.AmendTrace(r.Dir, func(j *runlog.Journal) {
		ledger := trust.Of(w.Dir)
		inForce := j.Facts().PolicyOr(r.Recipe.Policy)
		if policy, ok := resolve.AdoptRule(r.Recipe, ledger, inForce, p.Rule); ok {
			change, _ := resolve.Reread(r.Recipe, ledger, policy, "") // only an acceptance can fail
			change.Changed = inForce.Diff(change.Policy)
			j.NoteRuling(change)
		}
	})
}
