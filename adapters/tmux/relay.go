package tmux

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/term/attach"
	"github.com/belay/belay/internal/term/keyboard"
	"github.com/belay/belay/internal/term/rawmode"
)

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
	modes := attach.NewKeyModes(notice)
	keys := &shielding{to: master}
	output.Go(func() { _, _ = io.Copy(modes, master) })
	if t.KeyModes != nil && !t.ReadOnly {
		input.Go(func() { followKeyModes(ctx, t.KeyModes(ctx), keys, modes) })
	}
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
			copyKeys(ctx, keys, in)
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
		modes.Close()
		restore()
	}, nil
}

// followKeyModes asks the terminal for the modified keys that the agent wants, until ctx is done.
func followKeyModes(ctx context.Context, requests <-chan string, keys *shielding, modes *attach.KeyModes) {
	for {
		select {
		case request := <-requests:
			keys.on.Store(true)
			modes.Set(request)
		case <-ctx.Done():
			return
		}
	}
}

// shielding gets modified keys through tmux unchanged. It is on once the pane's keeper has shown that it expects that.
type shielding struct {
	to io.Writer
	on atomic.Bool
}

func (s *shielding) Write(keys []byte) (int, error) {
	sent := keys
	if s.on.Load() {
		sent = keyboard.Shield(keys)
	}
	_, err := s.to.Write(sent)
	return len(keys), err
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
	var held []byte
	for detached := false; !detached && ctx.Err() == nil; {
		var keys []byte
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, int(2*attach.KeyTimeout.Milliseconds()))
		if ready > 0 {
			n, err := unix.Read(fd, buf)
			if errors.Is(err, unix.EINTR) || errors.Is(err, unix.EAGAIN) {
				continue
			} else if n <= 0 {
				return
			}
			keys, held, detached = attach.SplitKeys(append(held, buf[:n]...))
		} else if ready == 0 {
			keys, held = held, nil
		}
		if len(keys) == 0 {
			continue
		}
		if _, err := w.Write(keys); err != nil {
			return
		}
	}
}
