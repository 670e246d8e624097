package inbox

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/belay/belay/internal/model/olimpyx"
)

// A real server can show an event after a later one, when the cursors have already passed it (see
// olimpyx.CommitLag). So the inbox records which events it has read, and for a while after any new event
// it reads that range again. If it finds an event that it never read, it moves Delivered back, and adds the
// events that were already received to Ahead.

// maxRead bounds state.Read. Past that many, the oldest events count as settled.
const maxRead = maxAhead

// A sweeper is what Watch remembers between two sweeps of the range in which late events may appear.
type sweeper struct {
	// newsAt is when a poll last brought events.
	newsAt time.Time
	// mark is what Delivered was at markedAt. A CommitLag later, no event before it can still be on its way.
	mark     string
	markedAt time.Time
}

// noteRead records events that a listener or a wake-up has read. The caller holds mu.
func (in *Inbox) noteRead(events []Event) {
	if in.InOrder {
		return
	}
	for _, e := range events {
		if position(e.Cursor) > position(in.Settled) && !slices.Contains(in.Read, e.Cursor) {
			in.Read = append(in.Read, e.Cursor)
		}
	}
	if over := len(in.Read) - maxRead; over > 0 {
		slices.SortFunc(in.Read, func(a, b string) int { return cmp.Compare(position(a), position(b)) })
		in.settle(in.Read[over-1])
	}
}

// settle gives up looking for late events up to a cursor. The caller holds mu.
func (p *state) settle(cursor string) {
	p.Settled = furthest(p.Settled, cursor)
	p.Read = slices.DeleteFunc(p.Read, func(read string) bool { return position(read) <= position(p.Settled) })
}

func furthest(a, b string) string {
	if position(b) > position(a) {
		return b
	}
	return a
}

// sweep looks for late events between Settled and the newest event. If it fails, the next poll sweeps again.
func (in *Inbox) sweep(ctx context.Context, s *sweeper) {
	in.mu.Lock()
	after, delivered := in.Settled, in.Delivered
	in.mu.Unlock()
	unsettled := position(after) < position(delivered)
	if in.InOrder || !unsettled && time.Since(s.newsAt) > olimpyx.CommitLag {
		return
	}
	if s.mark == "" && unsettled {
		s.mark, s.markedAt = delivered, time.Now()
	}
	final := s.mark != "" && time.Since(s.markedAt) >= olimpyx.CommitLag
	// Only Watch writes newest.
	end := furthest(delivered, in.newest)
	for position(after) < position(end) {
		events, err := page(ctx, in.conn.Once, after, 0)
		if err != nil {
			return
		}
		if len(events) == 0 {
			break
		}
		if in.recoverLate(events) {
			s.mark = ""
			return
		}
		after = last(events)
		wakeDue := in.scheduleWake(events)
		if wakeDue && position(after) >= position(delivered) {
			break // The wake-up that is due reads the rest.
		}
	}
	if final {
		in.save(func() { in.settle(s.mark) })
		s.mark = ""
	}
}

// recoverLate reports whether Delivered has passed one of the events without reading it, and if so moves Delivered
// back. It cannot do that while other events are being delivered, or while a prompt is unconfirmed.
func (in *Inbox) recoverLate(events []Event) bool {
	in.mu.Lock()
	found := len(in.passedUnread(events)) > 0
	in.mu.Unlock()
	if !found {
		return false
	}
	select {
	case in.turn <- struct{}{}:
		defer in.endTurn()
	default:
		return true
	}
	in.save(func() {
		late := in.passedUnread(events)
		if len(late) == 0 || in.typedUpTo() != in.Delivered {
			return
		}
		for _, read := range in.Read {
			if position(read) <= position(in.Delivered) {
				in.Ahead = append(in.Ahead, read)
			}
		}
		if slices.ContainsFunc(late, Event.wakes) {
			in.wakeFor = furthest(in.wakeFor, in.Delivered)
		}
		in.Delivered = in.Settled
		in.Typed, in.Tried, in.Tries = "", "", 0
		in.rewinds++
	})
	return true
}

// passedUnread returns the events that are for the agent, but that Delivered has passed unread. The caller holds mu.
func (p *state) passedUnread(events []Event) []Event {
	return slices.DeleteFunc(slices.Clone(events), func(e Event) bool {
		at := position(e.Cursor)
		return e.is("agent") || at <= position(p.Settled) || at > position(p.Delivered) || slices.Contains(p.Read, e.Cursor)
	})
}

// scheduleWake schedules a wake-up for any of the events that needs one, since the poll may have missed them.
// It reports whether a wake-up is due.
func (in *Inbox) scheduleWake(events []Event) (due bool) {
	in.update(func() {
		for _, e := range events {
			if e.wakes() && position(e.Cursor) > position(in.typedUpTo()) && !slices.Contains(in.Ahead, e.Cursor) {
				in.wakeFor = furthest(in.wakeFor, e.Cursor)
			}
		}
		due = position(in.wakeFor) > position(in.typedUpTo())
	})
	return due
}
