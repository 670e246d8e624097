package rpc

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"sync/atomic"
)

// callCost is what a call counts for beside its parameters. It stands for a goroutine and an answer.
const callCost = 256 << 10

var errNoRoom = errors.New("the peer has sent more than it may")

// NewBoundedConn is NewConn for a peer that is not trusted. The connection ends when the message that is being read,
// and the calls that have yet to be answered, together take more bytes than room returns.
func NewBoundedConn(socket net.Conn, h Handlers, room func() int64) *Conn {
	conn := newConn(&writeDeadlineConn{Conn: socket}, h)
	reader := &boundedReader{Reader: socket, room: room, held: &conn.held}
	decoder := json.NewDecoder(reader)
	go conn.read(func(message any) error {
		reader.read = 0
		if reader.left() <= 0 { // many messages may have come in one read
			return errNoRoom
		}
		return decoder.Decode(message)
	})
	return conn
}

// hold counts a call until release is called.
func (c *Conn) hold(call message) (release func()) {
	size := int64(callCost + len(*call.Method) + len(call.ID) + len(call.Params))
	c.held.Add(size)
	return func() { c.held.Add(-size) }
}

type boundedReader struct {
	io.Reader
	room func() int64
	held *atomic.Int64
	// read counts the bytes since the last message.
	read int64
}

func (r *boundedReader) left() int64 { return r.room() - r.held.Load() - r.read }

func (r *boundedReader) Read(p []byte) (int, error) {
	left := r.left()
	if left <= 0 {
		return 0, errNoRoom
	}
	n, err := r.Reader.Read(p[:min(int64(len(p)), left)])
	r.read += int64(n)
	return n, err
}
