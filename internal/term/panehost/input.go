package panehost

import (
	"io"
	"sync"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/term/paneproto"
)

// inputLimit bounds the input that a pane's program has yet to read.
const inputLimit = 4 << 20

// input queues bytes for a PTY, so that nobody waits for the program to read.
type input struct {
	ready chan struct{}

	mu      sync.Mutex
	queued  []byte
	writing int
	closed  bool
}

// add queues all of data or none.
func (in *input) add(data []byte) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.closed {
		return paneproto.Refuse(paneproto.PaneNotActive, "the pane's process has ended")
	}
	if in.writing+len(in.queued)+len(data) > inputLimit {
		return paneproto.Refuse(paneproto.InputFull, "the pane's program is not reading its input")
	}
	in.queued = append(in.queued, data...)
	wait.Nudge(in.ready)
	return nil
}

// Write takes the terminal's answers. One that does not fit is dropped, because
// output must never wait for the program to read.
func (in *input) Write(data []byte) (int, error) {
	_ = in.add(data)
	return len(data), nil
}

// deliver writes the queue to the PTY until close.
func (in *input) deliver(pty io.Writer) {
	for range in.ready {
		in.mu.Lock()
		data := in.queued
		in.queued = nil
		in.writing = len(data)
		in.mu.Unlock()
		_, _ = pty.Write(data)
		in.mu.Lock()
		in.writing = 0
		in.mu.Unlock()
	}
}

func (in *input) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed = true
	close(in.ready)
}
