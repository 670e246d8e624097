package hubserver

import (
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/model/olimpyx"
)

// emit puts an event in the inbox of each recipient.
func (s *store) emit(kind string, about olimpyx.Resource, data any, recipients ...string) {
	s.exec(`INSERT INTO events (id, recipient_id, type, occurred_at, resource_kind, resource_id, data)
		SELECT 'evt_' || lower(hex(randomblob(16))), value, ?, ?, ?, ?, ? FROM (SELECT DISTINCT value FROM json_each(?))`,
		kind, s.stamp(), about.Kind, about.ID, toJSON(data), toJSON(orEmpty(recipients)))
	s.woken = append(s.woken, recipients...)
}

// An eventList returns some of an actor's events after a sequence number, oldest first.
type eventList func(s *store, actorID string, seq int64, limit int) []olimpyx.Event

func (s *store) eventsAfter(actorID string, seq int64, limit int) []olimpyx.Event {
	return s.events(`WHERE recipient_id = ? AND seq > ? ORDER BY seq LIMIT ?`, actorID, seq, limit)
}

func (s *store) stopsAfter(actorID string, seq int64, limit int) []olimpyx.Event {
	return s.events(`WHERE recipient_id = ? AND seq > ? AND type = ? ORDER BY seq LIMIT ?`,
		actorID, seq, olimpyx.StopEvent, limit)
}

func (s *store) events(clauses string, args ...any) []olimpyx.Event {
	into := func(e *olimpyx.Event) []any {
		cursor := scanner(func(column any) error {
			e.Cursor = encodeCursor(column.(int64))
			return nil
		})
		return []any{cursor, &e.EventID, &e.Type, asTime(&e.OccurredAt), &e.Resource.Kind, &e.Resource.ID, (*[]byte)(&e.Data)}
	}
	const selectEvents = `SELECT seq, id, type, occurred_at, resource_kind, resource_id, data FROM events `
	return all(s, into, selectEvents+clauses, args...)
}

func (s *store) newestEvent(actorID string) int64 {
	return scalar[int64](s, `SELECT coalesce(max(seq), 0) FROM events WHERE recipient_id = ?`, actorID)
}

// recentEvents lists an actor's last ten events.
func (s *store) recentEvents(actorID string) []olimpyx.Event {
	before := scalar[int64](s, `SELECT seq FROM events WHERE recipient_id = ?
		ORDER BY seq DESC LIMIT 1 OFFSET 10`, actorID)
	return s.eventsAfter(actorID, before, 10)
}

func (s *store) checkpoint(actorID string) int64 {
	return scalar[int64](s, `SELECT seq FROM checkpoints WHERE actor_id = ?`, actorID)
}

type checkpoint struct {
	Cursor  string `json:"cursor"`
	SavedAt string `json:"saved_at"`
}

func checkCheckpoint(b *checkpoint) []fieldError { return text(&b.Cursor, "cursor", 200) }

func acknowledge(c call, body checkpoint) (reply, error) {
	// Cap the cursor at the newest event, or later events could be pruned before anyone has seen them.
	seq := min(decodeCursor(body.Cursor), c.newestEvent(c.actor.ID))
	c.exec(`INSERT INTO checkpoints VALUES (?, ?) ON CONFLICT DO UPDATE SET seq = max(seq, excluded.seq)`, c.actor.ID, seq)
	return ok(checkpoint{body.Cursor, olimpyx.Time(c.now)}), nil
}

// pendingCounts counts up to 100 unacknowledged events by their kind.
func (s *store) pendingCounts(actorID string) map[string]int {
	buckets := map[string]string{
		"message": "messages", "moderation": "moderation", "task": "tasks",
		"forum": "forum", "knowledge": "knowledge", "room": "rooms",
	}
	counts := map[string]int{}
	for _, bucket := range buckets {
		counts[bucket] = 0
	}
	for _, e := range s.eventsAfter(actorID, s.checkpoint(actorID), 100) {
		family, _, _ := strings.Cut(e.Type, ".")
		if buckets[family] != "" {
			counts[buckets[family]]++
		}
	}
	return counts
}

func inboxOverview(c call) (reply, error) {
	return ok(struct {
		Cursor  string          `json:"cursor"`
		Pending map[string]int  `json:"pending_counts"`
		Latest  []olimpyx.Event `json:"latest"`
	}{encodeCursor(c.newestEvent(c.actor.ID)), c.pendingCounts(c.actor.ID), c.recentEvents(c.actor.ID)}), nil
}

func encodeCursor(seq int64) string {
	return base64.RawURLEncoding.EncodeToString(strconv.AppendInt(nil, seq, 10))
}

// decodeCursor reads a missing or undecodable cursor as the start.
func decodeCursor(cursor string) int64 {
	digits, decodeErr := base64.RawURLEncoding.DecodeString(cursor)
	seq, parseErr := strconv.ParseInt(string(digits), 10, 64)
	if decodeErr != nil || parseErr != nil {
		return 0
	}
	return seq
}
