package uplink

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/participant"
)

// ErrNoSession means that no session was open in the time that a call had.
var ErrNoSession = errors.New("the agent has no session, because the hub is out of reach; belay keeps trying")

// Closed is the error of every call after Close.
type Closed struct {
	Reason lifecycle.Reason
	Why    string
}

func (c Closed) Error() string { return c.Why }

// A Line carries calls on whichever session is open. It is safe for concurrent use.
type Line struct {
	signalled func(error)
	life      context.Context
	close     context.CancelCauseFunc

	session wait.Value[*participant.Session]

	mu     sync.Mutex
	barred map[string]bar // by request fingerprint
}

// New returns a Line with no session. It calls signalled with each error that
// carries a signal. After Expired, it expects a call of Set.
func New(signalled func(error)) *Line {
	l := &Line{signalled: signalled, barred: map[string]bar{}}
	l.life, l.close = context.WithCancelCause(context.Background())
	return l
}

// Set makes s the open session. With nil, calls wait for the next one.
func (l *Line) Set(s *participant.Session) { l.session.Set(s) }

// Close fails all calls, including those in flight. Only the first reason is kept.
func (l *Line) Close(why Closed) { l.close(why) }

// Bind returns a context that also ends at Close, with a Closed as its cause.
func (l *Line) Bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(l.life, func() { cancel(context.Cause(l.life)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// Session returns the open session, once there is one.
func (l *Line) Session(ctx context.Context) (*participant.Session, error) {
	for l.life.Err() == nil {
		s, changed := l.session.Watch()
		if s != nil {
			return s, nil
		}
		select {
		case <-changed:
		case <-l.life.Done():
		case <-ctx.Done():
			return nil, l.cause(ErrNoSession)
		}
	}
	return nil, context.Cause(l.life)
}

// cause returns why the connection is closed, or err if it is open.
func (l *Line) cause(err error) error {
	if l.life.Err() != nil {
		return context.Cause(l.life)
	}
	return err
}

// Once makes one attempt, as soon as there is a session.
func (l *Line) Once(ctx context.Context, r participant.Request) (json.RawMessage, error) {
	s, err := l.Session(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := l.Bind(ctx)
	defer cancel()
	data, err := s.Do(ctx, r)
	if participant.SignalOf(err) != "" {
		l.signalled(err)
	} else if err != nil {
		err = l.cause(err)
	}
	return data, err
}
