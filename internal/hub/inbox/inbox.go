package inbox

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/wait"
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

// state is the part of an inbox that is stored across runs.
type state struct {
	AgentID string `json:"agent_id"`
	// Delivered is the cursor up to which the agent has received every event.
	Delivered string `json:"handed"`
	// Ahead lists the cursors of later events that the agent has received out of order.
	Ahead []string `json:"ahead,omitempty"`
	// Typed, while it is past Delivered, is the cursor up to which events are never typed again,
	// although no prompt with them was confirmed. Listen still returns those events.
	Typed string `json:"typed,omitempty"`
	// Tries counts the prompts that were typed with the events up to the cursor Tried.
	Tries int    `json:"tries,omitempty"`
	Tried string `json:"tried,omitempty"`
	// Settled is the cursor up to which no late event can appear. Read lists the later events that were read.
	Settled string   `json:"settled,omitempty"`
	Read    []string `json:"read,omitempty"`
	// WakesPaid limits the rate of wake-ups. Each one moves it wakeEvery further into the future.
	WakesPaid time.Time `json:"wakes_paid,omitzero"`
}

// Inbox is the inbox of one agent. It is safe for concurrent use.
type Inbox struct {
	// InOrder says that the hub never shows an event after a later one. Set it before any call.
	InOrder bool

	conn *uplink.Conn
	file string
	// turn is a lock, held from reading events until it is known whether the agent received them.
	turn chan struct{}
	// started is closed once the starting cursor is known.
	started chan struct{}

	mu sync.Mutex
	state
	acknowledged string
	// newest is the last event that Watch has seen, and wakeFor is the last one that is worth a wake-up.
	newest, wakeFor string
	listeners       int
	listened        time.Time
	// rewinds counts the times that a late event has moved Delivered back.
	rewinds int
	// changed is broadcast when any of the above changes.
	changed wait.Signal
}

// Open loads the inbox's state from file. It starts afresh if the file is damaged or belongs to another agent.
func Open(conn *uplink.Conn, file, agentID string) *Inbox {
	in := &Inbox{conn: conn, file: file, turn: make(chan struct{}, 1), started: make(chan struct{})}
	err := atomicfile.ReadJSON(file, &in.state)
	if err != nil || in.AgentID != agentID || position(in.Delivered) < 0 {
		in.state = state{AgentID: agentID}
	}
	in.Settled = cmp.Or(in.Settled, in.Delivered) // An earlier release kept no note of what it had read.
	return in
}

// Cursor returns the cursor up to which the agent has received every event.
func (in *Inbox) Cursor() string {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.Delivered == "" {
		return start
	}
	return in.Delivered
}

func (in *Inbox) update(change func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	change()
	in.changed.Broadcast()
}

// save is like update, and also stores the state. If that fails, a later run repeats events.
func (in *Inbox) save(change func()) {
	in.update(func() {
		change()
		if err := atomicfile.WriteJSON(in.file, in.state); err != nil {
			slog.Warn("cannot keep the inbox's cursor", "err", err)
		}
	})
}

// until waits for ok to return true, and reports whether it did before ctx ended. It calls ok with mu held.
func (in *Inbox) until(ctx context.Context, ok func() bool) bool {
	for {
		in.mu.Lock()
		done := ok()
		changed := in.changed.Changed()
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

// wakes reports whether the event is worth a wake-up. Other events are delivered with the next one that is.
func (e Event) wakes() bool { return e.is("message", "forum", "task") }

type call func(context.Context, participant.Request) (json.RawMessage, error)

// page reads the events after a cursor.
func page(ctx context.Context, do call, after string, hold time.Duration) ([]Event, error) {
	query := url.Values{"after_cursor": {after}, "limit": {strconv.Itoa(pageSize)}}
	request := participant.Request{Method: http.MethodGet, Path: "/v1/inbox/events?" + query.Encode(), Wait: hold}
	events, err := uplink.Decode[[]Event](do(ctx, request))
	if err == nil && (events == nil || len(events) > 0 && position(last(events)) <= position(after)) {
		return nil, errors.New("the hub's answer is not the next page of an inbox")
	}
	return events, err
}

func last(events []Event) string { return events[len(events)-1].Cursor }

// undelivered reads pages after a cursor until one has events for the agent, and returns those.
// With again, it includes events that the agent has already received.
// It skips events about the agent's own access: the keeper handles them, and an old
// stop would only mislead an agent that was started again.
func (in *Inbox) undelivered(ctx context.Context, after string, again bool) ([]Event, error) {
	for {
		events, err := page(ctx, in.conn.Do, after, 0)
		if len(events) == 0 {
			return nil, err
		}
		reached := last(events)
		in.mu.Lock()
		if !again {
			in.noteRead(events)
		}
		events = slices.DeleteFunc(events, func(e Event) bool {
			return e.is("agent") || !again && slices.Contains(in.Ahead, e.Cursor)
		})
		in.mu.Unlock()
		if len(events) > 0 {
			return events, nil
		}
		in.markDelivered(ctx, after, reached, nil)
		after = reached
	}
}

// markDelivered records that the agent has received the events between two cursors, and then tells the hub.
func (in *Inbox) markDelivered(ctx context.Context, after, reached string, events []Event) {
	in.save(func() {
		in.noteRead(events)
		if position(after) > position(in.Delivered) {
			for _, e := range events {
				in.Ahead = append(in.Ahead, e.Cursor)
			}
		} else if position(reached) > position(in.Delivered) {
			in.Delivered = reached
		}
		recent := in.Ahead[max(0, len(in.Ahead)-maxAhead):]
		in.Ahead = slices.DeleteFunc(recent, func(c string) bool { return position(c) <= position(in.Delivered) })
	})
	in.acknowledge(context.WithoutCancel(ctx))
}

// acknowledge sends the cursor to the hub if it has moved. It tries once; Watch tries again later.
func (in *Inbox) acknowledge(ctx context.Context) {
	in.mu.Lock()
	cursor := in.Delivered
	due := cursor != in.acknowledged && cursor != start
	in.mu.Unlock()
	if !due {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, ackTimeout)
	defer cancel()
	body, _ := json.Marshal(map[string]string{"cursor": cursor})
	request := participant.Request{Method: http.MethodPost, Path: "/v1/inbox/cursors", Body: body}
	if _, err := in.conn.Once(ctx, request); err == nil {
		in.update(func() { in.acknowledged = cursor })
	}
}
