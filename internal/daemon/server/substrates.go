package server

import (
	"context"
	"log"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/term/substrate"
)

// paneTimeout bounds any one call to a substrate.
const paneTimeout = 30 * time.Second

// substrates holds one adapter for each substrate, so that it can batch its work.
type substrates struct {
	dir        statedir.Dir
	executable string

	mu       sync.Mutex
	adapters map[spec.Substrate]adapters.Adapter
	probed   map[spec.Substrate]adapters.Info
	// servers are belay's own that have held a pane.
	servers []proc.ID
}

// remember notes one of belay's own servers, so that shutdown can end it even if its socket is deleted.
func (s *substrates) remember(server proc.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if server.PID != 0 && !slices.Contains(s.servers, server) {
		s.servers = slices.DeleteFunc(s.servers, func(id proc.ID) bool { return !id.Alive() })
		s.servers = append(s.servers, server)
	}
}

func (s *substrates) get(which spec.Substrate) (a adapters.Adapter, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.adapters == nil {
		s.adapters, s.probed = map[spec.Substrate]adapters.Adapter{}, map[spec.Substrate]adapters.Info{}
	}
	if a = s.adapters[which]; a == nil {
		if a, err = substrate.New(which, s.dir, s.executable); err == nil {
			s.adapters[which] = a
		}
	}
	return a, err
}

// probe remembers what a substrate can do, unless its server is the user's and may have been replaced.
func (s *substrates) probe(ctx context.Context, which spec.Substrate) (adapters.Info, error) {
	a, err := s.get(which)
	if err != nil {
		return adapters.Info{}, err
	}
	s.mu.Lock()
	info, ok := s.probed[which]
	s.mu.Unlock()
	if ok {
		return info, nil
	}
	ctx, cancel := context.WithTimeout(ctx, paneTimeout)
	defer cancel()
	if info, err = a.Probe(ctx); err == nil && which.Socket == "" {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.probed[which] = info
	}
	return info, err
}

// shutdown ends belay's own servers, an earlier supervisor's too.
func (s *substrates) shutdown() {
	ctx, cancel := context.WithTimeout(context.Background(), paneTimeout)
	defer cancel()
	for _, which := range substrate.Own {
		if _, err := os.Stat(s.dir.Substrate(which.Name)); err != nil {
			continue
		}
		a, err := s.get(which)
		if err == nil {
			err = a.Shutdown(ctx)
		}
		if err != nil {
			log.Print(err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, server := range s.servers {
		_ = server.Signal(syscall.SIGKILL)
		_ = server.Wait(ctx)
	}
}
