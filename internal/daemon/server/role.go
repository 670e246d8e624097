package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/lifetime"
	"github.com/belay/belay/internal/daemon/panes"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/daemon/runner"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/hub/hubserver"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/statedir"
)

// A Role is a supervisor's part in a cluster: that of the controller, or that of the supervisor in an agent's pod.
// The zero Role is an ordinary supervisor.
type Role struct {
	// Controller, if set, puts each run in a pod.
	Controller Controller
	// Upstream, if set, stands in for the hub, and answers the agent's calls.
	Upstream Upstream
	// Executable, if set, is the belay that keepers are started from.
	Executable string
	// Assembled is called before any run is recovered, and Serving once clients can connect. Each may be nil.
	Assembled func(Parts) error
	Serving   func()
}

// A Controller puts runs in pods.
type Controller interface {
	runner.Pods
	// AddHandlers adds its own calls to those of a client. closed is called when that client has gone.
	AddHandlers(rpc.Handlers) (closed func())
}

// An Upstream is the way from an agent's pod to the controller. Its Handler is the hub.
type Upstream interface {
	http.Handler
	Memory(context.Context, api.MemoryRequest) (json.RawMessage, error)
	AsAgent(context.Context, api.AgentCall) (json.RawMessage, error)
}

// Parts are the parts of a supervisor that a Role works with.
type Parts struct {
	Life     *lifetime.Lifetime
	Runs     *runs.Registry
	Runner   *runner.Runner
	Panes    *panes.Panes
	Receipts *receipt.Signer
	// Hub is nil if there is an Upstream.
	Hub *hubserver.Hub
	// Queued reports whether the queue has an item of this name, which it may yet start.
	Queued func(name string) bool
	// AgentCalls returns the handlers for what a run's keeper passes on from its agent. They go by the policy that the
	// run was started with, and not by one that the keeper names.
	AgentCalls func(*runs.Run) rpc.Handlers
}

// check keeps an ordinary supervisor off a controller's runs, which it would take for dead.
func (r Role) check(dir statedir.Dir) error {
	if r.Controller == nil && fspath.MayExist(dir.Cluster()) {
		err := errors.New("the cluster's controller is not running")
		return hint.With(err, "try again when its pod has started")
	}
	return nil
}

// takeRole fits the supervisor to its Role. A supervisor with a Role never exits for being idle.
func (s *server) takeRole() error {
	if s.role.Assembled == nil {
		return nil
	}
	if err := s.hub.Err(); err != nil {
		return err
	}
	s.life.KeepAlive()
	if c := s.role.Controller; c != nil {
		s.runner.Pods = c
		s.queries.panes = c
	}
	return s.role.Assembled(Parts{
		Life: s.life, Runs: s.runs, Runner: s.runner, Panes: s.panes, Receipts: s.receipts, Hub: s.hub.hub,
		AgentCalls: s.agentCalls, Queued: s.isItem,
	})
}

func (s *server) isItem(name string) bool {
	_, found := s.items.Find(name)
	return found
}

func (s *server) agentCalls(r *runs.Run) rpc.Handlers {
	k := &keeperConn{hub: s.hub, forAgent: s.agentParts()}
	h := rpc.Handlers{}
	api.AgentsMemory.Handle(h, func(ctx context.Context, p api.MemoryParams) (json.RawMessage, error) {
		p.May = r.Recipe.Policy.Memory
		return k.memory(ctx, r, p)
	})
	api.AsAgent.Handle(h, func(ctx context.Context, call api.AgentCall) (json.RawMessage, error) {
		call.Policy = r.Recipe.Policy
		return k.relay(ctx, r, call)
	})
	return h
}
