package confine

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/policies"
)

// order is a message to init.
type order struct {
	Setup *setup   `json:",omitempty"`
	Start *Command `json:",omitempty"`
	// Reap follows Start, once the keeper has identified the agent.
	Reap   bool           `json:",omitempty"`
	Signal syscall.Signal `json:",omitempty"`
	Busy   bool           `json:",omitempty"`
}

type setup struct {
	Spec
	Level policies.Level
	Mark  uint64
	// Root means that root started it, whatever the uid inside.
	Root bool
}

// news is a message from init.
type news struct {
	Error string `json:",omitempty"`
	// Refused marks an Error that means that the host does not offer the level.
	Refused bool               `json:",omitempty"`
	Ready   *run.SandboxReport `json:",omitempty"`
	// Listeners is how many of Ready's files are listeners, the door first.
	Listeners int   `json:",omitempty"`
	Suspended *bool `json:",omitempty"`
	Busy      *bool `json:",omitempty"`
	Exit      *Exit `json:",omitempty"`
}

// maxFiles is the most descriptors that Linux passes in one message.
const maxFiles = 253

// rope carries JSON messages, each after its length, and descriptors with them.
type rope struct {
	conn    *net.UnixConn
	sending sync.Mutex
}

func newRope(f *os.File) (*rope, error) {
	defer f.Close()
	c, err := net.FileConn(f)
	if err != nil {
		return nil, err
	}
	return &rope{conn: c.(*net.UnixConn)}, nil
}

func (r *rope) send(message any, fds ...int) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	r.sending.Lock()
	defer r.sending.Unlock()
	if _, _, err := r.conn.WriteMsgUnix(binary.BigEndian.AppendUint32(nil, uint32(len(body))), rights, nil); err != nil {
		return err
	}
	_, err = r.conn.Write(body)
	return err
}

// receive returns the descriptors as files that the runtime can poll.
func (r *rope) receive(message any) ([]*os.File, error) {
	length, oob := make([]byte, 4), make([]byte, unix.CmsgSpace(4*maxFiles))
	n, oobn, _, _, err := r.conn.ReadMsgUnix(length, oob)
	if err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(r.conn, length[n:]); err != nil {
		return nil, err
	}
	var files []*os.File
	if controls, err := unix.ParseSocketControlMessage(oob[:oobn]); err == nil && len(controls) > 0 {
		fds, _ := unix.ParseUnixRights(&controls[0])
		for _, fd := range fds {
			_ = unix.SetNonblock(fd, true)
			files = append(files, os.NewFile(uintptr(fd), "sandbox"))
		}
	}
	body := make([]byte, binary.BigEndian.Uint32(length))
	_, err = io.ReadFull(r.conn, body)
	return files, errors.Join(err, json.Unmarshal(body, message))
}
