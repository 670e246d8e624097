package panehost

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/term/paneproto"
)

// A session is a named group of panes, with the taps and recordings of their output.
type session struct {
	host     *host
	name     string
	commands atomic.Uint64

	// lifeMu is held to add a pane and to end the session, before any other lock.
	lifeMu sync.Mutex
	ended  chan struct{}

	mu         sync.Mutex
	counters   map[string]int
	panes      map[string]*pane
	seq        uint64
	history    *backlog
	followers  map[*backlog]string // to the pane that each follows, or "" for all
	taps       map[string]*backlog
	recordings map[string]*recorded
}

// createPane starts a pane, and its session if that is new.
func (h *host) createPane(ctx context.Context, p paneproto.Params) (any, error) {
	defer proc.TrimSoon()
	if !paneproto.ValidName(p.Session) {
		return nil, paneproto.Refuse(paneproto.InvalidSessionName, p.Session)
	}
	if len(p.Argv) == 0 && p.Command == "" {
		return nil, paneproto.Refuse(paneproto.InvalidPaneCommand, "neither argv nor command is given")
	}
	size, err := sizeOf(p)
	if err != nil {
		return nil, err
	}
	s, fresh := h.lockSession(p.Session)
	defer s.lifeMu.Unlock()
	if p.Exclusive && !fresh {
		return nil, paneproto.Refuse(paneproto.SessionExists, p.Session)
	}
	pn, err := s.startPane(ctx, p, size)
	if err != nil {
		if fresh {
			s.end()
		}
		return nil, paneproto.Refuse(paneproto.PaneSpawnFailed, err.Error())
	}
	s.mu.Lock()
	s.panes[pn.id] = pn
	s.mu.Unlock()
	return pn.describe("open"), nil
}

// lockSession finds or makes a live session, and returns it with lifeMu held.
func (h *host) lockSession(name string) (s *session, fresh bool) {
	for {
		h.mu.Lock()
		s = h.sessions[name]
		if s == nil {
			s = &session{
				host: h, name: name, ended: make(chan struct{}), history: newBacklog(historyLimit),
				counters: map[string]int{}, panes: map[string]*pane{}, followers: map[*backlog]string{},
				taps: map[string]*backlog{}, recordings: map[string]*recorded{},
			}
			s.lifeMu.Lock()
			h.sessions[name] = s
			h.mu.Unlock()
			return s, true
		}
		h.mu.Unlock()
		s.lifeMu.Lock()
		if !closed(s.ended) {
			return s, false
		}
		s.lifeMu.Unlock()
	}
}

// nextID returns a new id, such as pane-1. s.mu must be held.
func (s *session) nextID(kind string) string {
	s.counters[kind]++
	return fmt.Sprintf("%s-%d", kind, s.counters[kind])
}

func (s *session) pane(id string) (*pane, error) {
	if id == "" {
		return nil, paneproto.Refuse(paneproto.MissingPane, "pane_id is missing")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if pn := s.panes[id]; pn != nil {
		return pn, nil
	}
	return nil, paneproto.Refuse(paneproto.PaneNotActive, id)
}

func (s *session) describe() paneproto.Session {
	d := s.host.describe(s.name)
	d.CommandCount = s.commands.Load()
	if closed(s.ended) {
		d.State = "terminated"
		d.DaemonAlive = false
	}
	return d
}

// remove hangs up a pane, waits for its process, and forgets it.
func (s *session) remove(pn *pane) {
	pn.hangUp()
	<-pn.ended
	pn.mu.Lock()
	pn.journal.remove()
	pn.mu.Unlock()
	s.mu.Lock()
	delete(s.panes, pn.id)
	s.mu.Unlock()
}

func (s *session) terminate() {
	s.lifeMu.Lock()
	defer s.lifeMu.Unlock()
	if !closed(s.ended) {
		s.end()
	}
}

// end closes the session's panes and recordings, and removes it from the host. s.lifeMu must be held.
func (s *session) end() {
	s.mu.Lock()
	panes := slices.Collect(maps.Values(s.panes))
	s.mu.Unlock()
	var closing sync.WaitGroup
	for _, pn := range panes {
		closing.Go(func() { s.remove(pn) })
	}
	closing.Wait()

	s.mu.Lock()
	for _, r := range s.recordings {
		r.stop()
	}
	close(s.ended)
	s.mu.Unlock()
	_ = os.Remove(s.host.dir.Session(s.name)) // stays if it holds a recording
	s.host.mu.Lock()
	delete(s.host.sessions, s.name)
	s.host.mu.Unlock()
}

// shutdown ends every session, so that no journal is left, and then the host.
func (h *host) shutdown() {
	h.mu.Lock()
	sessions := slices.Collect(maps.Values(h.sessions))
	h.mu.Unlock()
	var ending sync.WaitGroup
	for _, s := range sessions {
		ending.Go(s.terminate)
	}
	ending.Wait()
	h.stop()
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
