package tmux

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/term/attach"
	"github.com/belay/belay/internal/term/rawmode"
)

// detachKeys are Ctrl-] as a byte, and as tmux's extended-keys has terminals send it.
var detachKeys = [][]byte{{adapters.DetachKey}, []byte("\x1b[27;5;93~"), []byte("\x1b[93;5u")}

// relay puts t in raw mode and joins it to a new PTY until stop is called. It
// calls detach at the detach key, or when the terminal is lost, and
// redraw to have the client on that PTY draw its screen again.
func relay(t adapters.Terminal, detach func(), redraw func(tty string)) (tty *os.File, stop func(), err error) {
	master, tty, err := proc.OpenPTY()
	if err != nil {
		return nil, nil, err
	}
	in := int(t.In.Fd())
	restore, err := rawmode.Enter(in)
	if err != nil {
		return nil, nil, errors.Join(err, master.Close(), tty.Close())
	}
	resized := rawmode.WatchResizes()
	_ = pty.InheritSize(t.In, tty)

	ctx, cancel := context.WithCancel(context.Background())
	var input, output sync.WaitGroup
	notice := attach.NewNotice(t, func() { redraw(tty.Name()) })
	output.Go(func() { _, _ = io.Copy(notice, master) })
	input.Go(func() {
		for {
			select {
			case <-resized:
				_ = pty.InheritSize(t.In, tty)
			case <-ctx.Done():
				return
			}
		}
	})
	input.Go(func() {
		defer detach()
		if t.ReadOnly {
			copyKeys(ctx, refusing{notice}, in)
		} else {
			copyKeys(ctx, master, in)
		}
	})
	return tty, func() {
		cancel()
		notice.Close()
		resized.Stop()
		_ = master.SetWriteDeadline(time.Now())
		input.Wait()
		// The output ends when the server too has closed the PTY, unless it is stuck.
		_ = tty.Close()
		_ = master.SetReadDeadline(time.Now().Add(time.Second))
		output.Wait()
		_ = master.Close()
		restore()
	}, nil
}

// refusing answers a read-only viewer's keys with the notice.
type refusing struct{ notice *attach.Notice }

func (r refusing) Write(keys []byte) (int, error) {
	r.notice.Show()
	return len(keys), nil
}

// copyKeys copies up to the detach key. It polls, because a read of a terminal
// cannot be cancelled and would swallow a key meant for the caller.
func copyKeys(ctx context.Context, w io.Writer, fd int) {
	buf := make([]byte, 4096)
	for detached := false; !detached && ctx.Err() == nil; {
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 50); n <= 0 {
			continue
		}
		n, err := unix.Read(fd, buf)
		if errors.Is(err, unix.EINTR) || errors.Is(err, unix.EAGAIN) {
			continue
		} else if n <= 0 {
			return
		}
		keys := buf[:n]
		for _, key := range detachKeys {
			if before, _, found := bytes.Cut(keys, key); found {
				keys = before
				detached = true
			}
		}
		if _, err := w.Write(keys); err != nil {
			return
		}
	}
}
