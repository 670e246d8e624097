package relay

import (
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
			readErr = pourBulk(SocketOf(dst), SocketOf(src))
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

// A Wrapper is a connection that passes its data to a socket unchanged, so that the kernel may copy it.
type Wrapper interface {
	// Socket returns nil if there is none.
	Socket() *net.TCPConn
}

// SocketOf returns the socket that a connection is or wraps, or nil.
func SocketOf(c net.Conn) *net.TCPConn {
	if wrapper, ok := c.(Wrapper); ok {
		return wrapper.Socket()
	}
	socket, _ := c.(*net.TCPConn)
	return socket
}
