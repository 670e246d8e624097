package hubserver

import (
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/olimpyx"
)

// maxWait is the most seconds that a poll is held. It is less over a network, where a proxy may time out.
func maxWait(r *http.Request) int {
	if _, local := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr); local {
		return int(olimpyx.LongestHold / time.Second)
	}
	return 30
}

// waiters wakes the long polls of an actor that has a new event or has lost a session.
type waiters struct {
	byActor sync.Map // of *wait.Signal
}

// next returns a channel that is closed when the actor is next woken.
func (w *waiters) next(actorID string) <-chan struct{} {
	signal, _ := w.byActor.LoadOrStore(actorID, new(wait.Signal))
	return signal.(*wait.Signal).Changed()
}

func (w *waiters) wake(actorIDs []string) {
	for _, id := range actorIDs {
		if signal, ok := w.byActor.Load(id); ok {
			signal.(*wait.Signal).Broadcast()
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
		// The server's own write timeout may be shorter than the wait.
		_ = http.NewResponseController(w).SetWriteDeadline(deadline.Add(time.Minute))
		w.Header().Set("Preference-Applied", fmt.Sprintf("wait=%d", seconds))
	}
	for {
		var woken <-chan struct{}
		pause := time.Until(deadline)
		sessionLapses := false
		answer, err := h.answer(r, a, func(c call) (reply, error) {
			events := list(c.store, c.actor.ID, decodeCursor(c.param("after_cursor")), c.pageSize())
			if len(events) > 0 {
				next := &olimpyx.Page{NextCursor: &events[len(events)-1].Cursor}
				return reply{http.StatusOK, olimpyx.Reply[[]olimpyx.Event]{Data: events, Page: next}}, nil
			}
			// Transactions run one at a time, so any that this one has not seen will close this channel.
			woken = h.waiters.next(c.actor.ID)
			if left := c.session.lapsesAt().Sub(c.now); c.kind == sessionToken && left <= pause {
				pause = left
				sessionLapses = true
			}
			return onePage(events), nil
		})
		if err != nil || woken == nil || pause <= 0 {
			writeReply(w, answer, err)
			return
		}
		select {
		case <-woken:
		case <-time.After(pause):
			if !sessionLapses { // nothing has changed, so the empty answer still holds
				writeReply(w, answer, nil)
				return
			}
		case <-r.Context().Done():
			writeReply(w, answer, nil)
			return
		}
	}
}
