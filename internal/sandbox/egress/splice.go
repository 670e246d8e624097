package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"time"
)

const (
	// copyBuffer is the most that one read takes. A read that fills it is a sign of bulk data.
	copyBuffer = 32 << 10
	// bulkTime is how long a stream keeps a place in bulkStreams.
	bulkTime = time.Second
)

// bulkStreams bounds the streams that the kernel copies. Each holds a pipe of 1 MB, and Linux shrinks all of a user's
// new pipes once that user has 64 MB of them.
var bulkStreams = make(chan struct{}, 4)

// Splice copies both ways, passing each side's end of input on to the other.
func Splice(ctx context.Context, a, b net.Conn) {
	cut := func() {
		_ = a.Close()
		_ = b.Close()
	}
	defer context.AfterFunc(ctx, cut)()
	oneWay := func(dst, src net.Conn) {
		if pour(dst, src) != nil || closeWrite(dst) != nil {
			cut()
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		oneWay(a, b)
	}()
	oneWay(b, a)
	<-done
}

// pour copies until the end of src.
func pour(dst, src net.Conn) error {
	buffer := make([]byte, copyBuffer)
	for {
		n, readErr := src.Read(buffer)
		if n > 0 {
			if _, err := dst.Write(buffer[:n]); err != nil {
				return err
			}
		}
		if readErr == nil && n == len(buffer) {
			readErr = pourBulk(socketOf(dst), socketOf(src))
		}
		if errors.Is(readErr, io.EOF) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
}

// pourBulk lets the kernel copy for a while, if both ends are sockets and there is room.
func pourBulk(dst, src *net.TCPConn) error {
	if dst == nil || src == nil {
		return nil
	}
	select {
	case bulkStreams <- struct{}{}:
		defer func() { <-bulkStreams }()
	default:
		return nil
	}
	// The deadline ends only a wait for more data, so none is left in the pipe.
	_ = src.SetReadDeadline(time.Now().Add(bulkTime))
	_, err := dst.ReadFrom(src)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return src.SetReadDeadline(time.Time{})
	} else if err != nil {
		return err
	}
	return io.EOF
}

// socketOf returns the socket of a connection that adds nothing to it, or nil.
func socketOf(c net.Conn) *net.TCPConn {
	switch c := c.(type) {
	case *net.TCPConn:
		return c
	case counted:
		return c.TCPConn
	case *conn:
		return socketOf(c.Conn)
	}
	return nil
}
