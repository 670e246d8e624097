package server

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/belay/belay/internal/base/httplimit"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/hub/hubserver"
	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/statedir"
)

// embeddedHub is the supervisor's own hub. A supervisor runs even if that cannot be opened,
// since it must be able to stop agents and to end their sessions on other hubs.
type embeddedHub struct {
	// hub is nil if its database cannot be opened. err is also set if its socket cannot be served.
	hub *hubserver.Hub
	err error
	// upstream, if set, has the hub, and the agent's identity has come from there.
	upstream Upstream
}

func (e *embeddedHub) serve(dir statedir.Dir) (stop func()) {
	if e.upstream != nil {
		return e.listen(dir, e.upstream)
	}
	e.hub, e.err = hubserver.Open(dir.HubStore())
	if e.err != nil {
		slog.Error("cannot open the embedded hub", "err", e.err)
		return func() {}
	}
	stopListening := e.listen(dir, e.hub)
	return func() {
		stopListening()
		_ = e.hub.Close()
	}
}

func (e *embeddedHub) listen(dir statedir.Dir, hub http.Handler) (stop func()) {
	listener, err := unixsock.Listen(dir.HubSocket())
	if err != nil {
		e.err = err
		slog.Error("cannot serve the embedded hub", "err", err)
		return func() {}
	}
	web := &http.Server{Handler: hub, ReadHeaderTimeout: 10 * time.Second}
	served := make(chan struct{})
	go func() {
		defer close(served)
		_ = httplimit.Serve(web, listener)
	}()
	return func() {
		_ = web.Close()
		<-served
	}
}

func (e *embeddedHub) Err() error { return e.err }

func (e *embeddedHub) Enrol(ctx context.Context, agent statedir.Agent) error {
	if e.hub == nil {
		return e.err
	}
	return e.hub.Enrol(ctx, agent.Identity(), agent.Name(), statedir.HubFromIdentity)
}

func (e *embeddedHub) Remembers(ctx context.Context, name string) (bool, error) {
	var asOperator memory.Client = func(ctx context.Context, op string, params json.RawMessage) (json.RawMessage, error) {
		return e.operatorMemory(ctx, api.MemoryRequest{Op: op, Params: params})
	}
	for _, retired := range []bool{false, true} {
		filter := memory.Filter{Agent: name, Scopes: []string{memory.Personal, memory.Shared}, Retired: retired, Limit: 1}
		found, err := memory.List.Call(ctx, asOperator, filter)
		if len(found) > 0 || err != nil {
			return true, err
		}
	}
	return false, nil
}

func (e *embeddedHub) EraseMemory(ctx context.Context, name string) error {
	if e.hub == nil {
		return e.err
	}
	return e.hub.RemoveMemory(ctx, name)
}

func (e *embeddedHub) operatorMemory(ctx context.Context, r api.MemoryRequest) (json.RawMessage, error) {
	return e.memoryAs(ctx, memory.Caller{Name: memory.Operator}, r)
}

func (e *embeddedHub) memoryAs(ctx context.Context, who memory.Caller, r api.MemoryRequest) (json.RawMessage, error) {
	if e.upstream != nil {
		return e.upstream.Memory(ctx, r)
	}
	if e.hub == nil {
		return nil, fmt.Errorf("cannot reach the memory: %w", e.err)
	}
	return e.hub.Memory(ctx, who, r)
}
