package porttunnel

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/enter"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/statedir"
)

// The calls of a tunnel. A link carries at most one tunnel, and any number of its streams.
const (
	// callFind comes first, and names the run and the port for the calls that follow.
	callFind rpc.Method[wanted, found] = "port.find"
	// callHold puts the port on record while the link lasts, and callWait then answers when the run has ended.
	callHold rpc.Method[run.Port, rpc.None] = "port.hold"
	callWait rpc.Method[rpc.None, rpc.None] = "port.wait"

	// A stream has one read and one write under way at most, so a slow reader holds back only its own writer.
	// Empty data is the end of that direction.
	callDial  rpc.Method[rpc.None, streamID] = "port.dial"
	callRead  rpc.Method[streamID, []byte]   = "port.read"
	callWrite rpc.Method[chunk, rpc.None]    = "port.write"
	callClose rpc.Method[streamID, rpc.None] = "port.close"
)

// chunkLength is the most data in one call.
const chunkLength = 512 << 10

type wanted struct {
	Target api.Target `json:"target"`
	Port   uint16     `json:"port"`
	// RunID is set when a tunnel comes back after a lost link. It then wants that run, whatever holds the port now.
	RunID string `json:"run_id,omitempty"`
}

type found struct {
	wanted
	Notes []string `json:"notes,omitempty"`
}

type streamID uint64

type chunk struct {
	Stream streamID `json:"stream"`
	Data   []byte   `json:"data"`
}

var chunks = sync.Pool{New: func() any { return new([chunkLength]byte) }}

// farEnd is a tunnel's end on the agent's host.
type farEnd struct {
	states enter.States
	dir    statedir.Dir
	lastID atomic.Uint64
	// streams holds a *net.TCPConn for each streamID.
	streams sync.Map

	mu   sync.Mutex
	run  enter.Run
	port uint16
	over <-chan struct{}
}

// Answer adds the host's end of a tunnel to a link's handlers.
func Answer(h rpc.Handlers, states enter.States, dir statedir.Dir) {
	f := &farEnd{states: states, dir: dir}
	callFind.Handle(h, f.find)
	callHold.Handle(h, f.hold)
	callWait.Handle(h, f.wait)
	callDial.Handle(h, f.dial)
	callRead.Handle(h, f.read)
	callWrite.Handle(h, f.write)
	callClose.Handle(h, f.close)
}

func (f *farEnd) find(ctx context.Context, w wanted) (answer found, err error) {
	r, err := enter.Find(ctx, f.states, f.dir, w.Target)
	switch {
	case err != nil:
	case w.RunID == "":
		answer.Notes, err = r.Check(ctx, w.Port)
	case w.RunID != r.ID:
		err = api.ErrEnded.Errorf("another run has the name %s", r.Name)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.run, f.port = r, w.Port
	answer.wanted = wanted{Target: r.Target, Port: w.Port, RunID: r.ID}
	return answer, err
}

func (f *farEnd) hold(ctx context.Context, p run.Port) (_ rpc.None, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.over, err = f.run.Hold(rpc.ConnContext(ctx), p)
	return rpc.None{}, err
}

func (f *farEnd) wait(ctx context.Context, _ rpc.None) (rpc.None, error) {
	f.mu.Lock()
	over := f.over
	f.mu.Unlock()
	select {
	case <-over:
	case <-ctx.Done():
	}
	return rpc.None{}, ctx.Err()
}

func (f *farEnd) dial(ctx context.Context, _ rpc.None) (streamID, error) {
	f.mu.Lock()
	r, port := f.run, f.port
	f.mu.Unlock()
	c, err := r.Dial(ctx, port)
	if err != nil {
		return 0, err
	}
	id := streamID(f.lastID.Add(1))
	f.streams.Store(id, c)
	return id, nil
}

func (f *farEnd) stream(id streamID) (*net.TCPConn, error) {
	c, open := f.streams.Load(id)
	if !open {
		return nil, net.ErrClosed
	}
	return c.(*net.TCPConn), nil
}

func (f *farEnd) read(_ context.Context, id streamID) ([]byte, error) {
	c, err := f.stream(id)
	if err != nil {
		return nil, err
	}
	data, err := readChunk(c)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return data, err
}

// readChunk waits for data, and returns as much as has arrived.
func readChunk(from io.Reader) ([]byte, error) {
	buf := chunks.Get().(*[chunkLength]byte)
	defer chunks.Put(buf)
	n, err := from.Read(buf[:])
	return append([]byte(nil), buf[:n]...), err
}

func (f *farEnd) write(_ context.Context, p chunk) (rpc.None, error) {
	c, err := f.stream(p.Stream)
	switch {
	case err != nil:
	case len(p.Data) == 0:
		err = c.CloseWrite()
	default:
		_, err = c.Write(p.Data)
	}
	return rpc.None{}, err
}

func (f *farEnd) close(_ context.Context, id streamID) (rpc.None, error) {
	if c, open := f.streams.LoadAndDelete(id); open {
		_ = c.(*net.TCPConn).Close()
	}
	return rpc.None{}, nil
}
