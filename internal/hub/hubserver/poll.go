package hubserver

import (
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/model/olimpyx"
)

// maxWait is how many seconds a poll is held at most. Over a network, a proxy may give up on a longer one.
func maxWait(r *http.Request) int {
	if _, local := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr); local {
		return int(olimpyx.LongestHold / time.Second)
	}
	return 30
}

// bells tell held polls that their actor has a new event, or has lost a session.
type bells struct {
	mu      sync.Mutex
	byActor map[string]chan struct{}
}

// next returns a channel that the actor's next ring closes.
func (b *bells) next(actorID string) <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byActor == nil {
		b.byActor = map[string]chan struct{}{}
	}
	if b.byActor[actorID] == nil {
		b.byActor[actorID] = make(chan struct{})
	}
	return b.byActor[actorID]
}

func (b *bells) ring(actorIDs []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range actorIDs {
		if bell := b.byActor[id]; bell != nil {
			close(bell)
			delete(b.byActor, id)
		}
	}
}

var preferWait = lazy.Regexp(`(?i)(?:^|[ ,;])wait *= *(\d+)`)

// poll is a route that lists events. If there are none and the caller prefers to wait,
// it holds the request until there are, the caller loses access, or the wait is over.
func (h *Hub) poll(a access, list eventList) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { h.hold(w, r, a, list) }
}

func (h *Hub) hold(w http.ResponseWriter, r *http.Request, a access, list eventList) {
	deadline := time.Now()
	if m := preferWait().FindStringSubmatch(r.Header.Get("Prefer")); m != nil {
		seconds, _ := strconv.Atoi(m[1]) // too many digits give the largest int
		seconds = min(seconds, maxWait(r))
		deadline = deadline.Add(time.Duration(seconds) * time.Second)
		_ = http.NewResponseController(w).SetWriteDeadline(deadline.Add(time.Minute)) // a server's own may be sooner
		w.Header().Set("Preference-Applied", fmt.Sprintf("wait=%d", seconds))
	}
	for {
		var bell <-chan struct{}
		pause, lapses := time.Until(deadline), false
		answer, err := h.answer(r, a, func(c call) (reply, error) {
			events := list(c.store, c.actor.ID, decodeCursor(c.param("after_cursor")), c.pageSize())
			if len(events) > 0 {
				next := &olimpyx.Page{NextCursor: &events[len(events)-1].Cursor}
				return reply{http.StatusOK, olimpyx.Reply[[]olimpyx.Event]{Data: events, Page: next}}, nil
			}
			// Transactions take turns, so any that this one has not seen rings this bell.
			if bell = h.bells.next(c.actor.ID); c.kind == sessionToken && c.session.lapsesAt().Sub(c.now) <= pause {
				pause, lapses = c.session.lapsesAt().Sub(c.now), true
			}
			return onePage(events), nil
		})
		if err != nil || bell == nil || pause <= 0 {
			writeReply(w, answer, err)
			return
		}
		select {
		case <-bell:
		case <-time.After(pause):
			if !lapses { // no bell has rung, so the answer stands
				writeReply(w, answer, nil)
				return
			}
		case <-r.Context().Done():
			writeReply(w, answer, nil)
			return
		}
	}
}
