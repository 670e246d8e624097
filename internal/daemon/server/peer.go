package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/daemon/retention"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/control"
)

// recoveryPatience is how long a client waits for dead runs to be finished.
const recoveryPatience = 15 * time.Second

// peer is one connection: a client's after Hello, or a keeper's after Join.
type peer struct {
	*server
	conn *rpc.Conn
	pid  int
	// ready is closed once conn is set.
	ready chan struct{}
	// release and kept are guarded by the server's mu.
	release func()
	kept    *tracked
	// agentCalls counts those under way.
	agentCalls atomic.Int32
}

func (s *server) servePeer(c net.Conn) {
	p := &peer{server: s, ready: make(chan struct{}), release: func() {}}
	p.pid, _ = unixsock.Peer(c)
	h := rpc.Handlers{}
	api.Hello.Handle(h, p.hello)
	api.Leave.Handle(h, p.leave)
	api.Spawn.Handle(h, p.spawn)
	api.Restart.Handle(h, s.restart)
	api.Status.Handle(h, s.status)
	api.Attest.Handle(h, s.attest)
	api.NextChange.Handle(h, s.nextChange)
	api.NextScreen.Handle(h, s.nextScreen)
	api.Usage.Handle(h, s.usage)
	api.Explain.Handle(h, s.explain)
	api.Wait.Handle(h, s.wait)
	api.Read.Handle(h, s.read)
	api.Locate.Handle(h, s.locate)
	api.Send.Handle(h, s.send)
	api.Keys.Handle(h, s.keys)
	api.Control.Handle(h, s.control)
	api.Ready.Handle(h, s.ready)
	api.Stop.Handle(h, s.stop)
	api.Remove.Handle(h, s.remove)
	api.Review.Handle(h, s.review)
	retention.Method.Handle(h, s.prune)
	api.Shutdown.Handle(h, s.shutdown)
	api.Join.Handle(h, p.join)
	api.Update.Handle(h, p.update)
	api.Moved.Handle(h, p.moved)
	api.Look.Handle(h, p.look)
	api.Memory.Handle(h, s.memory)
	api.AgentsMemory.Handle(h, p.agentsMemory)
	api.Lock.Handle(h, s.lock)
	api.AsAgent.Handle(h, p.asAgent)
	p.conn = rpc.NewConn(c, h)
	close(p.ready)
	select {
	case <-p.conn.Done():
	case <-s.ctx.Done():
		p.conn.Drain(time.Second)
	}
	s.mu.Lock()
	release := p.release
	if p.release = nil; p.kept != nil && p.kept.keeper == p.conn {
		p.kept.keeper = nil
	}
	s.mu.Unlock()
	release()
}

// hello admits a client, unless the server is on its way out: then the client starts another.
func (p *peer) hello(ctx context.Context, g api.Greeting) (api.Welcome, error) {
	if g.Version > api.Version {
		return api.Welcome{}, hint.With(fmt.Errorf("the running supervisor speaks version %d, and this belay %d", api.Version, g.Version),
			"kill process %d; its agents run on, and the next command starts a new one", p.self.PID)
	}
	p.mu.Lock()
	gone, earlier := p.closing || p.release == nil, p.release
	if !gone {
		p.release = p.hold()
	}
	p.mu.Unlock()
	if gone {
		return api.Welcome{}, rpc.ErrLost
	}
	earlier()
	p.greeted()
	select {
	case <-p.recovered:
	case <-ctx.Done():
	case <-time.After(recoveryPatience):
	}
	return api.Welcome{Version: api.Version, Supervisor: p.self, Build: control.Build()}, nil
}

func (p *peer) leave(context.Context, rpc.None) (api.Farewell, error) {
	p.mu.Lock()
	release := p.release
	p.mu.Unlock()
	if release != nil {
		release()
	}
	return api.Farewell{Exiting: p.ctx.Err() != nil}, nil
}

// join adopts a keeper, which must be the process that the run's facts name.
func (p *peer) join(_ context.Context, j api.JoinParams) (rpc.None, error) {
	<-p.ready
	defer p.greeted()
	if j.Version > api.Version {
		return rpc.None{}, fmt.Errorf("the running supervisor speaks version %d, and this keeper %d",
			api.Version, j.Version)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	t, err := p.find(api.Target{Name: j.Facts.Name, Generation: j.Facts.Generation})
	if err != nil {
		return rpc.None{}, err
	}
	// A run whose trace cannot be read has no id here, and must still be able to be stopped.
	if id := t.facts.Created.PaneID; t.settled || j.Facts.Keeper.PID != p.pid || id != "" && j.Facts.Created.PaneID != id {
		return rpc.None{}, errors.New("the caller is not that run's keeper")
	}
	p.kept, t.keeper = t, p.conn
	p.conn.SetPeer(j.Facts.Keeper)
	t.learn(j.Facts)
	// A keeper that joins late has missed the screens so far.
	t.resend()
	return rpc.None{}, nil
}

func (p *peer) update(_ context.Context, f run.Facts) (rpc.None, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.kept != nil {
		p.kept.learn(f)
	}
	return rpc.None{}, nil
}

func (p *peer) moved(context.Context, rpc.None) (rpc.None, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.kept != nil {
		wait.Nudge(p.kept.moved)
	}
	return rpc.None{}, nil
}

func (p *peer) look(ctx context.Context, _ rpc.None) (api.Sight, error) {
	p.mu.Lock()
	t := p.kept
	p.mu.Unlock()
	if t == nil {
		return api.Sight{}, errors.New("the caller has not joined")
	}
	return p.readPane(ctx, t)
}
