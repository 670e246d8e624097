package inbox

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/belay/belay/internal/model/olimpyx"
)

// A real server can show an event after a later one, when the cursors have passed it (see wire.CommitLag).
// So the inbox notes which events it has read, and for a while after any news it reads that stretch again.
// If that finds one that it never read, it moves Handed back, and marks the others as had.

// maxRead bounds place.Read. Past it, the oldest stretch counts as settled.
const maxRead = maxAhead

// A sweeper is what Watch remembers between two readings of the unsettled stretch.
type sweeper struct {
	// newsAt is when a poll last brought events.
	newsAt time.Time
	// mark is what Handed was at markedAt. A CommitLag later, no event before it can still be on its way.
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
func (p *place) settle(cursor string) {
	p.Settled = furthest(p.Settled, cursor)
	p.Read = slices.DeleteFunc(p.Read, func(read string) bool { return position(read) <= position(p.Settled) })
}

func furthest(a, b string) string {
	if position(b) > position(a) {
		return b
	}
	return a
}

// sweep reads the unsettled stretch again, if there is one. After a fault, the next poll brings another sweep.
func (in *Inbox) sweep(ctx context.Context, s *sweeper) {
	in.mu.Lock()
	after, handed := in.Settled, in.Handed
	in.mu.Unlock()
	unsettled := position(after) < position(handed)
	if in.InOrder || !unsettled && time.Since(s.newsAt) > olimpyx.CommitLag {
		return
	}
	if s.mark == "" && unsettled {
		s.mark, s.markedAt = handed, time.Now()
	}
	final := s.mark != "" && time.Since(s.markedAt) >= olimpyx.CommitLag
	// Only Watch writes newest.
	for end := furthest(handed, in.newest); position(after) < position(end); {
		events, err := page(ctx, in.line.Once, after, 0)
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
		if in.stirFor(events) && position(after) >= position(handed) {
			break // The wake-up that is due reads the rest.
		}
	}
	if final {
		in.keep(func() { in.settle(s.mark) })
		s.mark = ""
	}
}

// recoverLate reports whether Handed has passed one of the events unread, and makes that due again if it can.
// It cannot while others are being handed over, or while a prompt with later ones is in doubt.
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
	in.keep(func() {
		late := in.passedUnread(events)
		if len(late) == 0 || in.typedUpTo() != in.Handed {
			return
		}
		for _, read := range in.Read {
			if position(read) <= position(in.Handed) {
				in.Ahead = append(in.Ahead, read)
			}
		}
		if slices.ContainsFunc(late, Event.stirs) {
			in.stirring = furthest(in.stirring, in.Handed)
		}
		in.Handed = in.Settled
		in.Typed, in.Tried, in.Tries = "", "", 0
		in.rewinds++
	})
	return true
}

// passedUnread returns those of the events that are for the agent, and that it will not get. The caller holds mu.
func (p *place) passedUnread(events []Event) []Event {
	return slices.DeleteFunc(slices.Clone(events), func(e Event) bool {
		at := position(e.Cursor)
		return e.is("agent") || at <= position(p.Settled) || at > position(p.Handed) || slices.Contains(p.Read, e.Cursor)
	})
}

// stirFor makes a wake-up due for any of the events that the poll's own cursor has passed.
// It reports whether one is due.
func (in *Inbox) stirFor(events []Event) (due bool) {
	in.update(func() {
		for _, e := range events {
			if e.stirs() && position(e.Cursor) > position(in.typedUpTo()) && !slices.Contains(in.Ahead, e.Cursor) {
				in.stirring = furthest(in.stirring, e.Cursor)
			}
		}
		due = position(in.stirring) > position(in.typedUpTo())
	})
	return due
}
