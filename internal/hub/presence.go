package hub

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/belay/belay/internal/wire"
)

const sessionsPerAgent = 3

var errNotOwnSession = refuse(http.StatusForbidden, wire.CodeForbidden, "the token is another session's")

func begin(c call, body wire.Begin) (reply, error) {
	key := c.Header.Get("Idempotency-Key")
	if !isKey(key) {
		return reply{}, refuse(http.StatusBadRequest, "idempotency_key_required", "send an Idempotency-Key of 1 to 128 characters")
	}
	answer := wire.Begun{
		HeartbeatSeconds: int(wire.HeartbeatInterval / time.Second),
		PresenceSeconds:  int(wire.PresenceTimeout / time.Second),
	}
	fingerprint := hash(fmt.Sprintf("%q %q %q %d", body.InstallationID, body.Host.Kind, body.Host.Version, body.PersonaRevision))
	status := http.StatusCreated
	s, err := begunWith(c, key)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		answer.Token = new(newToken())
		s, err = addSession(c, key, *answer.Token, fingerprint)
	case err == nil && !bytes.Equal(s.fingerprint, fingerprint):
		err = refuse(http.StatusConflict, "idempotency_conflict", "the key was used for another request")
	case err == nil:
		status, answer.TokenStatus, answer.Live = http.StatusOK, "already_issued", new(s.live(c.now))
	}
	if err != nil {
		return reply{}, err
	}
	answer.SessionID, answer.ExpiresAt = s.id, wire.Time(s.expiresAt())
	answer.InboxCursor, err = newestCursor(c)
	return data(status, answer), err
}

func begunWith(c call, key string) (session, error) {
	return scanSession(c.tx.QueryRow(selectSessions+`WHERE agent_id = ? AND begin_key = ?`, c.agentID, key))
}

func addSession(c call, key, token string, fingerprint []byte) (session, error) {
	var cancelled bool
	err := c.tx.QueryRow(`SELECT count(*) FROM cancelled_begins WHERE agent_id = ? AND begin_key = ?`, c.agentID, key).Scan(&cancelled)
	if err != nil {
		return session{}, err
	}
	if cancelled {
		return session{}, refuse(http.StatusConflict, "begin_cancelled", "this begin was ended before it arrived")
	}
	if err := makeRoom(c); err != nil {
		return session{}, err
	}
	s := session{id: newID("ses"), createdAt: c.now.UnixNano()}
	_, err = c.tx.Exec(`INSERT INTO sessions (id, agent_id, token_hash, begin_key, fingerprint, created_at, heartbeat_at)
		VALUES (?, ?, ?, ?, ?, ?, ?)`, s.id, c.agentID, hash(token), key, fingerprint, s.createdAt, s.createdAt)
	return s, err
}

// makeRoom ends the agent's oldest live sessions until one more fits.
func makeRoom(c call) error {
	open, err := scanSessions(c.tx.Query(selectSessions+`WHERE agent_id = ? AND ended_at IS NULL ORDER BY seq`, c.agentID))
	if err != nil {
		return err
	}
	live := slices.DeleteFunc(open, func(s session) bool { return !s.live(c.now) })
	for ; len(live) >= sessionsPerAgent; live = live[1:] {
		if err := live[0].end(c, superseded); err != nil {
			return err
		}
	}
	return nil
}

func heartbeat(c call, _ wire.Heartbeat) (reply, error) {
	if c.PathValue("id") != c.session.id {
		return reply{}, errNotOwnSession
	}
	_, err := c.tx.Exec(`UPDATE sessions SET heartbeat_at = ? WHERE id = ?`, c.now.UnixNano(), c.session.id)
	return data(http.StatusOK, wire.Beaten{
		SessionID: c.session.id, ServerTime: wire.Time(c.now), NextHeartbeatAt: wire.Time(c.now.Add(wire.HeartbeatInterval)),
	}), err
}

func end(c call, body wire.End) (reply, error) {
	if c.PathValue("id") != c.session.id {
		return reply{}, errNotOwnSession
	}
	return data(http.StatusOK, wire.Ended{SessionID: c.session.id, EndedAt: wire.Time(c.now)}), c.session.end(c, body.Reason)
}

// endByKey is for a client that died before it could keep a session's token.
// Its begin may still be on the way, so a key with no session is barred.
func endByKey(c call, body wire.EndByKey) (reply, error) {
	s, err := begunWith(c, body.BeginKey)
	answer := wire.EndedByKey{BeginKey: body.BeginKey, SessionID: s.id}
	switch {
	case errors.Is(err, sql.ErrNoRows):
		_, err = c.tx.Exec(`INSERT OR IGNORE INTO cancelled_begins VALUES (?, ?)`, c.agentID, body.BeginKey)
	case err == nil && s.live(c.now):
		err = s.end(c, body.Reason)
	case err == nil:
		answer.LossCode = s.lossCode()
	}
	return data(http.StatusOK, answer), err
}
