package access

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/relay"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/policies"
)

// check refuses a port that is not the agent's. direct means that the host's 127.0.0.1 leads to the agent's server
// with no help.
func (s *server) check(port uint16) (notes []string, direct bool, err error) {
	addrs, err := s.Sandbox.Servers(port)
	if errors.Is(err, confine.ErrNoServer) {
		notes = append(notes, fmt.Sprintf("nothing in the sandbox listens on port %d yet", port))
	} else if err != nil {
		return nil, false, fmt.Errorf("cannot publish port %d: %w", port, err)
	}
	if level := s.Sandbox.Report.Level; level < policies.Full {
		notes = append(notes, fmt.Sprintf("at level %s the agent shares its host's ports: its server needs a free one, "+
			"and other machines can reach a server that listens on 0.0.0.0", level))
		direct = slices.Contains(addrs, relay.Loopback(port).Addr())
	}
	return notes, direct, nil
}

// publish answers with the port's publication on this host, and makes that if there is none.
func (s *server) publish(ctx context.Context, client *unixsock.Channel, r api.PortRequest) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	notes, direct, err := s.check(r.Port)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(s.published, r.MetBy)
	if i < 0 {
		i = len(s.published)
		if err := s.add(ctx, r, direct); err != nil {
			return err
		}
	}
	return client.Send(api.AccessReply{Publication: api.Publication{Port: s.published[i], Notes: notes}})
}

// add publishes a port. s.mu must be held.
func (s *server) add(ctx context.Context, r api.PortRequest, direct bool) error {
	if p := run.NewPort(r.Port, r.Port, ""); direct && r.MetBy(p) {
		return s.note(p)
	}
	if s.Sandbox.Report.Level < policies.Full {
		// A listener on the same number would keep the agent's server from starting.
		if r.Local == r.Port {
			err := fmt.Errorf("cannot listen on local port %d: at level %s the agent's own server needs it",
				r.Local, s.Sandbox.Report.Level)
			return hint.With(err, "leave --local out, or give another number")
		}
		r.Avoid = append(r.Avoid, r.Port)
	}
	l, local, err := relay.Listen(r.Choices()...)
	if err != nil {
		return r.ListenError(err)
	}
	if err := s.note(run.NewPort(r.Port, local, "")); err != nil {
		_ = l.Close()
		return err
	}
	s.listeners.Go(func() {
		relay.Serve(ctx, l, maxConnections, func(outside net.Conn) {
			if inside, err := s.Sandbox.Dial(ctx, r.Port); err == nil {
				relay.Join(ctx, outside.(*net.TCPConn), inside)
			} else {
				relay.Abort(outside)
			}
		})
	})
	return nil
}

func (s *server) note(p run.Port) error {
	if err := s.Record(run.PortOpened{Port: p}); err != nil {
		_ = s.Record(run.PortClosed{Port: p}) // an event counts even if it cannot be written
		return fmt.Errorf("cannot put the port on record: %w", err)
	}
	if p.On == "" {
		s.published = append(s.published, p)
	}
	return nil
}

// hold keeps a port that another machine listens for on record, until the client or the run ends.
func (s *server) hold(ctx context.Context, client *unixsock.Channel, p run.Port) error {
	if p.On == "" {
		return errors.New("cannot put the port on record: it names no machine")
	}
	if err := s.note(p); err != nil {
		return err
	}
	_ = client.Send(api.AccessReply{})
	<-untilHangUp(client)
	select {
	case <-ctx.Done():
		return nil
	default:
		return s.Record(run.PortClosed{Port: p})
	}
}

func (s *server) dial(ctx context.Context, client *unixsock.Channel, port uint16) error {
	inside, err := s.Sandbox.Dial(ctx, port)
	if err != nil {
		return fmt.Errorf("cannot connect to port %d: %w", port, err)
	}
	defer inside.Close()
	return unixsock.SendFiles(client, api.AccessReply{}, inside)
}
