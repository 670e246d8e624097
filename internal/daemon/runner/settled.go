package runner

import (
	"cmp"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"slices"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// A settledList is what a supervisor that exits in good order leaves for the next: the runs that it need not read.
// That one deletes the list, so after a kill every run is read again.
type settledList struct {
	// Writer tells of a reboot, which may have lost the last writes to a run.
	Writer proc.ID      `json:"writer"`
	Runs   []settledRun `json:"runs"`
}

type settledRun struct {
	runs.Summary
	// Cleared is the stamp of the run's file of that name.
	Cleared string `json:"cleared"`
}

// isLatest reports whether the run is still its agent's latest. An older belay may have run since, and left the list.
func (s settledRun) isLatest(agent statedir.Agent) bool {
	return s.Cleared != "" && s.Cleared == nolink.Stamp(agent.Run(s.Generation).Cleared()) &&
		!fspath.MayExist(string(agent.Run(s.Generation+1)))
}

// SaveSettled lists the settled runs for the next supervisor. Call it after every task has returned.
// owed reports whether another part of the supervisor still has something to do for a run.
func (rn *Runner) SaveSettled(self proc.ID, owed func(runs.State) bool) {
	if rn.Pods != nil {
		return
	}
	unsettled := map[string]bool{}
	for _, state := range rn.Runs.Loaded() {
		unsettled[state.Run.Name()] = !rn.isSettled(state) || owed(state)
	}
	list := settledList{Writer: self}
	for _, s := range rn.Runs.Summaries() {
		if !unsettled[s.Name] {
			list.Runs = append(list.Runs, settledRun{s, nolink.Stamp(rn.Dir.Agent(s.Name).Run(s.Generation).Cleared())})
		}
	}
	if len(list.Runs) > 0 {
		_ = atomicfile.WriteJSON(rn.Dir.Settled(), list) // without it, the next supervisor reads every run
	}
}

func (rn *Runner) isSettled(s runs.State) bool {
	r, f := s.Run, s.Facts
	over := s.Phase == runs.Done && f.TreeGone && (s.RestartAt.IsZero() || f.Held)
	readable := r.Recipe.Name != "" && f.Created.PaneID != ""
	inSession := rn.pendingEnds.has(r.Name()) || fspath.MayExist(r.Dir.Session())
	amending := f.Undoing != nil || hasUnsignedRecords(r.Dir.Agent())
	return over && readable && !inSession && !amending
}

// hasUnsignedRecords reports whether any run of an agent may have late records that its receipt does not cover yet.
func hasUnsignedRecords(agent statedir.Agent) bool {
	dirs, err := agent.Runs()
	return err != nil || slices.ContainsFunc(dirs, func(dir statedir.Run) bool { return fspath.MayExist(dir.Unsigned()) })
}

// postponeSettled takes the last supervisor's list, and returns the agents that must be read all the same.
func (rn *Runner) postponeSettled(agents []statedir.Agent) (others []statedir.Agent) {
	var list settledList
	err := atomicfile.ReadJSON(rn.Dir.Settled(), &list)
	if !errors.Is(err, fs.ErrNotExist) {
		err = errors.Join(err, os.Remove(rn.Dir.Settled()))
	}
	if err != nil || list.Writer.BeforeReboot() {
		return agents
	}
	listed := make(map[string]settledRun, len(list.Runs))
	for _, s := range list.Runs {
		listed[s.Name] = s
	}
	for _, agent := range agents {
		s := listed[agent.Name()]
		if !s.isLatest(agent) {
			others = append(others, agent)
			continue
		}
		dir := agent.Run(s.Generation)
		rn.Runs.Postpone(dir, s.Summary, func() (spec.Resolved, run.Facts, bool) { return readSettled(dir, s.Summary) })
	}
	return others
}

// readSettled reads a run that is known to have ended, even if its trace no longer says so.
func readSettled(dir statedir.Run, s runs.Summary) (_ spec.Resolved, _ run.Facts, noRestart bool) {
	f, damage := runlog.Read(dir)
	recipe, recipeErr := runlog.LoadRecipe(dir)
	if err := errors.Join(damage, recipeErr); err != nil {
		slog.Error("cannot read all of a run", "run", dir, "err", err)
	}
	noRestart = f.Held || f.Ended == nil || fspath.MayExist(dir.Held())
	if f.Events == 0 {
		f = unknownFacts(dir)
	}
	if f.Ended == nil {
		damage = cmp.Or(damage, errors.New("its end is missing"))
		end := run.Ended{Reason: lifecycle.Killed, Error: "its trace is damaged: " + damage.Error(), TreeGone: true}
		_ = f.Add(end, s.StartedAt) // any state can end
	}
	return recipe, f, noRestart
}
