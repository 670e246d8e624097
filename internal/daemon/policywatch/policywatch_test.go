package policywatch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/daemon/lifetime"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func policyText(wall time.Duration) []byte { return fmt.Appendf(nil, "[limits]\nwall = %q\n", wall) }

// liveRun returns a run that has no connection to a keeper. Its policy file sets a wall limit of an hour.
func liveRun(t *testing.T) (*Watcher, *runs.Run) {
	root := t.TempDir()
	recipe := spec.Resolved{Name: "a"}
	recipe.Sources.Policy = filepath.Join(root, "policy.toml")
	recipe.Sources.Budget = filepath.Join(root, policies.BudgetFile)
	must(t, os.WriteFile(recipe.Sources.Policy, policyText(time.Hour), 0o600))
	policy, err := policies.Parse(recipe.Sources.Policy, policyText(time.Hour))
	must(t, err)
	recipe.Policy = policy
	recipe.Built = policy.Sandbox

	dir := statedir.Dir(filepath.Join(root, "state"))
	must(t, dir.Make())
	folder := dir.Agent("a").Run(1)
	must(t, os.MkdirAll(string(folder), 0o700))
	facts := record(t, folder, run.Created{Name: "a", Generation: 1})

	life := lifetime.New(t.Context(), false)
	registry := runs.NewRegistry(life)
	w := &Watcher{Dir: dir, Receipts: &receipt.Signer{Life: life, Runs: registry}}
	return w, registry.Adopt(folder, recipe, facts, false)
}

func record(t *testing.T, folder statedir.Run, e run.Event) run.Facts {
	journal, err := runlog.Open(t.Context(), folder)
	must(t, err)
	defer journal.Close()
	must(t, journal.Record(e))
	return journal.Facts()
}

func endedRun(t *testing.T) (*Watcher, *runs.Run) {
	w, r := liveRun(t)
	r.KeeperGone()
	r.Ended(record(t, r.Dir, run.Ended{Reason: lifecycle.Killed, TreeGone: true}))
	r.Finish()
	return w, r
}

// expectWall checks the wall limit in the run's state and in its trace.
func expectWall(t *testing.T, r *runs.Run, want time.Duration) {
	t.Helper()
	stored, err := runlog.Read(r.Dir)
	must(t, err)
	for where, facts := range map[string]run.Facts{"state": r.Facts(), "trace": stored} {
		if got := facts.PolicyOr(r.Recipe.Policy).Limits.Wall.Duration; got != want {
			t.Errorf("the wall limit in the %s is %s, want %s", where, got, want)
		}
	}
}

func TestAnEndedRunTakesOnATighterEdit(t *testing.T) {
	w, r := endedRun(t)
	must(t, os.WriteFile(r.Recipe.Sources.Policy, policyText(time.Minute), 0o600))
	must(t, w.Review(t.Context(), r, ""))
	expectWall(t, r, time.Minute)
}

func TestAWiderEditNeedsItsOwnAcceptance(t *testing.T) {
	w, r := endedRun(t)
	must(t, os.WriteFile(r.Recipe.Sources.Policy, policyText(2*time.Hour), 0o600))
	must(t, w.Review(t.Context(), r, ""))
	expectWall(t, r, time.Hour)
	pending := r.Facts().Policy
	if pending == nil || pending.ID == "" {
		t.Fatalf("the edit is shown as %+v", pending)
	}

	if err := w.Review(t.Context(), r, "another"); err == nil {
		t.Error("the acceptance of another edit gave no error")
	}
	expectWall(t, r, time.Hour)

	must(t, w.Review(t.Context(), r, spec.Acceptance(pending.ID)))
	expectWall(t, r, 2*time.Hour)
}

func TestASilentKeeperFailsOnlyAReviewWithAnAcceptance(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, r := liveRun(t)
		must(t, w.Review(t.Context(), r, ""))
		err := w.Review(t.Context(), r, spec.AcceptAny)
		if err == nil || !strings.Contains(err.Error(), "the keeper of a does not answer") {
			t.Errorf("with an acceptance the review gave %v", err)
		}
	})
}
