package porttunnel

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/relay"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

const (
	maxConnections = 512
	// callTimeout bounds a login together with the calls that set the tunnel up.
	callTimeout = time.Minute
	maxRedial   = 10 * time.Second
	// giveUpAfter is how long a host may stay out of reach. Its run may have ended unseen.
	giveUpAfter = 10 * time.Minute
	// linkTimeout is how long a new connection waits for a lost link to come back.
	linkTimeout = 15 * time.Second
)

// A tunnel is the near end, which listens.
type tunnel struct {
	transport remote.Transport
	wanted    wanted
	port      run.Port
	// listener is nil if another process has the tunnel.
	listener net.Listener
	entry    *flock.Lock
	// login is the latest link. ready holds it while streams may use it, and else nil.
	login *remote.Link
	ready wait.Value[*rpc.Conn]
}

// open logs in and listens, unless another process already does.
func (t *tunnel) open(ctx context.Context, o order) (p api.Publication, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	t.wanted = wanted{Target: o.Target, Port: o.Request.Port}
	p.Notes, err = t.connect(ctx)
	if err != nil {
		return p, err
	}
	list, err := lockRegister(ctx, o.State)
	if err != nil {
		return p, err
	}
	defer list.unlock()
	if existing, found := list.find(t.wanted.RunID, o.Request); found {
		p.Port = existing
		return p, nil
	}
	var local uint16
	t.listener, local, err = relay.Listen(o.Request.Choices()...)
	if err != nil {
		return p, o.Request.ListenError(err)
	}
	machine, _ := os.Hostname()
	t.port = run.NewPort(o.Request.Port, local, cmp.Or(machine, "another machine"))
	p.Port = t.port
	if err := t.hold(ctx); err != nil {
		return p, err
	}
	t.entry, err = list.add(t.wanted.RunID, t.port)
	return p, err
}

// connect logs in, and finds the run.
func (t *tunnel) connect(ctx context.Context) (notes []string, err error) {
	link, err := remote.Dial(ctx, t.transport, nil)
	if err != nil {
		return nil, err
	}
	t.login = link
	answer, err := callFind.Call(ctx, link.Conn, t.wanted)
	if err != nil {
		return nil, link.Explain(err)
	}
	t.wanted = answer.wanted
	return answer.Notes, nil
}

func (t *tunnel) hold(ctx context.Context) error {
	_, err := callHold.Call(ctx, t.login.Conn, t.port)
	if err == nil {
		t.ready.Set(t.login.Conn)
	}
	return err
}

// serve returns when the run has ended, or its host has been out of reach for too long.
func (t *tunnel) serve(ctx context.Context) {
	var listening sync.WaitGroup
	defer listening.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	listening.Go(func() {
		relay.Serve(ctx, t.listener, maxConnections, func(c net.Conn) { t.accept(ctx, c.(*net.TCPConn)) })
	})
	for {
		_, err := callWait.Call(ctx, t.login.Conn, rpc.None{})
		t.ready.Set(nil)
		if err == nil || !t.reconnect(ctx) {
			t.login.Close() // which frees a stream that is stuck in a write
			return
		}
	}
}

func (t *tunnel) accept(ctx context.Context, local *net.TCPConn) {
	patient, cancel := context.WithTimeout(ctx, linkTimeout)
	defer cancel()
	link, err := t.ready.Until(patient, func(c *rpc.Conn) bool { return c != nil && !c.Ended() })
	if err != nil {
		relay.Abort(local)
		return
	}
	carry(ctx, link, local)
}

// reconnect reports whether it has a new link to the same run.
func (t *tunnel) reconnect(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, giveUpAfter)
	defer cancel()
	backoff := wait.Backoff{First: 100 * time.Millisecond, Max: maxRedial}
	for backoff.Sleep(ctx) {
		t.login.Close()
		attempt, cancel := context.WithTimeout(ctx, callTimeout)
		_, err := t.connect(attempt)
		if err == nil {
			err = t.hold(attempt)
		}
		cancel()
		if err == nil || errors.Is(err, api.ErrEnded) || errors.Is(err, api.ErrStale) || errors.Is(err, api.ErrNotFound) {
			return err == nil
		}
	}
	return false
}

// close may be called again.
func (t *tunnel) close() {
	if t.entry != nil {
		_ = t.entry.Close()
	}
	if t.listener != nil {
		_ = t.listener.Close()
	}
	if t.login != nil {
		t.login.Close()
	}
}
