// Package policywatch brings each run's policy up to date with its files, after an edit or when the operator asks.
package policywatch

import (
	"context"
	"errors"
	"log/slog"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/filewatch"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

// A Watcher follows the policy files of one state directory's runs.
type Watcher struct {
	Dir      statedir.Dir
	Receipts *receipt.Signer

	files filewatch.Files
}

// Close stops watching files.
func (w *Watcher) Close() { w.files.Close() }

// Follow has a run's keeper review its policy after each edit, until ctx ends.
func (w *Watcher) Follow(ctx context.Context, r *runs.Run) {
	if r.Recipe.Name == "" {
		return
	}
	w.files.Follow(ctx, r.Recipe.Sources.Files(), func() {
		before := r.Facts()
		after, err := runs.AskKeeper(ctx, r, api.KeeperReview, func() spec.Acceptance { return "" })
		if err == nil {
			w.remember(r, before, after)
		}
	})
}

// Review applies what is tighter in a run's policy files, and with an acceptance what grants more access too.
func (w *Watcher) Review(ctx context.Context, r *runs.Run, accept spec.Acceptance) error {
	before := r.Facts()
	ctx, cancel := context.WithTimeout(ctx, runs.KeeperTimeout)
	defer cancel()
	after, err := runs.AskKeeper(ctx, r, api.KeeperReview, func() spec.Acceptance { return accept })
	switch {
	case err == nil:
		r.Learn(after)
	case errors.Is(err, runs.ErrNoKeeper) && r.Recipe.Name != "":
		err = w.reviewEnded(r, accept)
	case accept == "":
		err = nil // a run whose keeper does not answer can still be restarted
	}
	if err != nil {
		return r.Explain(err)
	}
	w.remember(r, before, r.Facts())
	return nil
}

// reviewEnded does the keeper's part for a run that no longer has one.
func (w *Watcher) reviewEnded(r *runs.Run, accept spec.Acceptance) (err error) {
	w.Receipts.AmendTrace(r.Dir, func(j *runlog.Journal) {
		var change run.PolicyChanged
		change, err = resolve.Reread(r.Recipe, trust.Of(w.Dir), j.Facts().PolicyOr(r.Recipe.Policy), accept)
		j.NoteRuling(change)
	})
	return err
}

// remember records a changed policy, so that the next launch asks for no consent that was already given.
func (w *Watcher) remember(r *runs.Run, before, after run.Facts) {
	was, is := before.PolicyOr(r.Recipe.Policy), after.PolicyOr(r.Recipe.Policy)
	if len(was.Diff(is)) == 0 {
		return
	}
	if err := resolve.RememberPolicy(r.Recipe, w.Dir, is); err != nil {
		slog.Error("cannot record a run's policy", "run", r.Dir, "err", err)
	}
}
