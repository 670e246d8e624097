package retention

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/belay/belay/internal/base/reserve"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/sandbox/work"
	"github.com/belay/belay/internal/store/statedir"
)

const pruneEvery = time.Hour

// A Pruner applies limits to all the agents of a supervisor.
type Pruner struct {
	Dir      statedir.Dir
	Runs     *runs.Registry
	Receipts *receipt.Signer

	pruning runs.Locks[string]
}

// Pause keeps the Pruner off an agent's files until resume is called.
func (p *Pruner) Pause(name string) (resume func()) { return p.pruning.Lock(name) }

// Prune serves Method.
func (p *Pruner) Prune(ctx context.Context, request Request) ([]Removed, error) {
	all := []Removed{}
	for _, state := range p.Runs.States() {
		if ctx.Err() != nil {
			return all, ctx.Err()
		}
		removed := p.pruneAgent(state.Run.Name(), request)
		if removed != (Removed{Agent: removed.Agent}) {
			all = append(all, removed)
		}
	}
	if !request.DryRun {
		if _, err := work.Purge(p.Dir, func(d api.Discarded) bool { return time.Now().After(d.Until) }); err != nil {
			slog.Error("cannot delete a discarded agent", "err", err)
		}
	}
	reserve.Keep(string(p.Dir))
	return all, nil
}

func (p *Pruner) pruneAgent(name string, request Request) Removed {
	resume := p.Pause(name)
	defer resume()
	r := p.Runs.Current(name)
	if r == nil {
		return Removed{}
	}
	live := !r.State().CleanedUp()
	resumeSigning := p.Receipts.Pause(r.Dir)
	defer resumeSigning()
	return request.Limits.Prune(r.Dir, live, request.DryRun)
}

// PruneHourly applies the saved limits until ctx ends. It keeps the time of its last round on disk,
// since most supervisors live for less than an hour.
func (p *Pruner) PruneHourly(ctx context.Context) {
	var pause time.Duration
	if last, err := os.Stat(p.Dir.PruneMark()); err == nil {
		pause = min(pruneEvery, pruneEvery-time.Since(last.ModTime()))
	}
	for wait.Sleep(ctx, pause) {
		p.pruneToSavedLimits(ctx)
		pause = pruneEvery
	}
}

func (p *Pruner) pruneToSavedLimits(ctx context.Context) {
	limits, err := Load(p.Dir)
	if err != nil {
		slog.Error("cannot prune", "err", err)
		return
	}
	all, err := p.Prune(ctx, Request{Limits: limits})
	for _, removed := range all {
		if removed.Error != "" {
			slog.Error("cannot prune", "agent", removed.Agent, "err", removed.Error)
		}
	}
	if err == nil {
		_ = os.WriteFile(p.Dir.PruneMark(), nil, 0o600)
	}
}
