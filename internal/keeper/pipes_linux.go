package keeper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/keeper/delivery"
	"github.com/belay/belay/internal/sandbox/confine"
)

// pipes relays exact bytes. The agent is not given the caller's own
// descriptors, which could be a terminal or a file outside its sandbox.
type pipes struct {
	*inlet
	// opened is closed when the caller's input may pass, and relayed when all output has.
	opened, relayed chan struct{}
	// lost holds why an output could not be written.
	lost chan error
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }

// foregroundReader reads a terminal only while its job is in the foreground. The
// keeper is never suspended, and would otherwise take the shell's input after Ctrl-Z.
type foregroundReader struct{ file *os.File }

func (r foregroundReader) Read(p []byte) (int, error) {
	for fd := int(r.file.Fd()); ; {
		if _, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1); err == unix.EINTR {
			continue
		}
		if group, err := unix.IoctlGetUint32(fd, unix.TIOCGPGRP); err != nil || int(group) == unix.Getpgrp() {
			return r.file.Read(p)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func openPipes(box *confine.Box, o *observer, r *recorder, stdin, stdout, stderr *os.File) *pipes {
	p := &pipes{inlet: newInlet(box.Stdin), opened: make(chan struct{}), relayed: make(chan struct{}), lost: make(chan error, 2)}
	go func() {
		defer box.Stdin.Close()
		<-p.opened
		_, _ = io.Copy(writerFunc(func(b []byte) (int, error) { return len(b), p.pass(b) }), foregroundReader{stdin})
	}()
	var outputs sync.WaitGroup
	for from, to := range map[*os.File]*os.File{box.Stdout: stdout, box.Stderr: stderr} {
		outputs.Go(func() {
			// If the reader has gone, closing this end gives the agent its SIGPIPE.
			defer from.Close()
			track := r.track()
			defer track.end()
			_, err := io.Copy(writerFunc(func(b []byte) (int, error) {
				o.wrote(b)
				track.output(b)
				return to.Write(b)
			}), from)
			if errno, ok := errors.AsType[unix.Errno](err); ok && errno != unix.EPIPE {
				p.lost <- fmt.Errorf("cannot write its output: %w", errno)
			}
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

func (p *pipes) openInput() { close(p.opened) }

func (*pipes) Modes() delivery.Modes { return delivery.Modes{} }
func (*pipes) Unread() bool          { return false }
func (*pipes) Listening() bool       { return true }
func (*pipes) onlyListening() bool   { return false }
func (*pipes) Withdraw() string      { return "" }
func (*pipes) Discard()              {}
func (*pipes) close()                {}

func (p *pipes) drain() error {
	select {
	case <-p.relayed:
	case <-time.After(drainTimeout):
	}
	select {
	case err := <-p.lost:
		return err
	default:
		return nil
	}
}

func (p *pipes) flush(ctx context.Context) {
	select {
	case <-p.relayed:
	case <-ctx.Done():
	}
}
