package participant

import (
	"context"
	"fmt"
	"net/url"
	"slices"

	"github.com/belay/belay/internal/atomicfile"
	"github.com/belay/belay/internal/wire"
)

const (
	cursorVersion = 1
	// maxPages bounds one Begin. The next goes on where it left off.
	maxPages = 100
)

// A cursor is what is kept of an agent's inbox across runs.
type cursor struct {
	Version int    `json:"version"`
	AgentID string `json:"agent_id"`
	// StopsHandled is the event up to which the inbox holds no unhandled stop.
	StopsHandled string `json:"stops_handled"`
}

// readCursor starts from the first event if the file is missing, damaged or
// another agent's: that may repeat a stop, but cannot lose one.
func readCursor(path, agentID string) cursor {
	var c cursor
	if err := atomicfile.ReadJSON(path, &c); err != nil || c.Version != cursorVersion || c.AgentID != agentID {
		return cursor{Version: cursorVersion, AgentID: agentID}
	}
	return c
}

// checkStops fails if the inbox holds an unhandled stop. The hub keeps no flag
// for a stop, so one that came between sessions is found only here. newest is
// the last event before this session.
func (s *Session) checkStops(ctx context.Context, o Options, newest string) error {
	kept := readCursor(o.Cursor, s.record.AgentID)
	from := kept.StopsHandled
	if o.Operator && newest != "" {
		from = newest
	}
	reached, more, err := s.scanInbox(ctx, from)
	if err != nil {
		return err
	}
	if reached != kept.StopsHandled {
		kept.StopsHandled = reached
		if err := atomicfile.WriteJSON(o.Cursor, kept); err != nil {
			return err
		}
	}
	if more {
		return &hubError{text: fmt.Sprintf("the inbox has over %d pages to check for a stop", maxPages), temporary: true}
	}
	return nil
}

// scanInbox reads on from a cursor, and fails at a stop.
func (s *Session) scanInbox(ctx context.Context, after string) (reached string, more bool, err error) {
	hub := s.record.endpoint()
	for range maxPages {
		query := url.Values{"limit": {"100"}}
		if after != "" {
			query.Set("after_cursor", after)
		}
		events, err := call[[]wire.Event](ctx, hub, request{path: "/v1/inbox/events?" + query.Encode(), token: s.record.Token})
		switch {
		case err != nil:
			return "", false, err
		case events == nil:
			return "", false, hub.garbled()
		case len(events) == 0:
			return after, false, nil
		case slices.ContainsFunc(events, func(e wire.Event) bool { return e.Type == "agent.stop_requested" }):
			return "", false, signalled(StopRequested, "the agent's owner has asked it to stop")
		}
		next := events[len(events)-1].Cursor
		if next == after || !wire.IsIdent(next) {
			return "", false, hub.garbled()
		}
		after = next
	}
	return after, true, nil
}
