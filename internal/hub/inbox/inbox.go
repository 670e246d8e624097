package inbox

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/hub/uplink"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/participant"
)

const (
	// start is the cursor before every event.
	start      = "MA"
	pageSize   = 100
	maxAhead   = 1000
	ackTimeout = 2 * time.Second
)

// place is what is kept of an inbox across runs.
type place struct {
	AgentID string `json:"agent_id"`
	// Handed is the cursor up to which the agent has had every event.
	Handed string `json:"handed"`
	// Ahead are the cursors of later events that it had by asking for them.
	Ahead []string `json:"ahead,omitempty"`
	// Typed, while it is past Handed, is the cursor up to which events are never typed
	// again, though no prompt with them was proved. They stay due for Listen.
	Typed string `json:"typed,omitempty"`
	// Tries counts the prompts that were typed with the events up to the cursor Tried.
	Tries int    `json:"tries,omitempty"`
	Tried string `json:"tried,omitempty"`
	// Settled is the cursor up to which no event can still appear, and Read are the later ones that were read.
	Settled string   `json:"settled,omitempty"`
	Read    []string `json:"read,omitempty"`
	// WakesPaid is when the wake-ups so far will have been waited for.
	WakesPaid time.Time `json:"wakes_paid,omitzero"`
}

// Inbox is one agent's. It is safe for concurrent use.
type Inbox struct {
	// InOrder says that the hub never shows an event after a later one. Set it before any call.
	InOrder bool

	line *uplink.Line
	file string
	// turn is held from the reading of events until they are handed over, or not.
	turn chan struct{}
	// placed is closed once the cursor is known.
	placed chan struct{}

	mu sync.Mutex
	place
	acknowledged string
	// newest is the last event that Watch has seen, and stirring the last that is worth a wake-up.
	newest, stirring string
	listeners        int
	listened         time.Time
	// rewinds counts the times that a late event has moved Handed back.
	rewinds int
	// changed is closed and replaced when any of the above does.
	changed chan struct{}
}

// Open reads the place that file keeps. One that is damaged or another agent's is no place.
func Open(line *uplink.Line, file, agentID string) *Inbox {
	in := &Inbox{line: line, file: file, turn: make(chan struct{}, 1), placed: make(chan struct{}), changed: make(chan struct{})}
	if atomicfile.ReadJSON(file, &in.place) != nil || in.AgentID != agentID || position(in.Handed) < 0 {
		in.place = place{AgentID: agentID}
	}
	in.Settled = cmp.Or(in.Settled, in.Handed) // An earlier release kept no note of what it had read.
	return in
}

// Cursor is the one after which the agent has yet to be handed events.
func (in *Inbox) Cursor() string {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.Handed == "" {
		return start
	}
	return in.Handed
}

func (in *Inbox) update(change func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	change()
	close(in.changed)
	in.changed = make(chan struct{})
}

// keep is update for a change of the place. If that cannot be written, a later run repeats events.
func (in *Inbox) keep(change func()) {
	in.update(func() {
		change()
		if err := atomicfile.WriteJSON(in.file, in.place); err != nil {
			log.Printf("cannot keep the inbox's cursor: %v", err)
		}
	})
}

// until waits for ok, which it calls with mu held, and reports whether that came before ctx ended.
func (in *Inbox) until(ctx context.Context, ok func() bool) bool {
	for {
		in.mu.Lock()
		done, changed := ok(), in.changed
		in.mu.Unlock()
		if done {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

// position is a cursor's sequence number, or -1.
func position(cursor string) int64 {
	digits, _ := base64.RawURLEncoding.DecodeString(cursor)
	n, err := strconv.ParseUint(string(digits), 10, 63)
	if err != nil {
		return -1
	}
	return int64(n)
}

// An Event is an entry of the inbox, which marshals as the hub sent it.
type Event struct {
	olimpyx.Event
	raw json.RawMessage
}

// UnmarshalJSON keeps the fields that belay does not know.
func (e *Event) UnmarshalJSON(data []byte) error {
	e.raw = slices.Clone(data)
	return json.Unmarshal(data, &e.Event)
}

// MarshalJSON returns what UnmarshalJSON read.
func (e Event) MarshalJSON() ([]byte, error) { return e.raw, nil }

func (e Event) is(kinds ...string) bool {
	kind, _, _ := strings.Cut(e.Type, ".")
	return slices.Contains(kinds, kind)
}

// stirs reports whether the event is worth a wake-up. Others go along with the next that is.
func (e Event) stirs() bool { return e.is("message", "forum", "task") }

type call func(context.Context, participant.Request) (json.RawMessage, error)

// page reads the events after a cursor.
func page(ctx context.Context, do call, after string, wait time.Duration) ([]Event, error) {
	query := url.Values{"after_cursor": {after}, "limit": {strconv.Itoa(pageSize)}}
	events, err := uplink.Decode[[]Event](do(ctx, participant.Request{Method: http.MethodGet, Path: "/v1/inbox/events?" + query.Encode(), Wait: wait}))
	if err == nil && (events == nil || len(events) > 0 && position(last(events)) <= position(after)) {
		return nil, errors.New("the hub's answer is not the next page of an inbox")
	}
	return events, err
}

func last(events []Event) string { return events[len(events)-1].Cursor }

// unhanded reads on from a cursor until a page has events for the agent, and
// returns them. Those about its own access are history, and the keeper's
// business: an old stop would only mislead an agent that was started again.
func (in *Inbox) unhanded(ctx context.Context, after string, again bool) ([]Event, error) {
	for {
		events, err := page(ctx, in.line.Do, after, 0)
		if len(events) == 0 {
			return nil, err
		}
		reached := last(events)
		in.mu.Lock()
		if !again {
			in.noteRead(events)
		}
		events = slices.DeleteFunc(events, func(e Event) bool { return e.is("agent") || !again && slices.Contains(in.Ahead, e.Cursor) })
		in.mu.Unlock()
		if len(events) > 0 {
			return events, nil
		}
		in.hand(ctx, after, reached, nil)
		after = reached
	}
}

// hand notes that the agent has had the events between two cursors, and then tells the hub.
func (in *Inbox) hand(ctx context.Context, after, reached string, events []Event) {
	in.keep(func() {
		in.noteRead(events)
		if position(after) > position(in.Handed) {
			for _, e := range events {
				in.Ahead = append(in.Ahead, e.Cursor)
			}
		} else if position(reached) > position(in.Handed) {
			in.Handed = reached
		}
		in.Ahead = slices.DeleteFunc(in.Ahead[max(0, len(in.Ahead)-maxAhead):], func(c string) bool { return position(c) <= position(in.Handed) })
	})
	in.acknowledge(context.WithoutCancel(ctx))
}

// acknowledge makes one attempt, if one is due. Watch makes the next.
func (in *Inbox) acknowledge(ctx context.Context) {
	in.mu.Lock()
	cursor, due := in.Handed, in.Handed != in.acknowledged && in.Handed != start
	in.mu.Unlock()
	if !due {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, ackTimeout)
	defer cancel()
	body, _ := json.Marshal(map[string]string{"cursor": cursor})
	if _, err := in.line.Once(ctx, participant.Request{Method: http.MethodPost, Path: "/v1/inbox/cursors", Body: body}); err == nil {
		in.update(func() { in.acknowledged = cursor })
	}
}
