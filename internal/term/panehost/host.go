package panehost

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/term/paneproto"
)

// clientTimeout is how long a client has to send its request, and to take the reply.
const clientTimeout = 30 * time.Second

type host struct {
	dir   paneproto.HostDir
	stop  context.CancelFunc
	tasks sync.WaitGroup // connections and panes

	mu       sync.Mutex
	sessions map[string]*session
}

// Serve hosts panes on a socket in dir until ctx is done, a client asks for
// host.shutdown, or the process gets HUP, INT or TERM. It then hangs up every
// pane and waits for their processes. If dir has a host already, it returns nil
// at once.
func Serve(ctx context.Context, dir string) error {
	// Catching these also keeps panes from inheriting them as ignored, as under nohup.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	h := &host{dir: paneproto.HostDir(dir), stop: cancel, sessions: map[string]*session{}}

	if err := os.MkdirAll(dir, 0o700); err != nil {
		return fmt.Errorf("cannot host panes: %w", err)
	}
	lock, err := flock.Try(h.dir.Lock())
	if errors.Is(err, flock.ErrHeld) {
		return nil
	} else if err != nil {
		return fmt.Errorf("cannot host panes: %w", err)
	}
	defer lock.Close()
	l, err := unixsock.Listen(h.dir.Socket())
	if err != nil {
		return fmt.Errorf("cannot host panes: %w", err)
	}
	h.tasks.Go(func() { h.accept(ctx, l) })
	<-ctx.Done()
	_ = l.Close()
	h.tasks.Wait()
	return nil
}

func (h *host) accept(ctx context.Context, l net.Listener) {
	failing := false
	for {
		c, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Most likely out of descriptors. The panes must outlast that.
			if !failing {
				slog.Error("cannot accept a connection", "err", err)
			}
			time.Sleep(50 * time.Millisecond)
		} else {
			h.tasks.Go(func() { h.answer(ctx, c) })
		}
		failing = err != nil
	}
}

// A stream is the result of a method that keeps its connection. It runs after
// the reply, even one that could not be sent, and must end when the client hangs up.
type stream func(ctx context.Context, in io.Reader, out io.Writer)

func (stream) MarshalJSON() ([]byte, error) { return []byte(`{"state":"streaming"}`), nil }

// answer serves a connection's one request.
func (h *host) answer(ctx context.Context, c net.Conn) {
	defer c.Close()
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()

	_ = c.SetReadDeadline(time.Now().Add(clientTimeout))
	limited := &io.LimitedReader{R: c, N: paneproto.MaxRequest}
	in := bufio.NewReader(limited)
	line, err := in.ReadBytes('\n')
	if err != nil && limited.N > 0 {
		return
	}
	var req paneproto.Request
	reply := paneproto.Reply[any]{JSONRPC: "2.0", RequestID: "control-socket"}
	if err != nil {
		err = errors.New("the request is over 4 MiB")
	} else {
		err = json.Unmarshal(line, &req)
	}
	if err == nil {
		reply.Result, err = h.dispatch(ctx, req.Method, req.Params)
	}
	reply.Seq = req.ID
	reply.OK = err == nil
	if err != nil {
		reply.Result = nil
		if !errors.As(err, &reply.Error) {
			reply.Error = paneproto.Refuse(paneproto.InvalidRequest, err.Error())
		}
	}
	_ = c.SetWriteDeadline(time.Now().Add(clientTimeout))
	_ = json.NewEncoder(c).Encode(reply)

	if run, ok := reply.Result.(stream); ok {
		_ = c.SetDeadline(time.Time{})
		run(ctx, io.MultiReader(io.LimitReader(in, int64(in.Buffered())), c), c)
	}
}

// untilHangUp returns a context that is done once listen, which reads from the
// client, has returned. Closing the connection ends it in any case.
func (h *host) untilHangUp(ctx context.Context, listen func()) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	h.tasks.Go(func() {
		defer cancel()
		listen()
	})
	return ctx
}
