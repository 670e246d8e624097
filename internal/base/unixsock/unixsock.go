// Package unixsock makes private Unix sockets: at any path length, and only
// between processes of one user.
package unixsock

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

// maxPath is the longest path that fits a sockaddr_un on every system.
const maxPath = 100

// Listen replaces whatever is at path with a socket of mode 0600, so the caller
// must hold a lock that makes it the only server. The listener drops other
// users' connections, and removes the socket when it is closed.
func Listen(path string) (net.Listener, error) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	l, err := viaShortPath(path, func(short string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: short})
	})
	if err != nil {
		return nil, err
	}
	l.SetUnlinkOnClose(false)
	if err := os.Chmod(path, 0o600); err != nil {
		_ = l.Close()
		return nil, err
	}
	return &listener{UnixListener: l, path: path}, nil
}

type listener struct {
	*net.UnixListener
	path string
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		c, err := l.AcceptUnix()
		if err != nil {
			return nil, err
		}
		if _, err := Peer(c); err == nil {
			return c, nil
		}
		_ = c.Close()
	}
}

func (l *listener) Close() error {
	if err := l.UnixListener.Close(); err != nil {
		return err
	}
	return os.Remove(l.path)
}

// Dial connects to the socket at path, if this user's process serves it.
func Dial(ctx context.Context, path string) (net.Conn, error) {
	c, err := viaShortPath(path, func(short string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", short)
	})
	if err != nil {
		return nil, err
	}
	if _, err := Peer(c); err != nil {
		_ = c.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

// Peer returns the pid at the other end, or an error if that process belongs to another user.
func Peer(c net.Conn) (pid int, err error) {
	uc, ok := c.(*net.UnixConn)
	if !ok {
		return 0, errors.New("not a Unix socket")
	}
	raw, err := uc.SyscallConn()
	if err != nil {
		return 0, err
	}
	var uid int
	if ctlErr := raw.Control(func(fd uintptr) { pid, uid, err = credentials(int(fd)) }); ctlErr != nil {
		return 0, ctlErr
	}
	if err == nil && uid != os.Geteuid() {
		err = fmt.Errorf("the other end belongs to user %d", uid)
	}
	return pid, err
}

// viaShortPath reaches a long path through a descriptor of its directory.
func viaShortPath[T any](path string, use func(string) (T, error)) (T, error) {
	if len(path) <= maxPath {
		return use(path)
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		var none T
		return none, err
	}
	defer dir.Close()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(path)))
}
