package supervisor

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/hubtunnel"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/internal/model/api"
)

// The methods of a Client that need its host's files or variables, and so are
// done by a Client there. Any other goes on to the supervisor.
const (
	farSpawn    rpc.Method[spawnParams, Status]       = "far.spawn"
	farRestart  rpc.Method[restartParams, Status]     = "far.restart"
	farReady    rpc.Method[Spec, []Check]             = "far.ready"
	farRefusals rpc.Method[Target, []Refusal]         = "far.refusals"
	farWake     rpc.Method[wakeParams, WakeState]     = "far.wake"
	farShutdown rpc.Method[time.Duration, Overview]   = "far.shutdown"
	farAwait    rpc.Method[rpc.None, rpc.None]        = "far.await"
	farEvidence rpc.Method[RunQuery, []Evidence]      = "far.evidence"
	farInspect  rpc.Method[inspectParams, Inspection] = "far.inspect"

	farSurvey         rpc.Method[rpc.None, Overview]  = "far.survey"
	farPlan           rpc.Method[planParams, Plan]    = "far.plan"
	farApply          rpc.Method[applyParams, Status] = "far.apply"
	farAddWorktree    rpc.Method[Spec, rpc.None]      = "far.worktree.add"
	farRemoveWorktree rpc.Method[Target, removal]     = "far.worktree.remove"

	farOpenEvents rpc.Method[eventsParams, rpc.None] = "far.events.open"
	// farNextEvents waits for events, and gives none at their end.
	farNextEvents  rpc.Method[string, []Event]  = "far.events.next"
	farCloseEvents rpc.Method[string, rpc.None] = "far.events.close"
)

type (
	spawnParams struct {
		Request string
		Spec    Spec
		NoWait  bool
	}
	restartParams struct {
		Request string
		Target  Target
		How     Restarting
	}
	wakeParams struct {
		Target   Target
		Watch    Watch
		Previous *WakeState
	}
	inspectParams struct {
		Target
		Limit int
	}
	planParams struct {
		Spec Spec
		Now  Overview
	}
	applyParams struct {
		Spec Spec
		Plan Plan
		Tied bool
	}
	removal      struct{ Path, Kept string }
	eventsParams struct {
		ID    string
		Query EventQuery
	}
)

// ServeLink lends the Client, over the standard streams, to the Client of
// another machine that has this one as its Host. It returns when that has gone.
func (c *Client) ServeLink() error {
	f, h := &far{Client: c}, rpc.Handlers{}
	h.Relay(f.supervisorFor)
	farSpawn.Handle(h, c.spawn)
	farRestart.Handle(h, c.restart)
	farReady.Handle(h, c.Ready)
	farRefusals.Handle(h, c.Refusals)
	farWake.Handle(h, func(ctx context.Context, p wakeParams) (WakeState, error) {
		return c.Wake(ctx, p.Target, p.Watch, p.Previous)
	})
	farShutdown.Handle(h, c.Shutdown)
	farAwait.Handle(h, func(ctx context.Context, _ rpc.None) (rpc.None, error) {
		return rpc.None{}, c.AwaitSupervisor(ctx)
	})
	farEvidence.Handle(h, c.Evidence)
	farInspect.Handle(h, func(ctx context.Context, p inspectParams) (Inspection, error) {
		return c.Inspect(ctx, p.Name, p.Generation, p.Limit)
	})
	farSurvey.Handle(h, func(ctx context.Context, _ rpc.None) (Overview, error) { return c.Survey(ctx) })
	farPlan.Handle(h, func(ctx context.Context, p planParams) (Plan, error) { return c.Plan(ctx, p.Spec, p.Now) })
	farApply.Handle(h, func(ctx context.Context, p applyParams) (Status, error) { return c.Apply(ctx, p.Spec, p.Plan, p.Tied) })
	farAddWorktree.Handle(h, func(ctx context.Context, s Spec) (rpc.None, error) { return rpc.None{}, c.AddWorktree(ctx, s) })
	farRemoveWorktree.Handle(h, func(ctx context.Context, t Target) (r removal, err error) {
		r.Path, r.Kept, err = c.RemoveWorktree(ctx, t)
		return r, err
	})
	farOpenEvents.Handle(h, f.openEvents)
	farNextEvents.Handle(h, f.nextEvents)
	farCloseEvents.Handle(h, f.closeEvents)
	return remote.Serve(h, hubtunnel.Guests(h, c.dir))
}

type far struct {
	*Client
	streams sync.Map

	first   sync.Mutex
	relayed *rpc.Conn
}

// supervisorFor connects only once, so that it is for the other Client to say whether a lost supervisor gets a successor.
func (f *far) supervisorFor(ctx context.Context, method string) (_ *rpc.Conn, err error) {
	f.first.Lock()
	defer f.first.Unlock()
	if f.relayed == nil {
		f.relayed, err = f.connect(ctx, method == string(api.NextChange))
	}
	return f.relayed, err
}

const eventBatch = 512

type eventStream struct {
	events chan Event
	cancel context.CancelFunc
	// err is set before events is closed.
	err error
}

func (f *far) openEvents(ctx context.Context, p eventsParams) (rpc.None, error) {
	s := &eventStream{events: make(chan Event, eventBatch)}
	ctx, s.cancel = context.WithCancel(rpc.ConnContext(ctx))
	f.streams.Store(p.ID, s)
	go func() {
		defer close(s.events)
		s.err = f.Events(ctx, p.Query, func(e Event) error {
			select {
			case s.events <- e:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	return rpc.None{}, nil
}

func (f *far) nextEvents(_ context.Context, id string) ([]Event, error) {
	found, ok := f.streams.Load(id)
	if !ok {
		return nil, errors.New("no such events were asked for")
	}
	s := found.(*eventStream)
	first, ok := <-s.events
	if !ok {
		return nil, s.err
	}
	batch := []Event{first}
	for range len(s.events) {
		batch = append(batch, <-s.events)
	}
	return batch, nil
}

func (f *far) closeEvents(_ context.Context, id string) (rpc.None, error) {
	if s, ok := f.streams.LoadAndDelete(id); ok {
		s.(*eventStream).cancel()
	}
	return rpc.None{}, nil
}
