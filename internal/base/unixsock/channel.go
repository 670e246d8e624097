package unixsock

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// maxFiles is the most descriptors that Linux passes in one message.
	maxFiles   = 253
	maxMessage = 256 << 20
)

// A Channel carries JSON messages, each after its length, and descriptors with them.
// Any number of goroutines may send, and one may receive.
type Channel struct {
	*net.UnixConn
	sending sync.Mutex
}

// NewChannel takes a connection from Dial, or from a listener of this package.
func NewChannel(c net.Conn) *Channel { return &Channel{UnixConn: c.(*net.UnixConn)} }

// FileChannel makes a Channel of one end of a socket pair, and closes the file.
func FileChannel(f *os.File) (*Channel, error) {
	defer f.Close()
	c, err := net.FileConn(f)
	if err != nil {
		return nil, err
	}
	return NewChannel(c), nil
}

// Send sends a message. The descriptors stay open.
func (c *Channel) Send(message any, fds ...int) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	c.sending.Lock()
	defer c.sending.Unlock()
	if _, _, err := c.WriteMsgUnix(binary.BigEndian.AppendUint32(nil, uint32(len(body))), rights, nil); err != nil {
		return err
	}
	_, err = c.Write(body)
	return err
}

// SendFiles is Send for files or sockets, which nobody may close meanwhile. Unlike Fd, it leaves them non-blocking.
func SendFiles[F syscall.Conn](c *Channel, message any, files ...F) error {
	var fds []int
	for _, f := range files {
		raw, err := f.SyscallConn()
		if err == nil {
			err = raw.Control(func(fd uintptr) { fds = append(fds, int(fd)) })
		}
		if err != nil {
			return err
		}
	}
	return c.Send(message, fds...)
}

// Receive reads one message. It returns the message's descriptors as files that the runtime can poll.
func (c *Channel) Receive(message any) ([]*os.File, error) {
	length, oob := make([]byte, 4), make([]byte, unix.CmsgSpace(4*maxFiles))
	n, oobn, _, _, err := c.ReadMsgUnix(length, oob)
	if err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(c, length[n:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(length)
	if size > maxMessage {
		return nil, fmt.Errorf("a message has %d bytes, and the limit is %d", size, maxMessage)
	}
	var files []*os.File
	if controls, err := unix.ParseSocketControlMessage(oob[:oobn]); err == nil && len(controls) > 0 {
		fds, _ := unix.ParseUnixRights(&controls[0])
		for _, fd := range fds {
			_ = unix.SetNonblock(fd, true)
			files = append(files, os.NewFile(uintptr(fd), "sandbox"))
		}
	}
	body := make([]byte, size)
	_, err = io.ReadFull(c, body)
	return files, errors.Join(err, json.Unmarshal(body, message))
}
