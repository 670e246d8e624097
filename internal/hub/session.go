package hub

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/belay/belay/internal/wire"
)

const (
	sessionLifetime = 24 * time.Hour
	superseded      = "superseded"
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
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	stored, err := scanSessions(h.db.QueryContext(ctx, selectSessions+`ORDER BY seq`))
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

func scanSession(row interface{ Scan(...any) error }) (s session, err error) {
	err = row.Scan(&s.id, &s.agentID, &s.fingerprint, &s.createdAt, &s.heartbeatAt, &s.endedAt, &s.endReason)
	return s, err
}

func scanSessions(rows *sql.Rows, err error) ([]session, error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var list []session
	for rows.Next() {
		s, err := scanSession(rows)
		if err != nil {
			return nil, err
		}
		list = append(list, s)
	}
	return list, rows.Err()
}

func (s session) expiresAt() time.Time { return time.Unix(0, s.createdAt).Add(sessionLifetime) }

func (s session) live(now time.Time) bool {
	return !s.endedAt.Valid && now.Before(s.expiresAt()) && now.Sub(time.Unix(0, s.heartbeatAt)) < wire.PresenceTimeout
}

// lossCode is the error code for the token of a session that is not live.
func (s session) lossCode() string {
	if s.endReason == superseded {
		return wire.CodeSuperseded
	}
	return wire.CodeExpired
}

func (s session) end(c call, reason string) error {
	_, err := c.tx.Exec(`UPDATE sessions SET ended_at = ?, end_reason = ? WHERE id = ?`, c.now.UnixNano(), reason, s.id)
	return err
}
