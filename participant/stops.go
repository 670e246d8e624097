package participant

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/model/olimpyx"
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
	from := readCursor(o.Cursor, s.record.AgentID).StopsHandled
	if o.Operator && newest != "" {
		from = newest
	}
	reached, more, err := s.scanInbox(ctx, from)
	if err != nil {
		return err
	}
	if more {
		if err := s.keepCursor(o.Cursor, reached); err != nil {
			return err
		}
		return &hubError{text: fmt.Sprintf("the inbox has over %d pages to check for a stop", maxPages), temporary: true}
	}
	if s.record.endpoint().embedded() {
		return s.keepCursor(o.Cursor, reached)
	}
	s.doubt = &doubt{file: o.Cursor, from: from, reached: reached, until: time.Now().Add(olimpyx.CommitLag)}
	return s.keepCursor(o.Cursor, from)
}

func (s *Session) keepCursor(path, stopsHandled string) error {
	kept := readCursor(path, s.record.AgentID)
	if kept.StopsHandled == stopsHandled {
		return nil
	}
	kept.StopsHandled = stopsHandled
	return atomicfile.WriteJSON(path, kept)
}

// A doubt is a stretch of a real server's inbox in which Begin found no stop, though one may have been on its way.
// Such a stop does not end the new session, and its cursor may be below one that Begin saw.
type doubt struct {
	file          string
	from, reached string
	until         time.Time
}

// recheckStops reads that stretch again. Once no event can still be on its way, it moves the kept cursor past it.
// A fault only leaves the doubt to the next heartbeat, or to the next Begin.
func (s *Session) recheckStops(ctx context.Context) error {
	if s.doubt == nil {
		return nil
	}
	final := !time.Now().Before(s.doubt.until)
	_, _, err := s.scanInbox(ctx, s.doubt.from)
	if SignalOf(err) != "" {
		return err
	}
	if err == nil && final && s.keepCursor(s.doubt.file, s.doubt.reached) == nil {
		s.doubt = nil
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
		events, err := call[[]olimpyx.Event](ctx, hub, request{path: "/v1/inbox/events?" + query.Encode(), token: s.record.Token})
		switch {
		case err != nil:
			return "", false, err
		case events == nil:
			return "", false, hub.garbled()
		case len(events) == 0:
			return after, false, nil
		case slices.ContainsFunc(events, func(e olimpyx.Event) bool { return e.Type == olimpyx.StopEvent }):
			return "", false, stopRequested()
		}
		next := events[len(events)-1].Cursor
		if next == after || !olimpyx.IsIdent(next) {
			return "", false, hub.garbled()
		}
		after = next
	}
	return after, true, nil
}

func stopRequested() error {
	return signalled(StopRequested, "the agent's owner has asked it to stop")
}

// CheckAccess fails with any signal that the hub has for an agent with no
// session. The embedded hub holds the call for up to wait, and tells of a stop
// too. A real server answers at once, and tells of a stop only through [Begin].
func CheckAccess(ctx context.Context, id Identity, o Options, wait time.Duration) error {
	if id.token == nil {
		return errors.New("it takes a loaded identity to check access")
	}
	hub := locate(id.ServerURL, id.home)
	if !hub.embedded() {
		_, err := hub.exchange(ctx, request{path: "/v1/limits", token: *id.token})
		return ofAgentRoute(err)
	}
	query := url.Values{"after_cursor": {readCursor(o.Cursor, id.AgentID).StopsHandled}}
	stops, err := call[[]olimpyx.Event](ctx, hub, request{path: olimpyx.StopsPath + "?" + query.Encode(), token: *id.token, wait: wait})
	if len(stops) > 0 {
		return stopRequested()
	}
	return ofAgentRoute(err)
}
