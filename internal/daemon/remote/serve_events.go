package remote

import (
	"context"
	"errors"
	"sync"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
)

// eventBuffer is how many events a stream reads ahead of its client.
const eventBuffer = 512

// An eventServer turns the callbacks of Events into streams that a client pulls in batches.
type eventServer struct {
	source service.Evidence
	// streams holds an *eventStream for each open ID.
	streams sync.Map
}

type eventStream struct {
	events chan api.Event
	cancel context.CancelFunc
	// err is set before events is closed.
	err error
}

// open starts a stream, which lasts until it is closed or the link ends.
func (s *eventServer) open(call context.Context, p api.EventStream) (rpc.None, error) {
	ctx, cancel := context.WithCancel(rpc.ConnContext(call))
	stream := &eventStream{events: make(chan api.Event, eventBuffer), cancel: cancel}
	s.streams.Store(p.ID, stream)
	go func() {
		defer close(stream.events)
		stream.err = s.source.Events(ctx, p.Query, func(e api.Event) error {
			select {
			case stream.events <- e:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	return rpc.None{}, nil
}

// next waits for an event, and returns it with all others that are ready.
func (s *eventServer) next(ctx context.Context, id string) ([]api.Event, error) {
	found, ok := s.streams.Load(id)
	if !ok {
		return nil, errors.New("no stream of events has this ID")
	}
	stream := found.(*eventStream)
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case first, open := <-stream.events:
		if !open {
			return nil, stream.err
		}
		batch := []api.Event{first}
		for range len(stream.events) {
			batch = append(batch, <-stream.events)
		}
		return batch, nil
	}
}

func (s *eventServer) close(_ context.Context, id string) (rpc.None, error) {
	stream, ok := s.streams.LoadAndDelete(id)
	if ok {
		stream.(*eventStream).cancel()
	}
	return rpc.None{}, nil
}
