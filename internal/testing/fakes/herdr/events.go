package herdr

import (
	"bufio"
	"net"
	"strings"
	"time"
)

const (
	ringSize  = 512
	eventPoll = 100 * time.Millisecond
)

type event struct {
	Event string    `json:"event"`
	Data  eventData `json:"data"`
	seq   int
}

type eventData struct {
	Type        string `json:"type"`
	PaneID      string `json:"pane_id,omitempty"`
	TabID       string `json:"tab_id,omitempty"`
	WorkspaceID string `json:"workspace_id"`
}

func (s *StandIn) emit(data eventData) {
	s.emitted++
	s.ring = append(s.ring, event{Event: data.Type, Data: data, seq: s.emitted})
	s.ring = s.ring[max(0, len(s.ring)-ringSize):]
}

type subscribeParams struct {
	Subscriptions []struct{ Type string }
}

// subscribe takes dotted names, though the events come back with underscores.
func (s *StandIn) subscribe(params subscribeParams) (*result, *failure) {
	res := &result{Type: "subscription_started", subscribed: []string{}}
	for _, entry := range params.Subscriptions {
		res.subscribed = append(res.subscribed, strings.Replace(entry.Type, ".", "_", 1))
	}
	return res, nil
}

// stream replays the ring from its oldest entry, one line for each kind in
// each round, until the client hangs up or says anything more.
func (s *StandIn) stream(conn net.Conn, in *bufio.Reader, kinds []string) {
	_ = conn.SetReadDeadline(time.Time{})
	left := make(chan struct{})
	s.workers.Go(func() {
		_, _ = in.ReadByte()
		close(left)
	})
	seen := make([]int, len(kinds))
	for {
		select {
		case <-left:
			return
		case <-time.After(eventPoll):
		}
		for i, kind := range kinds {
			if e, ok := s.nextEvent(kind, seen[i]); ok {
				seen[i] = e.seq
				s.write(conn, "event", e)
			}
		}
	}
}

func (s *StandIn) nextEvent(kind string, after int) (event, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.ring {
		if e.seq > after && e.Event == kind {
			return e, true
		}
	}
	return event{}, false
}
