package hub

import (
	"encoding/base64"
	"net/http"
	"strconv"
	"time"

	"github.com/belay/belay/internal/wire"
)

func inboxEvents(c call, _ struct{}) (reply, error) {
	query := c.URL.Query()
	rows, err := c.tx.Query(`SELECT seq, id, type, occurred_at, resource_kind, resource_id, data FROM events
		WHERE recipient_id = ? AND seq > ? ORDER BY seq LIMIT ?`,
		c.agentID, decodeCursor(query.Get("after_cursor")), pageSize(query.Get("limit")))
	if err != nil {
		return reply{}, err
	}
	defer rows.Close()
	list := wire.Reply[[]wire.Event]{Data: []wire.Event{}, Page: &wire.Page{}}
	for rows.Next() {
		var e wire.Event
		var seq, at int64
		if err := rows.Scan(&seq, &e.EventID, &e.Type, &at, &e.Resource.Kind, &e.Resource.ID, (*[]byte)(&e.Data)); err != nil {
			return reply{}, err
		}
		e.Cursor, e.OccurredAt = encodeCursor(seq), wire.Time(time.Unix(0, at))
		list.Data, list.Page.NextCursor = append(list.Data, e), &e.Cursor
	}
	return reply{http.StatusOK, list}, rows.Err()
}

func newestCursor(c call) (string, error) {
	var seq int64
	err := c.tx.QueryRow(`SELECT coalesce(max(seq), 0) FROM events WHERE recipient_id = ?`, c.agentID).Scan(&seq)
	return encodeCursor(seq), err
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

func pageSize(limit string) int {
	n, err := strconv.Atoi(limit)
	if err != nil {
		return 50
	}
	return min(max(n, 1), 100)
}
