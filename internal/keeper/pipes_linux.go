package keeper

import (
	"context"
	"io"
	"os"
	"sync"
	"time"

	"github.com/belay/belay/internal/delivery"
	"github.com/belay/belay/internal/sandbox"
)

// pipes relays exact bytes. The agent is not given the caller's own
// descriptors, which could be a terminal or a file outside its sandbox.
type pipes struct {
	*inlet
	relayed chan struct{}
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

func openPipes(box *sandbox.Box, o *observer, r *recorder, stdin io.Reader, stdout, stderr *os.File) *pipes {
	p := &pipes{inlet: newInlet(box.Stdin), relayed: make(chan struct{})}
	go func() {
		defer box.Stdin.Close()
		_, _ = io.Copy(writerFunc(func(b []byte) (int, error) { return len(b), p.pass(b) }), stdin)
	}()
	var outputs sync.WaitGroup
	for from, to := range map[*os.File]*os.File{box.Stdout: stdout, box.Stderr: stderr} {
		outputs.Go(func() {
			// If the reader has gone, closing this end gives the agent its SIGPIPE.
			defer from.Close()
			_, _ = io.Copy(writerFunc(func(b []byte) (int, error) {
				o.wrote(b)
				r.output(b)
				return to.Write(b)
			}), from)
		})
	}
	go func() {
		outputs.Wait()
		close(p.relayed)
	}()
	return p
}

// Type writes Enter as the newline that a terminal would have made of it.
func (p *pipes) Type(ctx context.Context, text string) error {
	if text == "\r" {
		text = "\n"
	}
	return p.inlet.Type(ctx, text)
}

func (*pipes) Modes() delivery.Modes { return delivery.Modes{} }
func (*pipes) Unread() bool          { return false }
func (*pipes) Abandon(string)        {}
func (*pipes) close()                {}

func (p *pipes) drain() {
	select {
	case <-p.relayed:
	case <-time.After(drainTimeout):
	}
}

func (p *pipes) flush(ctx context.Context) {
	select {
	case <-p.relayed:
	case <-ctx.Done():
	}
}
