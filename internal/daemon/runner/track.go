package runner

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
)

// track follows a run until its keeper has gone, finishes it, and restarts it if that is due.
// release ends the run's keep-alive.
func (rn *Runner) track(r *runs.Run, release func()) {
	ctx := rn.Life.Context()
	watching, stopWatching := context.WithCancel(ctx)
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer stopWatching()
	var lastAlive time.Time
	if f := r.Facts(); f.Ended == nil && !f.Keeper.Alive() {
		lastAlive = runlog.LastAlive(r.Dir) // it died while no supervisor watched
	} else if f.Opened != nil && f.Governed && f.Keeper.Alive() {
		watchers.Go(func() { rn.Panes.Follow(watching, r, f.Opened.Pane) })
		watchers.Go(func() { rn.Receipts.FollowBoot(watching, r) })
	}
	watchers.Go(func() { rn.Policies.Follow(watching, r) })
	if err := r.Facts().Keeper.Wait(ctx); err != nil && ctx.Err() == nil {
		// The run's lock still tells when its keeper has gone.
		slog.Error("cannot wait for a keeper", "run", r.Dir, "err", err)
	}
	stopWatching()
	f, err := rn.finishRun(r, lastAlive)
	if err != nil {
		release()
		return
	}
	rn.publishEnd(r, f, release)
}

// publishEnd lets clients see that a run has ended, and then restarts it if that is due.
// It first takes the keep-alives for what follows the run.
func (rn *Runner) publishEnd(r *runs.Run, f run.Facts, release func()) {
	if f.Opened != nil && r.Recipe.Substrate.Private() {
		rn.Panes.RememberServer(f.Opened.Server)
	}
	restart := r.Ended(f)
	if restart.Restart {
		releaseRestart := rn.Life.KeepAlive()
		defer releaseRestart()
	}
	rn.finishUndo(r)
	rn.Receipts.FinishAmending(r.Dir)
	rn.retryEnd(r.Dir)
	// This comes before anyone learns of the end, so that a client that then leaves is the last keep-alive.
	release()
	r.Finish()
	if restart.Restart {
		rn.restartWhenDue(r, restart.Streak)
	}
}
