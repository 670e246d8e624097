package server

import (
	"net"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
)

// A peer is the process at the other end of one connection.
type peer struct {
	pid int
	// ready is closed once conn is set, which is after the first call can have arrived.
	ready chan struct{}
	conn  *rpc.Conn
}

func (p *peer) connection() *rpc.Conn {
	<-p.ready
	return p.conn
}

func (s *server) agentParts() agentParts {
	return agentParts{
		dir: s.dir, runs: s.runs, runner: s.runner, signer: s.receipts, leases: s.leases,
		queries: s.queries, input: s.input, server: s,
	}
}

// serveConn serves the process pid until it disconnects or the supervisor exits.
// The process is a client if it calls Hello, and a keeper if it calls Join.
func (s *server) serveConn(socket net.Conn, pid int) {
	p := &peer{pid: pid, ready: make(chan struct{})}
	operator := &operatorConn{server: s, peer: p}
	forAgent := s.agentParts()
	keeper := &keeperConn{runs: s.runs, panes: s.panes, hub: s.hub, forAgent: forAgent, greeted: s.greeted, peer: p}
	handlers := rpc.Handlers{}
	operator.addHandlers(handlers)
	keeper.addHandlers(handlers)
	api.Attended.Handle(handlers, s.consoles.attended)
	api.Unattended.Handle(handlers, s.consoles.unattended)
	if c := s.role.Controller; c != nil {
		closed := c.AddHandlers(handlers)
		defer closed()
	}
	p.conn = rpc.NewConn(socket, handlers)
	close(p.ready)
	select {
	case <-p.conn.Done():
	case <-s.life.Context().Done():
		p.conn.Drain(time.Second)
	}
	keeper.disconnected()
	operator.disconnected()
}
