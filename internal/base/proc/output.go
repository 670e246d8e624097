package proc

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"
)

// maxBuffered is the most that a pipe or a terminal can hold.
const maxBuffered = 1 << 20

// CopyOutput copies a process's output from a pollable pipe or PTY master, up to its end.
// Something that the process left behind may hold the other side open. So once ended is closed,
// CopyOutput takes only what is already there. It returns the error of a write.
func CopyOutput(to io.Writer, from *os.File, ended <-chan struct{}) error {
	done := make(chan struct{})
	defer close(done)
	go func() {
		select {
		case <-ended:
			_ = from.SetReadDeadline(time.Now())
		case <-done:
		}
	}()
	buf := make([]byte, 64<<10)
	for {
		n, err := from.Read(buf)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return copyBuffered(to, from, buf)
		} else if err != nil {
			return nil //nolint:nilerr // a pipe ends with EOF, and a PTY with EIO
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return err
		}
	}
}

func copyBuffered(to io.Writer, from *os.File, buf []byte) error {
	raw, err := from.SyscallConn()
	for left := maxBuffered; left > 0 && err == nil; {
		var n int
		_ = raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buf) })
		if n <= 0 {
			break
		}
		left -= n
		_, err = to.Write(buf[:n])
	}
	return err
}
