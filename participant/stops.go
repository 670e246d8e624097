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
	// maxPages bounds how much of the inbox one Begin reads. The next Begin continues from there.
	maxPages = 100
)

// A cursor is what is kept of an agent's inbox across runs.
type cursor struct {
	Version int    `json:"version"`
	AgentID string `json:"agent_id"`
	// StopsHandled is the event up to which the inbox holds no unhandled stop.
	StopsHandled string `json:"stops_handled"`
}

// readCursor starts from the first event if the file is missing, is damaged or belongs
// to another agent. That may repeat a stop, but cannot lose one.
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
	s.late = &lateStops{file: o.Cursor, from: from, reached: reached, until: time.Now().Add(olimpyx.CommitLag)}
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

// lateStops is a range of a real server's inbox in which Begin found no stop, but in which one may still appear.
// Such a late stop does not end the new session, and its cursor may be lower than one that Begin saw.
type lateStops struct {
	file          string
	from, reached string
	until         time.Time
}

// recheckStops reads that range again. Once no late event can appear, it moves the stored cursor past the range.
// If the hub cannot be read, the next heartbeat or the next Begin checks again.
func (s *Session) recheckStops(ctx context.Context) error {
	if s.late == nil {
		return nil
	}
	final := !time.Now().Before(s.late.until)
	_, _, err := s.scanInbox(ctx, s.late.from)
	if SignalOf(err) != "" {
		return err
	}
	if err != nil || !final {
		return nil //nolint:nilerr // the next heartbeat looks again
	}
	if err := s.keepCursor(s.late.file, s.late.reached); err == nil {
		s.late = nil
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
		req := request{path: "/v1/inbox/events?" + query.Encode(), token: s.record.Token}
		events, err := call[[]olimpyx.Event](ctx, hub, req)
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
		return asAgentRouteError(err)
	}
	query := url.Values{"after_cursor": {readCursor(o.Cursor, id.AgentID).StopsHandled}}
	req := request{path: olimpyx.StopsPath + "?" + query.Encode(), token: *id.token, wait: wait}
	stops, err := call[[]olimpyx.Event](ctx, hub, req)
	if len(stops) > 0 {
		return stopRequested()
	}
	return asAgentRouteError(err)
}
