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

// initRequest is a message from the keeper to init.
type initRequest struct {
	Setup *setup   `json:",omitempty"`
	Start *Command `json:",omitempty"`
	// Reap follows Start, once the keeper has identified the agent.
	Reap   bool           `json:",omitempty"`
	Signal syscall.Signal `json:",omitempty"`
	Busy   bool           `json:",omitempty"`
}

// setup is the first request, which describes the sandbox to build.
type setup struct {
	Spec
	Level policies.Level
	Mark  uint64
	// Root means that root started it, whatever the uid inside.
	Root       bool
	Diversions []diversion

	// caches is filled in by init.
	caches []run.CacheUse
}

// initReply is a message from init to the keeper.
type initReply struct {
	Error string `json:",omitempty"`
	// Refused means that Error is set because the host does not offer the level.
	Refused bool               `json:",omitempty"`
	Ready   *run.SandboxReport `json:",omitempty"`
	// Listeners is how many of the files sent with Ready are listeners. The first is the agent's proxy port.
	Listeners int `json:",omitempty"`
	// Redirects means that the last two of those files are the redirector's.
	Redirects bool  `json:",omitempty"`
	Suspended *bool `json:",omitempty"`
	Busy      *bool `json:",omitempty"`
	Exit      *Exit `json:",omitempty"`
}

// maxFiles is the most descriptors that Linux passes in one message.
const maxFiles = 253

// initConn connects a keeper and its init. It carries JSON messages, each after its length, and descriptors
// with them.
type initConn struct {
	conn    *net.UnixConn
	sending sync.Mutex
}

func newInitConn(f *os.File) (*initConn, error) {
	defer f.Close()
	c, err := net.FileConn(f)
	if err != nil {
		return nil, err
	}
	return &initConn{conn: c.(*net.UnixConn)}, nil
}

func (r *initConn) send(message any, fds ...int) error {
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

// receive reads one message. It returns the message's descriptors as files that the runtime can poll.
func (r *initConn) receive(message any) ([]*os.File, error) {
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
