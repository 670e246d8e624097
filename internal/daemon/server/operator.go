package server

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/retention"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/control"
)

// recoveryPatience is how long a new client waits for dead runs to be finished.
const recoveryPatience = 15 * time.Second

// operatorConn serves a client, such as the belay command, on one connection.
type operatorConn struct {
	server *server
	peer   *peer

	mu sync.Mutex
	// release ends the client's keep-alive. It is nil before Hello.
	release func()
	gone    bool
}

func (o *operatorConn) addHandlers(h rpc.Handlers) {
	s := o.server
	api.Hello.Handle(h, o.hello)
	api.Leave.Handle(h, o.leave)
	api.Shutdown.Handle(h, o.shutdown)

	api.Ready.Handle(h, o.ready)
	api.Spawn.Handle(h, o.spawn)
	api.Restart.Handle(h, s.runner.Restart)
	api.Stop.Handle(h, s.items.stop)
	api.Remove.Handle(h, o.remove)
	api.MarkRead.Handle(h, o.markRead)
	api.WatchLanding.Handle(h, s.watchLanding)
	api.Review.Handle(h, o.review)
	api.Allow.Handle(h, o.allow)
	api.Decline.Handle(h, o.decline)
	api.Attend.Handle(h, s.consoles.attend)

	api.Status.Handle(h, s.queries.status)
	api.Attest.Handle(h, s.queries.attest)
	api.NextChange.Handle(h, s.queries.nextChange)
	api.NextScreen.Handle(h, s.queries.nextScreen)
	api.CapsDollars.Handle(h, func(context.Context, rpc.None) (rpc.None, error) { return rpc.None{}, nil })
	api.Usage.Handle(h, s.queries.usage)
	api.Explain.Handle(h, s.queries.explain)
	api.Wait.Handle(h, o.wait)
	api.Read.Handle(h, s.queries.read)
	api.Locate.Handle(h, s.queries.locate)

	api.Send.Handle(h, s.runner.FollowUp)
	api.Undo.Handle(h, s.runner.Undo)
	api.Keys.Handle(h, s.input.keys)
	api.Control.Handle(h, s.input.control)

	api.Memory.Handle(h, s.hub.operatorMemory)
	api.Lock.Handle(h, o.lock)
	s.items.addHandlers(h)
	qaDesk{dir: s.dir, runs: s.runs}.addHandlers(h)
	s.addDiscardHandlers(h)
	retention.Method.Handle(h, s.pruner.Prune)
}

// hello admits a client, unless the supervisor is on its way out: then the client starts another.
func (o *operatorConn) hello(ctx context.Context, g api.Greeting) (api.Welcome, error) {
	s := o.server
	if g.Version > api.Version {
		err := api.ErrVersion.Errorf("the running supervisor speaks version %d, and this belay %d", api.Version, g.Version)
		return api.Welcome{}, hint.With(err,
			"kill process %d; its agents run on, and the next command starts a new one", s.self.PID)
	}
	if !o.keepAlive() {
		return api.Welcome{}, rpc.ErrLost
	}
	s.greeted()
	select {
	case <-s.recovered:
	case <-ctx.Done():
	case <-time.After(recoveryPatience):
	}
	return api.Welcome{Version: api.Version, Supervisor: s.self, Build: control.Build()}, nil
}

// keepAlive keeps the supervisor up for this client. It returns false if either of the two is already leaving.
func (o *operatorConn) keepAlive() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.gone {
		return false
	}
	release, ok := o.server.life.TryKeepAlive()
	if !ok {
		return false
	}
	o.releaseLocked()
	o.release = release
	return true
}

func (o *operatorConn) releaseLocked() {
	if o.release != nil {
		o.release()
	}
}

func (o *operatorConn) leave(context.Context, rpc.None) (api.Farewell, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.releaseLocked()
	return api.Farewell{Exiting: o.server.life.Exiting()}, nil
}

func (o *operatorConn) disconnected() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.gone = true
	o.releaseLocked()
}

// shutdown ends every run, and then the supervisor.
func (o *operatorConn) shutdown(ctx context.Context, p api.StopParams) (api.Overview, error) {
	s := o.server
	// Without the mark, a keeper could at worst start another supervisor.
	_ = os.WriteFile(s.dir.ShutdownMark(), nil, 0o600)
	s.items.Freeze()
	stopped, err := s.runner.StopAll(ctx, p)
	overview := api.Overview{SupervisorPID: s.self.PID, Agents: stopped}
	if waiting := s.items.Glance().QueueSummary; waiting.Queued > 0 {
		overview.Queue = &waiting
	}
	s.life.Exit()
	return overview, err
}

func (o *operatorConn) wait(ctx context.Context, p api.WaitParams) (run.Status, error) {
	return o.server.items.wait(ctx, p, o.server.queries.wait)
}

func (o *operatorConn) ready(_ context.Context, p api.SpawnParams) ([]run.Check, error) {
	return o.server.runner.Ready(p.Recipe, p.Secrets), nil
}

func (o *operatorConn) spawn(ctx context.Context, p api.SpawnParams) (run.Status, error) {
	return o.server.runner.Spawn(ctx, o.peer.connection(), p)
}

func (o *operatorConn) remove(_ context.Context, target api.Target) (rpc.None, error) {
	return rpc.None{}, o.server.items.remove(target)
}

func (o *operatorConn) markRead(_ context.Context, q api.TurnQuery) (rpc.None, error) {
	r, err := o.server.runs.Find(q.Target)
	if err != nil {
		return rpc.None{}, err
	}
	return rpc.None{}, r.MarkRead(q.Turn)
}

func (o *operatorConn) review(ctx context.Context, p api.ReviewParams) (run.Status, error) {
	r, err := o.server.runs.Find(p.Target)
	if err != nil {
		return run.Status{}, err
	}
	if err := o.server.policies.Review(ctx, r, p.Accept); err != nil {
		return run.Status{}, err
	}
	return r.State().Status(), nil
}

func (o *operatorConn) lock(_ context.Context, r api.LeaseRequest) (api.LeaseAnswer, error) {
	return o.server.leases.Serve(api.OperatorHolder, r)
}
