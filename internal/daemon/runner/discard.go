package runner

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/work"
)

// CheckDiscardable refuses an agent whose work is not in a clone.
func CheckDiscardable(r *runs.Run) error {
	if r.Recipe.Clone != nil {
		return nil
	}
	return hint.With(fmt.Errorf("cannot discard %s: it has no clone here", r.Name()),
		"belay undo takes back a turn in your own files, and belay rm deletes an agent")
}

// Discard throws the work of an ended agent away, and frees its name. With p.DryRun, the agent may be live.
func (rn *Runner) Discard(p api.DiscardParams) (api.Discarded, error) {
	ctx := rn.Life.Context()
	release := rn.Runs.Claim(p.Name)
	defer release()
	resume := rn.Pruner.Pause(p.Name)
	defer resume()
	r, err := rn.Runs.Find(p.Target)
	if err == nil {
		err = CheckDiscardable(r)
	}
	if err != nil {
		return api.Discarded{}, err
	}
	if p.DryRun {
		return work.Discard(ctx, rn.workConfig(r), p, nil)
	}
	if err := rn.checkRemovable(r); err != nil {
		return api.Discarded{}, err
	}
	rn.Runs.Withdraw(r)
	d, err := work.Discard(ctx, rn.workConfig(r), p, func() error {
		// No later agent of this name may find its memory.
		if err := rn.Hub.EraseMemory(ctx, p.Name); err != nil {
			return fmt.Errorf("cannot erase its memory: %w", err)
		}
		return nil
	})
	if err != nil {
		if len(d.Deleted) > 0 {
			work.Republish(ctx, rn.workConfig(r))
		}
		rn.Runs.Restore(r)
		err = fmt.Errorf("cannot discard %s: %w", p.Name, err)
		return d, hint.With(err, "when that is mended, repeat belay discard %s", p.Name)
	}
	defer rn.Runs.NoteChange()
	if err := rn.forgetItem(p.Name); err != nil {
		err = fmt.Errorf("%s is discarded, but the queue still lists it: %w", p.Name, err)
		return d, hint.With(err, "when that is mended, repeat belay discard %s", p.Name)
	}
	return d, nil
}

// Restore brings back the agent that was last discarded under a name, as it was when it ended, with its branch.
func (rn *Runner) Restore(ctx context.Context, name string) (run.Status, error) {
	if err := spec.CheckName(name); err != nil {
		return run.Status{}, err
	}
	release := rn.Runs.Claim(name)
	defer release()
	if rn.Runs.Current(name) != nil || rn.checkNotAnItem(name) != nil {
		return run.Status{}, NameTaken(name)
	}
	if err := work.Restore(rn.Dir, name); err != nil {
		return run.Status{}, err
	}
	if rn.Pods != nil {
		return rn.restoreInPod(ctx, name)
	}
	r := rn.recoverAgent(rn.Dir.Agent(name))
	if r == nil {
		return run.Status{}, fmt.Errorf("cannot restore %s: its runs cannot be read", name)
	}
	r.BarRestart()
	brought := work.Republish(rn.Life.Context(), rn.workConfig(r))
	rn.resume([]*runs.Run{r})
	state, err := r.Until(ctx, runs.State.CleanedUp)
	st := state.Status()
	if brought.Commit != "" || brought.Error != "" {
		st.Work = &brought
	}
	return st, err
}

// NameTaken is the error for an agent that cannot be restored because another has its name.
func NameTaken(name string) error {
	return hint.With(fmt.Errorf("cannot restore %s: there is an agent of that name", name),
		"if it is another, delete it first with belay rm %s, which keeps its branch", name)
}

// checkWorkSaved refuses to delete a clone that has the only copy of some work.
func (rn *Runner) checkWorkSaved(r *runs.Run) error {
	if r.Recipe.Clone == nil || r.InPod() {
		return nil
	}
	if err := work.CheckSaved(rn.Life.Context(), rn.workConfig(r)); err != nil {
		return fmt.Errorf("cannot remove %s: %w", r.Name(), err)
	}
	return nil
}
