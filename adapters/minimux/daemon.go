package minimux

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/term/paneproto"
)

const (
	// pieceLimit is less than a PTY takes without blocking the daemon.
	pieceLimit = 2048
	// pieceTimeout bounds one send. The daemon does not answer while output keeps coming.
	pieceTimeout = 10 * time.Second
	// fileLimit is well below the 1 MiB and 4 MiB at which the daemon stops answering.
	fileLimit      = 256 << 10
	recordingLimit = 64 << 20

	// pass is how often the daemon serves a request and reads its panes.
	pass        = 250 * time.Millisecond
	slowestPoll = 2 * time.Second
)

// ask makes one request of a pane's daemon, once.
func ask[R any](ctx context.Context, r record, method string, p paneproto.Params) (R, error) {
	result, err := paneproto.Call[R](ctx, r.Socket, method, p)
	if errors.Is(err, paneproto.ErrNoReply) {
		// A dying daemon closes its sockets just before it ends.
		dying, cancel := context.WithTimeout(ctx, pass)
		defer cancel()
		if r.Daemon.Wait(dying) == nil {
			err = adapters.ErrGone
		}
	} else if absent(err) {
		err = adapters.ErrGone
	}
	return result, err
}

func (d *daemons) Send(ctx context.Context, p adapters.Pane, input []byte) error {
	r, err := d.load(p.ID)
	if err != nil {
		return err
	}
	if !utf8.Valid(input) {
		return fmt.Errorf("minimux carries only UTF-8: %w", adapters.ErrUnsupported)
	}
	turn, err := flock.Wait(ctx, d.paneFile(p.ID, "send.lock"))
	if err != nil {
		return err
	}
	defer turn.Close()
	for rest := input; len(rest) > 0; {
		n := min(len(rest), pieceLimit)
		for n < len(rest) && !utf8.RuneStart(rest[n]) {
			n--
		}
		if err := d.sendPiece(ctx, r, p, string(rest[:n])); err != nil {
			return fmt.Errorf("after %d of %d bytes: %w", len(input)-len(rest), len(input), err)
		}
		rest = rest[n:]
	}
	return nil
}

func (d *daemons) sendPiece(ctx context.Context, r record, p adapters.Pane, piece string) error {
	if !r.Process.Alive() { // which the daemon does not check
		return adapters.ErrGone
	}
	d.prune(p.ID, "visible.txt", filepath.Join("panes", firstPane, "visible.txt"), "journal.ndjson", tapLog)
	ctx, cancel := context.WithTimeout(ctx, pieceTimeout)
	defer cancel()
	send := address(p)
	send.Command = piece
	_, err := ask[struct{}](ctx, r, "pane.send", send)
	if err != nil && !errors.Is(err, adapters.ErrGone) && paneproto.CodeOf(err) == "" {
		return fmt.Errorf("%d more were probably typed, and are not sent again: %w", len(piece), err)
	}
	return err
}

// tapLog grows with all output. When it is full, recording stops.
const tapLog = "tap-events.ndjson"

// prune removes those of a session's files that have grown. The daemon makes them anew.
func (d *daemons) prune(id string, names ...string) {
	for _, name := range names {
		if path := d.sessionFile(id, name); larger(path, fileLimit) {
			_ = os.Remove(path)
		}
	}
}

func larger(path string, limit int64) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() > limit
}

// snapshot returns the screen as of the daemon's last pass, and keeps its files in bounds.
func (d *daemons) snapshot(ctx context.Context, r record, p adapters.Pane) (paneproto.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	d.prune(p.ID, tapLog)
	if larger(r.Recording, recordingLimit) && os.Mkdir(d.paneFile(p.ID, "recorded"), 0o700) == nil {
		_, _ = ask[struct{}](ctx, r, "record.stop", paneproto.Params{Session: p.ID, RecordingID: "rec-1"})
	}
	result, err := ask[paneproto.SnapshotResult](ctx, r, "pane.snapshot", address(p))
	return result.Snapshot, err
}

// current spends a request on making the daemon read the pane first.
func (d *daemons) current(ctx context.Context, r record, p adapters.Pane) (paneproto.Snapshot, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if _, err := ask[struct{}](ctx, r, "session.attach", address(p)); err != nil {
		return paneproto.Snapshot{}, err
	}
	return d.snapshot(ctx, r, p)
}

func (d *daemons) Read(ctx context.Context, p adapters.Pane) (adapters.Screen, error) {
	r, err := d.load(p.ID)
	if err != nil {
		return adapters.Screen{}, err
	}
	s, err := d.current(ctx, r, p)
	if err != nil {
		return adapters.Screen{}, err
	}
	return screenOf(s), nil
}

func (d *daemons) Watch(
	ctx context.Context, p adapters.Pane, moved <-chan struct{}, changed func(adapters.Screen),
) error {
	r, err := d.load(p.ID)
	if err != nil {
		return err
	}
	var waiting sync.WaitGroup
	defer waiting.Wait()
	live, cancel := context.WithCancel(ctx)
	defer cancel()
	waiting.Go(func() {
		if r.Process.Wait(live) == nil {
			cancel()
		}
	})

	var sequence uint64
	backoff := wait.Backoff{First: pass, Max: slowestPoll}
	for ctx.Err() == nil {
		ended := !r.Process.Alive()
		s, err := d.current(ctx, r, p)
		if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, paneproto.ErrNoReply) {
			continue // the daemon lives, but is held up
		} else if err != nil {
			return err
		}
		changed(screenOf(s))
		if ended {
			return adapters.ErrGone
		}
		if s.Sequence != sequence {
			sequence = s.Sequence
			backoff.Reset()
			continue // the daemon may need several passes to read all that was written
		}
		var poll <-chan time.Time
		if moved == nil {
			poll = time.After(backoff.Next())
		}
		select {
		case <-moved:
		case <-poll:
		case <-live.Done():
		}
	}
	return ctx.Err()
}
