package hubserver

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/model/olimpyx"
)

const (
	sessionLifetime = 24 * time.Hour
	// These end reasons have their own error codes; see lossCode.
	superseded = "superseded"
	ownerStop  = "owner_stop"
)

// Session is what the hub knows of one session. One that merely expired is not
// Live, and has no EndedAt or EndReason.
type Session struct {
	ID      string
	AgentID string
	Live    bool
	// EndedAt is when the request that ended it arrived.
	EndedAt   time.Time
	EndReason string
}

// Sessions lists every session, oldest first.
func (h *Hub) Sessions(ctx context.Context) ([]Session, error) {
	var stored []session
	err := h.transact(ctx, true, func(s *store) error {
		stored = all(s, sessionColumns, selectSessions+`ORDER BY seq`)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("cannot list the hub's sessions: %w", err)
	}
	now := time.Now()
	list := make([]Session, len(stored))
	for i, s := range stored {
		list[i] = Session{ID: s.id, AgentID: s.agentID, Live: s.live(now), EndReason: s.endReason}
		if s.endedAt.Valid {
			list[i].EndedAt = time.Unix(0, s.endedAt.Int64)
		}
	}
	return list, nil
}

// A session is a row of the table sessions.
type session struct {
	id, agentID            string
	fingerprint            []byte
	createdAt, heartbeatAt int64
	endedAt                sql.NullInt64
	endReason              string
}

const selectSessions = `SELECT id, agent_id, fingerprint, created_at, heartbeat_at, ended_at, end_reason FROM sessions `

func sessionColumns(s *session) []any {
	return []any{&s.id, &s.agentID, &s.fingerprint, &s.createdAt, &s.heartbeatAt, &s.endedAt, &s.endReason}
}

func (s session) expiresAt() time.Time { return time.Unix(0, s.createdAt).Add(sessionLifetime) }

// lapsesAt is when the session stops being live, unless it gets a heartbeat or is ended first.
func (s session) lapsesAt() time.Time {
	return time.Unix(0, min(s.createdAt+int64(sessionLifetime), s.heartbeatAt+int64(olimpyx.PresenceTimeout)))
}

func (s session) live(now time.Time) bool { return !s.endedAt.Valid && now.Before(s.lapsesAt()) }

// lossCode is the error code for the token of a session that is not live.
func (s session) lossCode() string {
	switch s.endReason {
	case ownerStop:
		return olimpyx.CodeStopped
	case superseded:
		return olimpyx.CodeSuperseded
	}
	return olimpyx.CodeExpired
}

// openSessions lists an agent's sessions that have not been ended, including lapsed ones, oldest first.
func (s *store) openSessions(agentID string) []session {
	return all(s, sessionColumns, selectSessions+`WHERE agent_id = ? AND ended_at IS NULL ORDER BY seq`, agentID)
}

func (s *store) endSession(which session, reason string) {
	s.exec(`UPDATE sessions SET ended_at = ?, end_reason = ? WHERE id = ?`, s.stamp(), reason, which.id)
	s.woken = append(s.woken, which.agentID)
}

// endSessions ends all that openSessions lists, and returns their ids.
func (s *store) endSessions(agentID, reason string) []string {
	ids := []string{}
	for _, open := range s.openSessions(agentID) {
		s.endSession(open, reason)
		ids = append(ids, open.id)
	}
	return ids
}

// whyOver explains why a session is not live. After a stop it includes the owner's
// reason, since a stopped session can no longer read that in the inbox.
func (s *store) whyOver(over session) string {
	if over.endReason != ownerStop {
		return "the session is over"
	}
	reason := scalar[string](s, `SELECT coalesce(data ->> 'reason', '') FROM events
		WHERE recipient_id = ? AND type = ? AND occurred_at = ?`,
		over.agentID, olimpyx.StopEvent, over.endedAt.Int64)
	return strings.TrimSuffix("the agent's owner stopped it: "+reason, ": ")
}
