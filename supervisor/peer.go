package supervisor

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/control"
	"github.com/belay/belay/internal/hint"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/tempo"
	"github.com/belay/belay/internal/unixsock"
)

// recoveryPatience is how long a client waits for dead runs to be finished.
const recoveryPatience = 15 * time.Second

// peer is one connection: a client's after Hello, or a keeper's after Join.
type peer struct {
	*server
	conn *control.Conn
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
	h := control.Handlers{}
	control.Hello.Handle(h, p.hello)
	control.Leave.Handle(h, p.leave)
	control.Spawn.Handle(h, p.spawn)
	control.Restart.Handle(h, s.restart)
	control.Status.Handle(h, s.status)
	control.Attest.Handle(h, s.attest)
	control.NextChange.Handle(h, s.nextChange)
	control.NextScreen.Handle(h, s.nextScreen)
	control.Usage.Handle(h, s.usage)
	control.Explain.Handle(h, s.explain)
	control.Wait.Handle(h, s.wait)
	control.Read.Handle(h, s.read)
	control.Locate.Handle(h, s.locate)
	control.Send.Handle(h, s.send)
	control.Keys.Handle(h, s.keys)
	control.Control.Handle(h, s.control)
	control.Ready.Handle(h, s.ready)
	control.Stop.Handle(h, s.stop)
	control.Remove.Handle(h, s.remove)
	control.Review.Handle(h, s.review)
	pruneMethod.Handle(h, s.prune)
	control.Shutdown.Handle(h, s.shutdown)
	control.Join.Handle(h, p.join)
	control.Update.Handle(h, p.update)
	control.Moved.Handle(h, p.moved)
	control.Look.Handle(h, p.look)
	control.Memory.Handle(h, s.memory)
	control.AgentsMemory.Handle(h, p.agentsMemory)
	control.Lock.Handle(h, s.lock)
	control.AsAgent.Handle(h, p.asAgent)
	p.conn = control.NewConn(c, h)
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
func (p *peer) hello(ctx context.Context, g control.Greeting) (control.Welcome, error) {
	if g.Version > control.Version {
		return control.Welcome{}, hint.With(fmt.Errorf("the running supervisor speaks version %d, and this belay %d", control.Version, g.Version),
			"kill process %d; its agents run on, and the next command starts a new one", p.self.PID)
	}
	p.mu.Lock()
	gone, earlier := p.closing || p.release == nil, p.release
	if !gone {
		p.release = p.hold()
	}
	p.mu.Unlock()
	if gone {
		return control.Welcome{}, control.ErrLost
	}
	earlier()
	p.greeted()
	select {
	case <-p.recovered:
	case <-ctx.Done():
	case <-time.After(recoveryPatience):
	}
	return control.Welcome{Version: control.Version, Supervisor: p.self, Build: control.Build()}, nil
}

func (p *peer) leave(context.Context, control.None) (control.Farewell, error) {
	p.mu.Lock()
	release := p.release
	p.mu.Unlock()
	if release != nil {
		release()
	}
	return control.Farewell{Exiting: p.ctx.Err() != nil}, nil
}

// join adopts a keeper, which must be the process that the run's facts name.
func (p *peer) join(_ context.Context, j control.JoinParams) (control.None, error) {
	<-p.ready
	defer p.greeted()
	if j.Version > control.Version {
		return control.None{}, fmt.Errorf("the running supervisor speaks version %d, and this keeper %d",
			control.Version, j.Version)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	t, err := p.find(control.Target{Name: j.Facts.Name, Generation: j.Facts.Generation})
	if err != nil {
		return control.None{}, err
	}
	// A run whose trace cannot be read has no id here, and must still be able to be stopped.
	if id := t.facts.Created.PaneID; t.settled || j.Facts.Keeper.PID != p.pid || id != "" && j.Facts.Created.PaneID != id {
		return control.None{}, errors.New("the caller is not that run's keeper")
	}
	p.kept, t.keeper = t, p.conn
	p.conn.SetPeer(j.Facts.Keeper)
	t.learn(j.Facts)
	// A keeper that joins late has missed the screens so far.
	t.resend()
	return control.None{}, nil
}

func (p *peer) update(_ context.Context, f run.Facts) (control.None, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.kept != nil {
		p.kept.learn(f)
	}
	return control.None{}, nil
}

func (p *peer) moved(context.Context, control.None) (control.None, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.kept != nil {
		tempo.Nudge(p.kept.moved)
	}
	return control.None{}, nil
}

func (p *peer) look(ctx context.Context, _ control.None) (control.Sight, error) {
	p.mu.Lock()
	t := p.kept
	p.mu.Unlock()
	if t == nil {
		return control.Sight{}, errors.New("the caller has not joined")
	}
	return p.readPane(ctx, t)
}
