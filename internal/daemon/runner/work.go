package runner

import (
	"context"
	"log/slog"
	"time"

	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/work"
	"github.com/belay/belay/internal/store/runlog"
)

// orphanPatience is how long the end of a run whose keeper has died waits for its work.
const orphanPatience = time.Minute

// bringOrphanedWork brings back the work of a run whose keeper has died.
func (rn *Runner) bringOrphanedWork(r *runs.Run, journal *runlog.Journal, f run.Facts) {
	if r.Recipe.Clone == nil || !f.Launched || r.InPod() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(rn.Life.Context()), orphanPatience)
	defer cancel()
	config := rn.workConfig(r)
	// The agent has been paused since its work last came back, so any change is the check's.
	if f.Check != nil && f.Check.Running {
		if err := work.SetAside(ctx, config); err != nil {
			slog.Warn("cannot tell what the check wrote in the clone", "run", r.Dir, "err", err)
		}
	}
	journal.RecordOrLog(run.WorkBrought{Work: work.Bring(ctx, config)})
}

func (rn *Runner) workConfig(r *runs.Run) work.Config {
	secrets, _ := runlog.LoadSecrets(r.Dir.Agent()) // those of a foreground run go with it, and git needs only a PATH
	return work.Config{Agent: r.Recipe, Secrets: secrets, Dir: r.Dir.Agent(), Executable: rn.Executable}
}
