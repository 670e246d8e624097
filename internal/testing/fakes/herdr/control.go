package herdr

func (s *StandIn) restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hangUp()
	for _, p := range s.panes {
		p.term.kill()
		s.becomeShell(p)
	}
	s.killed = false
	s.listen()
}

// kill sends no signal: the kernel hangs up on the panes.
func (s *StandIn) kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hangUp()
	s.killed = true
	for _, p := range s.panes {
		_ = p.term.master.Close()
	}
}

func (s *StandIn) handoff() { s.HandoffWith(func() {}) }

// HandoffWith performs a live handoff, and calls during while there is no socket.
func (s *StandIn) HandoffWith(during func()) {
	s.mu.Lock()
	s.hangUp()
	for _, p := range s.panes {
		p.handedOff, p.oldIDs = true, nil
		p.sidebar = sidebar{}
	}
	s.mu.Unlock()
	during()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listen()
}

// Refuse answers the next call of a method with an error, and does not run it. herdr says
// server_unavailable while it stops or hands over, and invalid_request to a method that it does not have.
func (s *StandIn) Refuse(method, code string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusals[method] = append(s.refusals[method], code)
}

// SetProtocol changes the protocol version that ping reports, and nothing else.
func (s *StandIn) SetProtocol(protocol int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.protocol = protocol
}

// DropReports makes the pane ignore state reports, as a real pane does once herdr's
// own integration has registered a session on it.
func (s *StandIn) DropReports(paneID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pane(paneID).sidebar.deaf = true
}

// Calls counts the requests so far for a method.
func (s *StandIn) Calls(method string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[method]
}
