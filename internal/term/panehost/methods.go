package panehost

import (
	"cmp"
	"context"
	"io"
	"os"
	"strings"
	"time"

	"github.com/belay/belay/internal/term/paneproto"
)

const (
	quietWindow = 150 * time.Millisecond // a pane that is silent for this long is idle
	firstOutput = time.Second            // how long pane.send waits for an answer to begin
	sendLimit   = 3 * time.Second        // how long pane.send waits for an answer to end
	waitLimit   = time.Hour

	maxCols, maxRows = 1000, 500
)

func (h *host) dispatch(ctx context.Context, method string, p paneproto.Params) (any, error) {
	switch method {
	case "host.info":
		return paneproto.SessionResult{Session: h.describe("")}, nil
	case "host.shutdown":
		return stream(func(context.Context, io.Reader, io.Writer) { h.shutdown() }), nil
	case "pane.create":
		return h.createPane(ctx, p)
	}
	h.mu.Lock()
	s := h.sessions[p.Session]
	h.mu.Unlock()
	if s == nil {
		return nil, paneproto.Refuse(paneproto.SessionMismatch, p.Session)
	}
	switch method {
	case "session.attach":
		return paneproto.SessionResult{Session: s.describe()}, nil
	case "session.terminate":
		s.terminate()
		return paneproto.SessionResult{Session: s.describe()}, nil
	case "record.start":
		return s.startRecording(p)
	case "record.stop":
		return s.stopRecording(p)
	case "tap.open":
		return s.openTap(p)
	case "tap.close":
		return s.closeTap(p)
	case "tap.stream":
		return s.streamTap(p)
	}
	use := paneMethods[method]
	if use == nil {
		return nil, paneproto.Refuse(paneproto.UnsupportedMethod, method)
	}
	pn, err := s.pane(p.PaneID)
	if err == nil {
		return use(pn, ctx, p)
	}
	if method == "agent.wait_idle" && p.PaneID != "" {
		return paneproto.Waited(p, "unknown", nil)
	}
	return nil, err
}

var paneMethods = map[string]func(*pane, context.Context, paneproto.Params) (any, error){
	"pane.send":       (*pane).send,
	"pane.write":      (*pane).write,
	"pane.snapshot":   (*pane).snapshot,
	"pane.resize":     (*pane).resize,
	"pane.close":      (*pane).close,
	"pane.watch":      (*pane).watch,
	"pane.attach":     (*pane).attach,
	"agent.wait_idle": (*pane).waitIdle,
}

func (h *host) describe(session string) paneproto.Session {
	return paneproto.Session{
		Name: session, DaemonPID: os.Getpid(), DaemonAlive: true, State: "running",
		ControlSocket: h.dir.Socket(), LogPath: h.dir.Log(),
	}
}

// sizeOf applies the protocol's defaults, and the host's limits.
func sizeOf(p paneproto.Params) (paneproto.Size, error) {
	size := paneproto.Size{Cols: p.Cols, Rows: p.Rows}
	if p.Size != nil {
		size = *p.Size
	}
	if size.Cols > maxCols || size.Rows > maxRows {
		return size, paneproto.Refuse(paneproto.InvalidDimensions, "a pane is at most 1000x500")
	}
	return fit(size), nil
}

func fit(s paneproto.Size) paneproto.Size {
	return paneproto.Size{Cols: min(cmp.Or(s.Cols, 80), maxCols), Rows: min(cmp.Or(s.Rows, 24), maxRows)}
}

func (pn *pane) write(_ context.Context, p paneproto.Params) (any, error) {
	if err := pn.input.add(p.Data); err != nil {
		return nil, err
	}
	pn.inputs.Add(1)
	pn.session.commands.Add(1)
	return pn.describe("open"), nil
}

func (pn *pane) send(ctx context.Context, p paneproto.Params) (any, error) {
	if p.Command == "" {
		return nil, paneproto.Refuse(paneproto.InvalidCommand, "command is empty")
	}
	answer := pn.session.follow(pn.id)
	defer pn.session.unfollow(answer)
	if _, err := pn.write(ctx, paneproto.Params{Data: []byte(p.Command)}); err != nil {
		return nil, err
	}
	pn.awaitQuiet(ctx, answer, firstOutput, sendLimit)
	var stdout strings.Builder
	for _, e := range answer.take() {
		stdout.WriteString(e.Bytes)
	}
	return paneproto.SendResult{Session: p.Session, PaneID: pn.id, Command: p.Command, Stdout: stdout.String()}, nil
}

func (pn *pane) waitIdle(ctx context.Context, p paneproto.Params) (any, error) {
	output := pn.session.follow(pn.id)
	defer pn.session.unfollow(output)
	limit := time.Duration(min(p.TimeoutMS, uint64(waitLimit.Milliseconds()))) * time.Millisecond
	quiet := pn.awaitQuiet(ctx, output, quietWindow, limit)
	process := pn.screen(false).Process
	switch {
	case process.Status == paneproto.Exited:
		return paneproto.Waited(p, "exited", process.ExitCode)
	case process.Status != paneproto.Running:
		return paneproto.Waited(p, "unknown", nil)
	case quiet:
		return paneproto.Waited(p, "idle", nil)
	}
	return paneproto.Waited(p, "timeout", nil)
}

// awaitQuiet reports whether the output paused before the limit passed or the process ended.
// The pause must last for first if there has been no output, and for quietWindow otherwise.
func (pn *pane) awaitQuiet(ctx context.Context, output *backlog, first, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for quiet := time.NewTimer(first); ; quiet.Reset(quietWindow) {
		select {
		case <-output.ready:
		case <-quiet.C:
			return true
		case <-pn.ended:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

func (pn *pane) snapshot(_ context.Context, p paneproto.Params) (any, error) {
	return paneproto.SnapshotResult{Snapshot: pn.screen(!p.TextOnly)}, nil
}

func (pn *pane) resize(_ context.Context, p paneproto.Params) (any, error) {
	size, err := sizeOf(p)
	if err != nil {
		return nil, err
	}
	pn.mu.Lock()
	pn.ownSize = size
	pn.refit()
	pn.mu.Unlock()
	return pn.describe("open"), nil
}

func (pn *pane) close(context.Context, paneproto.Params) (any, error) {
	pn.session.remove(pn)
	return pn.describe("closed"), nil
}
