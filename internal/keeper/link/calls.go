package link

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/api"
)

const (
	// flushTimeout is how long an ended run waits for a supervisor to take its last screen.
	flushTimeout  = 5 * time.Second
	lookTimeout   = 10 * time.Second
	memoryTimeout = 30 * time.Second
	// rejoinTimeout is how long an agent's call waits for there to be a supervisor.
	rejoinTimeout = 30 * time.Second
	// retryPause gives Run time to notice that a connection is lost.
	retryPause = 20 * time.Millisecond
)

// ResumeSupervisor resumes the supervisor if it is suspended.
func (l *Link) ResumeSupervisor() {
	if conn := l.conn.Get(); conn != nil {
		conn.ResumePeer()
	}
}

// Update sends the facts now, so that they reach the supervisor before an answer that follows.
func (l *Link) Update() {
	if conn := l.conn.Get(); conn != nil {
		l.sendFacts(conn)
	}
}

// ReadScreen has the supervisor read the pane.
func (l *Link) ReadScreen(ctx context.Context) (sight api.ScreenUpdate, err error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	conn, err := l.await(ctx)
	if err == nil {
		sight, err = api.Look.Call(ctx, conn, rpc.None{})
	}
	if err != nil {
		return sight, fmt.Errorf("cannot read the agent's screen: %w", err)
	}
	return sight, nil
}

// Relay passes the agent's call to the supervisor, and to the next if that one dies.
func (l *Link) Relay(ctx context.Context, call api.Relayed) (json.RawMessage, error) {
	for {
		joining, cancel := context.WithTimeout(ctx, rejoinTimeout)
		conn, err := l.await(joining)
		cancel()
		if err != nil {
			return nil, err
		}
		answer, err := api.AsAgent.Call(ctx, conn, api.AgentCall{Relayed: call, Policy: l.config.Policy.Get()})
		if !errors.Is(err, rpc.ErrLost) || !wait.Sleep(ctx, retryPause) {
			return answer, err
		}
	}
}

// Memory is the agent's [memory.Client]. The supervisor holds the store, whichever hub the agent is on.
// If the supervisor dies during a request, only one that reads is repeated.
func (l *Link) Memory(ctx context.Context, op string, params json.RawMessage) (json.RawMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, memoryTimeout)
	defer cancel()
	r := api.MemoryRequest{Op: op, Params: params}
	for {
		conn, err := l.await(ctx)
		if err != nil {
			return nil, err
		}
		may := l.config.Policy.Get().Memory
		answer, err := api.AgentsMemory.Call(ctx, conn, api.MemoryParams{MemoryRequest: r, May: may})
		if !errors.Is(err, rpc.ErrLost) {
			return answer, err
		}
		if !memory.Reads(r) || !wait.Sleep(ctx, retryPause) {
			return nil, hint.With(err, "it may have been done; look before you repeat it, or remember with --key")
		}
	}
}

// FlushToSupervisor is called when the run has ended. It makes sure that a supervisor has the last facts, so
// that it can finish ending the session and restart the agent, and lets it read the pane before that closes.
func (l *Link) FlushToSupervisor() {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	for !l.runGone() {
		conn, err := l.await(ctx)
		if err != nil {
			return
		}
		l.sendFacts(conn)
		_, err = api.Look.Call(ctx, conn, rpc.None{})
		if !errors.Is(err, rpc.ErrLost) || !wait.Sleep(ctx, 10*time.Millisecond) {
			return
		}
	}
}
