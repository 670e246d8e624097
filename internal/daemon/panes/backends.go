package panes

import (
	"context"
	"log/slog"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/term/substrate"
)

// backEnds holds one adapter for each back end, so that the adapter can batch its work.
type backEnds struct {
	dir        statedir.Dir
	executable string

	mu       sync.Mutex
	adapters map[spec.Substrate]adapters.Adapter
	probed   map[spec.Substrate]adapters.Info
	// servers are belay's own pane servers that have held a pane.
	servers []proc.ID
}

func (b *backEnds) get(which spec.Substrate) (adapters.Adapter, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if adapter := b.adapters[which]; adapter != nil {
		return adapter, nil
	}
	adapter, err := substrate.New(which, b.dir, b.executable)
	if err != nil {
		return nil, err
	}
	b.adapters[which] = adapter
	return adapter, nil
}

// Probe says what a back end can do. It remembers the answer, except for the user's own server, which may be replaced.
func (p *Panes) Probe(ctx context.Context, which spec.Substrate) (adapters.Info, error) {
	b := &p.backEnds
	adapter, err := b.get(which)
	if err != nil {
		return adapters.Info{}, err
	}
	b.mu.Lock()
	info, known := b.probed[which]
	b.mu.Unlock()
	if known {
		return info, nil
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	info, err = adapter.Probe(ctx)
	if err == nil && which.Socket == "" {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.probed[which] = info
	}
	return info, err
}

// RememberServer notes one of belay's own servers, so that Shutdown can end it even if its socket is deleted.
func (p *Panes) RememberServer(server proc.ID) {
	b := &p.backEnds
	b.mu.Lock()
	defer b.mu.Unlock()
	if server.PID != 0 && !slices.Contains(b.servers, server) {
		b.servers = slices.DeleteFunc(b.servers, func(id proc.ID) bool { return !id.Alive() })
		b.servers = append(b.servers, server)
	}
}

// Shutdown ends belay's own servers, including those that an earlier supervisor started.
func (p *Panes) Shutdown() {
	b := &p.backEnds
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	for _, which := range substrate.Own {
		if _, err := os.Stat(b.dir.Substrate(which.Name)); err != nil {
			continue
		}
		adapter, err := b.get(which)
		if err == nil {
			err = adapter.Shutdown(ctx)
		}
		if err != nil {
			slog.Error("cannot end a pane server", "substrate", which.Name, "err", err)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, server := range b.servers {
		_ = server.Signal(syscall.SIGKILL)
		_ = server.Wait(ctx)
	}
}
