package access

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/relay"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/confine"
)

// maxConnections bounds the connections that are served at once, on the socket and on each published port.
const maxConnections = 512

// Config is what a Server works with.
type Config struct {
	Sandbox *confine.Sandbox
	// Record writes an event to the trace, and tells the supervisor of it.
	Record func(run.Event) error
	// Redact blanks the values of the run's variables.
	Redact func(string) string
	// KeyModes returns the keyboard modes that the agent wants, and a channel that is closed when they change.
	KeyModes func() (string, <-chan struct{})
}

// server answers the requests on one run's socket.
type server struct {
	Config
	execs atomic.Int64

	// mu guards published, and is held while a port is added.
	mu        sync.Mutex
	published []run.Port
	listeners sync.WaitGroup
}

// Serve answers on l, for an agent that has started. When ctx is done it closes l and every published port.
// It returns once the end of each command is on record.
func Serve(ctx context.Context, l net.Listener, c Config) {
	s := &server{Config: c}
	defer s.listeners.Wait()
	relay.Serve(ctx, l, maxConnections, func(conn net.Conn) {
		client := unixsock.NewChannel(conn)
		defer context.AfterFunc(ctx, func() { _ = client.CloseRead() })()
		if err := s.answer(ctx, client); err != nil {
			_ = client.Send(api.AccessReply{Error: err.Error(), Hint: hint.Of(err)})
		}
	})
}

func (s *server) answer(ctx context.Context, client *unixsock.Channel) error {
	var r api.AccessRequest
	if _, err := client.Receive(&r); err != nil {
		return err
	}
	switch {
	case r.Exec != nil:
		return s.exec(ctx, client, *r.Exec)
	case r.Publish != nil:
		return s.publish(ctx, client, *r.Publish)
	case r.Check != 0:
		notes, _, err := s.check(r.Check)
		if err != nil {
			return err
		}
		return client.Send(api.AccessReply{Publication: api.Publication{Notes: notes}})
	case r.Hold != nil:
		return s.hold(ctx, client, *r.Hold)
	case r.Dial != 0:
		return s.dial(ctx, client, r.Dial)
	case r.KeyModes:
		return s.followKeyModes(ctx, client)
	}
	return hint.With(errors.New("the agent's keeper does not know this request"), "restart the agent to get a newer one")
}

// untilHangUp returns a channel that is closed when a client that has no more to say has gone, or the run has ended.
func untilHangUp(client *unixsock.Channel) <-chan struct{} {
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		_, _ = client.Read(make([]byte, 1))
	}()
	return gone
}

func (s *server) followKeyModes(ctx context.Context, client *unixsock.Channel) error {
	defer context.AfterFunc(ctx, func() { _ = client.Close() })() // a suspended viewer blocks the send
	gone := untilHangUp(client)
	for {
		modes, changed := s.KeyModes()
		if err := client.Send(api.AccessReply{KeyModes: modes}); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-gone:
			return nil
		}
	}
}
