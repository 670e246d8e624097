package herdr

// Restart ends every process, and brings each pane back as a shell with the
// same id and label.
func (s *Server) Restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hangUp()
	for _, p := range s.panes {
		p.term.kill()
		s.becomeShell(p)
	}
	s.listen()
}

// Handoff performs a live handoff, and calls during while there is no socket. Processes
// are kept, but one that ends afterwards is replaced by a shell, with no event.
func (s *Server) Handoff(during func()) {
	s.mu.Lock()
	s.hangUp()
	for _, p := range s.panes {
		p.handedOff = true
		p.sidebar = sidebar{}
	}
	s.mu.Unlock()
	during()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listen()
}

// SetProtocol changes the protocol version that ping reports, and nothing else.
func (s *Server) SetProtocol(protocol int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.protocol = protocol
}

// DropReports makes the pane ignore state reports, as a real pane does once herdr's
// own integration has registered a session on it.
func (s *Server) DropReports(paneID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pane(paneID).sidebar.deaf = true
}

// Calls counts the requests so far for a method.
func (s *Server) Calls(method string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[method]
}

// Pane is what a person sees of a pane in herdr's sidebar.
type Pane struct {
	ID, Workspace, Tab string
	// Agent is the name shown. Status is herdr's status, and State is the word shown for it.
	Agent, Status, State string
}

// Panes lists the panes, oldest first.
func (s *Server) Panes() []Pane {
	s.mu.Lock()
	defer s.mu.Unlock()
	var panes []Pane
	for _, p := range s.panes {
		status := p.sidebar.status()
		panes = append(panes, Pane{
			ID: p.id, Workspace: p.workspace.label, Tab: p.tabLabel,
			Agent: p.sidebar.displayAgent, Status: status, State: p.sidebar.word(status),
		})
	}
	return panes
}
