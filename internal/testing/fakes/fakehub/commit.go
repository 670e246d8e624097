package fakehub

import "slices"

// Uncommitted runs write, and keeps the events that it makes out of every inbox until commit is called.
// The real server numbers an event at its insert and shows it at its commit, so a later one can be seen first.
func (s *Server) Uncommitted(write func()) (commit func()) {
	s.mu.Lock()
	before := s.sequence
	s.mu.Unlock()
	write()

	s.mu.Lock()
	defer s.mu.Unlock()
	held := map[*agent][]event{}
	for _, a := range s.agents {
		if i := slices.IndexFunc(a.inbox, func(e event) bool { return e.seq > before }); i >= 0 {
			held[a] = slices.Clone(a.inbox[i:])
			a.inbox = a.inbox[:i]
		}
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for a, events := range held {
			a.inbox = append(a.inbox, events...)
			slices.SortFunc(a.inbox, func(x, y event) int { return x.seq - y.seq })
		}
	}
}
