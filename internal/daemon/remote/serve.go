package remote

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/control"
)

// ServeCommand is the argument that makes belay's executable call Serve.
const ServeCommand = "__remote"

// An Extension adds its own calls to the handlers of a link. It returns a function that Serve calls
// once the link is open.
type Extension func(rpc.Handlers) (connected func(*rpc.Conn))

// Serve is the host's end of a link, on the standard streams. It answers the calls of a [Service] with s, and runs
// at most one [Command]. It returns when the link has ended, and that command has too.
func Serve(s service.Service, extend Extension) error {
	_ = os.Unsetenv(Variable) // the host's own default must not send a command on to a third host
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	handlers := serviceHandlers(s)
	connected := extend(handlers)
	if _, err := fmt.Printf("%s %d %s\n", belayMark, protocol, control.Build()); err != nil {
		return err
	}
	command := newCommandServer(handlers)
	conn := command.listen(stdio{}, handlers)
	connected(conn)
	<-conn.Done()
	command.finish()
	return nil
}

type stdio struct{}

func (stdio) Read(p []byte) (int, error)  { return os.Stdin.Read(p) }
func (stdio) Write(p []byte) (int, error) { return os.Stdout.Write(p) }
func (stdio) Close() error                { return nil }

// serviceHandlers answers the calls in methods.go with s, and passes any other call to the supervisor of s.
func serviceHandlers(s service.Service) rpc.Handlers {
	h := rpc.Handlers{}
	relay := &supervisorRelay{supervisor: s}
	h.Relay(relay.connect)

	callSpawn.Handle(h, s.Spawn)
	callRestart.Handle(h, s.Restart)
	callAddToQueue.Handle(h, s.AddToQueue)
	callReady.Handle(h, s.Ready)
	callCosts.Handle(h, s.Costs)
	callRefusals.Handle(h, s.Refusals)
	callAllow.Handle(h, s.Allow)
	callWake.Handle(h, s.Wake)
	callShutdown.Handle(h, s.Shutdown)
	callAwait.Handle(h, func(ctx context.Context, _ rpc.None) (rpc.None, error) {
		return rpc.None{}, s.AwaitSupervisor(ctx)
	})
	callEvidence.Handle(h, s.Evidence)
	callInspect.Handle(h, s.Inspect)
	callDiff.Handle(h, s.Diff)
	callLand.Handle(h, s.Land)
	callResult.Handle(h, s.Result)

	callSurvey.Handle(h, func(ctx context.Context, _ rpc.None) (api.Overview, error) { return s.Survey(ctx) })
	callPlan.Handle(h, s.Plan)
	callApply.Handle(h, s.Apply)
	callAddWorktree.Handle(h, func(ctx context.Context, agent spec.Request) (rpc.None, error) {
		return rpc.None{}, s.AddWorktree(ctx, agent)
	})
	callKnowsClones.Handle(h, func(context.Context, rpc.None) (rpc.None, error) { return rpc.None{}, nil })
	callRemoveWorktree.Handle(h, s.RemoveWorktree)

	events := &eventServer{source: s}
	callOpenEvents.Handle(h, events.open)
	callNextEvents.Handle(h, events.next)
	callCloseEvents.Handle(h, events.close)
	return h
}

// A supervisorRelay connects to the supervisor only once. If that connection is lost the link ends too, and the
// client at the other end decides whether a new supervisor is started.
type supervisorRelay struct {
	supervisor service.Supervisor

	mu   sync.Mutex
	conn *rpc.Conn
}

func (r *supervisorRelay) connect(ctx context.Context, method string) (*rpc.Conn, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.conn != nil {
		return r.conn, nil
	}
	// A client that only watches for changes must not keep a supervisor running after it leaves.
	exitWhenIdle := method == string(api.NextChange)
	var err error
	r.conn, err = r.supervisor.Connect(ctx, exitWhenIdle)
	return r.conn, err
}
