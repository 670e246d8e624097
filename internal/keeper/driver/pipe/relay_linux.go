package pipe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/keeper/driver"
	"github.com/belay/belay/internal/keeper/driver/stdio"
	"github.com/belay/belay/internal/keeper/observe"
)

// relay implements [driver.Relay].
type relay struct {
	// opened is closed when the caller's input may pass, and relayed when all output has.
	opened, relayed chan struct{}
	// lost holds why an output could not be written.
	lost chan error
}

// Attach implements [driver.Driver].
func (d *Driver) Attach(agent driver.Streams) (driver.Relay, error) {
	c := d.config
	input := stdio.NewAgentInput(agent.Stdin)
	d.SetKeyboard(keyboard{input})
	r := &relay{opened: make(chan struct{}), relayed: make(chan struct{}), lost: make(chan error, 2)}
	recorder := c.NewRecorder()
	caller := foregroundReader{file: c.Stdin, fd: int(c.Stdin.Fd())}
	go func() {
		defer agent.Stdin.Close()
		<-r.opened
		_, _ = io.Copy(input, caller)
	}()
	var outputs sync.WaitGroup
	outputs.Go(func() { r.copyOutput(agent.Stdout, output{c.Stdout, c.Observer, recorder.PipeTrack(), c.Printed}) })
	outputs.Go(func() { r.copyOutput(agent.Stderr, output{c.Stderr, c.Observer, recorder.PipeTrack(), nil}) })
	go func() {
		outputs.Wait()
		close(r.relayed)
	}()
	return r, nil
}

// output observes and records what it writes to a stream of the caller.
type output struct {
	file     *os.File
	observer *observe.Observer
	track    *stdio.Track
	printed  func([]byte)
}

func (o output) Write(p []byte) (int, error) {
	o.observer.Wrote(p)
	o.track.Output(p)
	if o.printed != nil {
		o.printed(p)
	}
	return o.file.Write(p)
}

func (r *relay) copyOutput(from *os.File, to output) {
	// If the reader has gone, closing this end gives the agent its SIGPIPE.
	defer from.Close()
	defer to.track.End()
	_, err := io.Copy(to, from)
	if errno, ok := errors.AsType[unix.Errno](err); ok && errno != unix.EPIPE {
		r.lost <- fmt.Errorf("cannot write its output: %w", errno)
	}
}

func (r *relay) OpenInput() { close(r.opened) }

func (r *relay) Drain() error {
	select {
	case <-r.relayed:
	case <-time.After(stdio.DrainTimeout):
	}
	select {
	case err := <-r.lost:
		return err
	default:
		return nil
	}
}

func (r *relay) Flush(ctx context.Context) {
	select {
	case <-r.relayed:
	case <-ctx.Done():
	}
}

func (*relay) Close() {}

// foregroundReader reads a terminal only while its job is in the foreground. The
// keeper is never suspended, and would otherwise take the shell's input after Ctrl-Z.
type foregroundReader struct {
	file *os.File
	fd   int
}

func (r foregroundReader) Read(p []byte) (int, error) {
	for {
		_, err := unix.Poll([]unix.PollFd{{Fd: int32(r.fd), Events: unix.POLLIN}}, -1)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		group, err := unix.IoctlGetUint32(r.fd, unix.TIOCGPGRP)
		if err != nil || int(group) == unix.Getpgrp() {
			return r.file.Read(p)
		}
		time.Sleep(100 * time.Millisecond)
	}
}
