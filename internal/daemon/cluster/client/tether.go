package client

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/cluster/podlease"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
)

// outagePatience is how long past a lease a command with agents of its own waits for the controller.
const outagePatience = 2 * time.Minute

// A tether ties runs to this process: the controller stops them a lease after its last renewal.
type tether struct {
	id       string
	cancel   context.CancelFunc
	renewing sync.WaitGroup
}

// release stops the renewals.
func (t *tether) release() {
	t.cancel()
	t.renewing.Wait()
}

// newTether starts the renewals, which outlive ctx.
func (s *Service) newTether(ctx context.Context, lease time.Duration) *tether {
	// Otherwise a restart of the controller would end the command, and so its agents.
	s.OutlastOutages(lease + outagePatience)
	t := &tether{id: "tether-" + strings.ToLower(rand.Text())}
	ctx, t.cancel = context.WithCancel(context.WithoutCancel(ctx))
	t.renewing.Go(func() {
		for wait.Sleep(ctx, max(podlease.Terms(lease).RenewEvery(), time.Second/2)) {
			_, _ = service.Call(ctx, s.Connection, api.RenewTether, t.id) // the command's own calls report a lost link
		}
	})
	return t
}

// sharedTether returns the ID of a tether that lasts until Close.
func (s *Service) sharedTether(ctx context.Context) (string, error) {
	info, err := s.describe(ctx)
	if err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tether == nil {
		s.tether = s.newTether(ctx, info.Lease)
	}
	return s.tether.id, nil
}

// Close implements service.Service.
func (s *Service) Close() error {
	s.mu.Lock()
	t := s.tether
	s.tether = nil
	s.mu.Unlock()
	if t != nil {
		t.release()
	}
	return s.Service.Close()
}
