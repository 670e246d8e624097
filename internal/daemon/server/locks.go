package server

import (
	"context"

	"github.com/belay/belay/internal/model/api"
)

func (s *server) lock(_ context.Context, r api.LeaseRequest) (api.LeaseAnswer, error) {
	return s.leases.Serve(api.OperatorHolder, r)
}

// isLive holds until a run's last process has gone, so that a lease never passes to another while its holder can act.
func (s *server) isLive(h api.Holder) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.agents[h.Name]
	return a != nil && a.run != nil && a.run.facts.RunID == h.RunID && !a.run.settled
}

func (c caller) lock(_ context.Context, r api.LeaseRequest) (api.LeaseAnswer, error) {
	f := c.facts(c.run)
	return c.leases.Serve(api.Holder{Name: f.Name, RunID: f.RunID}, r)
}
