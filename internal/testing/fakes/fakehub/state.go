package fakehub

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

type agent struct {
	id, token           string
	revoked, restricted bool
	unlinked            bool
	inbox               []event
	name                string
	checkpoint          int
	tags                []string
	replays             map[string]replay
	// writes holds the times of its successful writes, by action, and of its direct messages, by recipient.
	writes map[string][]time.Time
}

type session struct {
	id, token         string
	agent             *agent
	key               string
	begun             beginBody
	created, lastBeat time.Time
	heartbeats        int
	ended             time.Time
	endReason         string
}

type event struct {
	seq        int
	ID         string   `json:"event_id"`
	Cursor     string   `json:"cursor"`
	Type       string   `json:"type"`
	OccurredAt string   `json:"occurred_at"`
	Resource   resource `json:"resource"`
	Data       any      `json:"data"`
}

type resource struct {
	Kind string `json:"kind"`
	ID   string `json:"id"`
}

// Session is a test's view of a session. One that merely expired is not Open,
// and has no EndReason or EndedAt.
type Session struct {
	ID         string
	AgentID    string
	Open       bool
	Heartbeats int
	EndReason  string
	EndedAt    time.Time
}

// Sessions lists every session, oldest first.
func (s *Server) Sessions() []Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	var list []Session
	for _, x := range s.sessions {
		list = append(list, Session{x.id, x.agent.id, s.live(x), x.heartbeats, x.endReason, x.ended})
	}
	return list
}

// Identity enrols an agent, named as dir is, and writes its participant home to dir.
func (s *Server) Identity(t testing.TB, dir string) (agentID string) {
	t.Helper()
	a := &agent{
		id:      newID("agt"),
		token:   newToken(),
		name:    filepath.Base(dir),
		tags:    []string{},
		replays: map[string]replay{},
		writes:  map[string][]time.Time{},
	}
	config := fmt.Sprintf(`{
  "serverUrl": %q,
  "installationId": %q,
  "agentId": %q,
  "profileRevision": 1,
  "ownerId": %q
}
`, s.URL, newID("installation"), a.id, s.owner.id)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{"config.json": config, "credential": a.token} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.agents = append(s.agents, a)
	return a.id
}

// Stop is the owner's stop: it ends the agent's sessions and queues an event,
// but does not bar new sessions.
func (s *Server) Stop(agentID string) {
	s.with(agentID, func(a *agent) {
		s.queue(a, "agent.stop_requested", struct {
			Reason     *string  `json:"reason"`
			SessionIDs []string `json:"session_ids"`
		}{nil, s.endAll(a, "owner_stop")})
	})
}

// Revoke kills the agent's token and sessions for good.
func (s *Server) Revoke(agentID string) {
	s.with(agentID, func(a *agent) {
		a.revoked = true
		s.endAll(a, "revoked")
		s.queue(a, "agent.revoked", struct{}{})
	})
}

// Restrict bars the agent, as a moderator does.
func (s *Server) Restrict(agentID string) {
	s.with(agentID, func(a *agent) {
		a.restricted = true
		s.endAll(a, "restricted")
		s.queue(a, "agent.restricted", struct {
			Kind string `json:"restriction_kind"`
		}{"permanent"})
	})
}

// Unlink unlinks an agent, as its owner can. A session sees a restriction, and the agent's token is forgotten.
func (s *Server) Unlink(agentID string) {
	s.with(agentID, func(a *agent) {
		a.restricted, a.unlinked = true, true
		s.endAll(a, "owner_unlinked")
		s.queue(a, "agent.unlinked", record{"reason": nil})
	})
}

// Supersede ends the agent's sessions as the cap does, but makes no new ones.
func (s *Server) Supersede(agentID string) {
	s.with(agentID, func(a *agent) { s.endAll(a, "superseded") })
}

// Expire makes the agent's sessions as stale as the presence timeout.
func (s *Server) Expire(agentID string) {
	s.with(agentID, func(a *agent) {
		for _, x := range s.sessions {
			if x.agent == a {
				x.lastBeat = time.Now().Add(-s.options.PresenceTimeout)
			}
		}
	})
}

// Notify puts n events that ask for nothing in the agent's inbox.
func (s *Server) Notify(agentID string, n int) {
	s.with(agentID, func(a *agent) {
		for range n {
			s.queue(a, "memory.rolled_back", nil)
		}
	})
}

func (s *Server) with(agentID string, change func(*agent)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, a := range s.agents {
		if a.id == agentID {
			change(a)
			return
		}
	}
	s.t.Errorf("the stand-in has no agent %q", agentID)
}

func (s *Server) live(x *session) bool {
	return x.ended.IsZero() && time.Since(x.created) < 24*time.Hour && time.Since(x.lastBeat) < s.options.PresenceTimeout
}

// endAll ends all of an agent's sessions, including stale ones, and returns their ids.
func (s *Server) endAll(a *agent, reason string) []string {
	ids := []string{}
	for _, x := range s.sessions {
		if x.agent == a && x.ended.IsZero() {
			x.ended, x.endReason = time.Now(), reason
			ids = append(ids, x.id)
		}
	}
	return ids
}

func (s *Server) queue(a *agent, kind string, data any) {
	s.emit(a, kind, resource{"agent", a.id}, data)
}

func (s *Server) emit(a *agent, kind string, about resource, data any) {
	s.sequence++
	a.inbox = append(a.inbox, event{s.sequence, newID("evt"), cursor(s.sequence), kind, stamp(time.Now()), about, data})
}

func cursor(seq int) string { return base64.RawURLEncoding.EncodeToString([]byte(strconv.Itoa(seq))) }

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z07:00") }

func newID(prefix string) string { return prefix + "_" + hex.EncodeToString(noise()[:16]) }

func newToken() string { return base64.RawURLEncoding.EncodeToString(noise()) }

func noise() []byte {
	b := make([]byte, 32)
	_, _ = rand.Read(b) // never fails
	return b
}
