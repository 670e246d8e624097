package minimux

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/term/attach"
	"github.com/belay/belay/internal/term/paneproto"
)

// writeLimit is the most input that goes in one request.
const writeLimit = 2 << 20

// builtin is the client of belay's own pane host.
type builtin struct {
	dir   paneproto.HostDir
	serve []string
}

func (b *builtin) Probe(context.Context) (adapters.Info, error) {
	const yes = adapters.Yes
	return adapters.Info{Substrate: "builtin", Capabilities: adapters.Capabilities{
		Send: yes, EnterProof: yes, ReadScreen: yes, WaitIdle: yes, Events: yes, Persistence: yes, Recording: yes,
	}}, nil
}

func (b *builtin) Open(ctx context.Context, spec adapters.Spec) (adapters.Pane, error) {
	create := paneproto.Params{
		Session: spec.ID, Exclusive: true, Argv: spec.Argv, Record: spec.Record, Cols: adapters.Cols, Rows: adapters.Rows,
	}
	// Asking first tells a host that is dying from a request that got lost.
	if err := b.ensureHost(ctx); err != nil {
		return adapters.Pane{}, err
	}
	r, err := paneproto.Call[paneproto.PaneResult](ctx, b.dir.Socket(), "pane.create", create)
	if err != nil {
		return adapters.Pane{}, err
	}
	return adapters.Pane{
		Version: 1, ID: spec.ID, Locator: r.Pane.PaneID, PID: r.Pane.PID, ServerPID: r.Pane.DaemonPID,
	}, nil
}

// lost reports whether the pane or the host is gone. This host hangs up without a reply only when it is ending.
func lost(err error) bool { return absent(err) || errors.Is(err, paneproto.ErrNoReply) }

func (b *builtin) Send(ctx context.Context, p adapters.Pane, input []byte) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	write := address(p)
	for write.Data = range slices.Chunk(input, writeLimit) {
		_, err := paneproto.Call[struct{}](ctx, b.dir.Socket(), "pane.write", write)
		for paneproto.CodeOf(err) == paneproto.InputFull && pause(ctx, 50*time.Millisecond) == nil {
			_, err = paneproto.Call[struct{}](ctx, b.dir.Socket(), "pane.write", write)
		}
		if lost(err) {
			return adapters.ErrGone
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (b *builtin) Read(ctx context.Context, p adapters.Pane) (adapters.Screen, error) {
	snapshot := address(p)
	snapshot.TextOnly = true
	r, err := paneproto.Call[paneproto.SnapshotResult](ctx, b.dir.Socket(), "pane.snapshot", snapshot)
	if lost(err) {
		r.Snapshot, err = b.dir.LastScreen(p.ID, firstPane)
		if errors.Is(err, fs.ErrNotExist) {
			err = adapters.ErrGone
		}
	}
	if err != nil {
		return adapters.Screen{}, err
	}
	return screenOf(r.Snapshot), nil
}

func (b *builtin) Watch(ctx context.Context, p adapters.Pane, _ <-chan struct{}, changed func(adapters.Screen)) error {
	c, err := b.stream(ctx, "pane.watch", address(p))
	if err == nil {
		defer c.Close()
		defer context.AfterFunc(ctx, func() { _ = c.Close() })()
		var s paneproto.Snapshot
		screens := json.NewDecoder(c.In)
		for screens.Decode(&s) == nil {
			changed(screenOf(s))
			if s.Process.Status != paneproto.Running {
				return adapters.ErrGone
			}
		}
	} else if !errors.Is(err, adapters.ErrGone) {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if s, err := b.dir.LastScreen(p.ID, firstPane); err == nil {
		changed(screenOf(s))
	}
	return adapters.ErrGone
}

func (b *builtin) stream(ctx context.Context, method string, p paneproto.Params) (*paneproto.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	c, _, err := paneproto.Start[struct{}](ctx, b.dir.Socket(), method, p)
	if lost(err) {
		err = adapters.ErrGone
	}
	return c, err
}

func (b *builtin) Close(ctx context.Context, p adapters.Pane) error {
	_, err := paneproto.Call[struct{}](ctx, b.dir.Socket(), "session.terminate", address(p))
	if err != nil && !lost(err) {
		return err
	}
	return os.RemoveAll(b.dir.Session(p.ID))
}

// attachTimeout is how long the host has to accept a key or to let a viewer go.
const attachTimeout = 5 * time.Second

// hostLink is a pane.attach stream.
type hostLink struct{ *paneproto.Conn }

func (b *builtin) link(ctx context.Context, p adapters.Pane, size paneproto.Size) (attach.Link, error) {
	attach := address(p)
	attach.Cols, attach.Rows = size.Cols, size.Rows
	c, err := b.stream(ctx, "pane.attach", attach)
	return hostLink{c}, err
}

func (l hostLink) Show(out io.Writer) {
	defer l.Close()
	_, _ = io.Copy(out, l.In)
}

// Send ignores a failure: if the host is gone, Show ends too.
func (l hostLink) Send(msg paneproto.ViewerInput) {
	_ = l.SetWriteDeadline(time.Now().Add(attachTimeout))
	_ = json.NewEncoder(l).Encode(msg)
}

// Leave relies on the host to close its end once the pane has its size back.
func (l hostLink) Leave() {
	_ = l.CloseWrite()
	_ = l.SetReadDeadline(time.Now().Add(attachTimeout))
}
