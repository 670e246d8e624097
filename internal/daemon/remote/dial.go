package remote

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/store/trust"
)

// launch is the one command that a host's login shell sees. It reads alike in sh, csh and fish.
const launch = `exec sh -c 'PATH=$HOME/.local/bin:$PATH:$HOME/go/bin; echo; echo ` + systemMark + ` $(uname -sm); exec belay ` + ServeCommand + `'`

// options turn off what a user's config may hold for logins, as scp does, and notice a dead link.
var options = []string{
	"-T", "-a", "-x", "-o", "ClearAllForwardings=yes", "-o", "RemoteCommand=none", "-o", "PermitLocalCommand=no",
	"-o", "ConnectTimeout=10", "-o", "ServerAliveInterval=10", "-o", "ServerAliveCountMax=3",
}

const (
	// batchTimeout bounds a login at which nobody types.
	batchTimeout = 20 * time.Second
	// exitTimeout is how long ssh gets to leave by itself.
	exitTimeout = 2 * time.Second
	// maxChatter bounds what a login script may print first.
	maxChatter = 1 << 20
)

// A Link is a connection to a host's belay.
type Link struct {
	*rpc.Conn
	ssh *ssh
	far installation
}

// Close ends the link, and returns when ssh has gone.
func (l *Link) Close() {
	l.Conn.Close()
	_ = l.ssh.Close()
}

// Dial logs in, and serves h for the far end.
func (h Host) Dial(ctx context.Context, handlers rpc.Handlers) (*Link, error) {
	if err := Check(h.Name); err != nil {
		return nil, err
	}
	args := options
	if h.Batch {
		args = slices.Concat(args, []string{"-o", "BatchMode=yes"})
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, batchTimeout)
		defer cancel()
	}
	s, err := h.startSSH(slices.Concat(args, []string{"--", h.Name, launch}))
	if err != nil {
		return nil, hint.With(fmt.Errorf("cannot reach %s: %w", h.Name, err), "install OpenSSH's client")
	}
	interrupt := context.AfterFunc(ctx, s.terminate)
	far := installation{host: h.Name}
	greeted := far.read(s.out)
	if interrupt() && greeted && far.protocol == protocol {
		return &Link{Conn: rpc.NewConn(s, handlers), ssh: s, far: far}, nil
	}
	_ = s.Close()
	said := strings.Join(scrub.LastLines(s.stderr.String(), 2), " ")
	switch code := s.cmd.ProcessState.ExitCode(); {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, hint.With(fmt.Errorf("cannot reach %s: it did not answer in time", h.Name), "try ssh %s", h.Name)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case greeted:
		return nil, far.mismatch(fmt.Sprintf("it speaks protocol %d, and this one %d", far.protocol, protocol))
	case far.system != "" && code == 127:
		return nil, hint.With(fmt.Errorf("%s has no belay on its PATH, in ~/.local/bin or in ~/go/bin", h.Name), "install it with: %s", far.mend())
	case far.system != "" && code != 255:
		return nil, far.mismatch("it says: " + said)
	case said == "":
		said = "ssh ended with " + s.cmd.ProcessState.String()
	}
	return nil, hint.With(fmt.Errorf("cannot reach %s: %s", h.Name, said), "belay logs in as ssh %s does; make that work first", h.Name)
}

// ssh is the process, as a stream.
type ssh struct {
	cmd    *exec.Cmd
	in     io.WriteCloser
	pipe   *os.File
	out    *bufio.Reader
	stderr tail
	closed sync.Once
}

func (h Host) startSSH(args []string) (*ssh, error) {
	program, err := trust.Default().LookPath("ssh")
	if err != nil {
		return nil, err
	}
	s := &ssh{cmd: exec.Command(program, args...)}
	if h.passesSignals { // in a process group of its own, it could not ask for a password
		s.cmd = exec.Command("/bin/sh", append([]string{"-c", `trap '' INT; exec "$0" "$@"`, program}, args...)...)
	}
	if s.in, err = s.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	var w *os.File
	if s.pipe, w, err = os.Pipe(); err != nil {
		return nil, errors.Join(err, s.in.Close())
	}
	defer w.Close()
	// A ControlPersist master keeps the standard error open.
	s.cmd.Stdout, s.cmd.Stderr, s.cmd.WaitDelay, s.out = w, &s.stderr, 100*time.Millisecond, bufio.NewReader(s.pipe)
	if err := s.cmd.Start(); err != nil {
		return nil, errors.Join(err, s.pipe.Close())
	}
	return s, nil
}

func (s *ssh) Read(p []byte) (int, error)  { return s.out.Read(p) }
func (s *ssh) Write(p []byte) (int, error) { return s.in.Write(p) }

func (s *ssh) terminate() {
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	_ = s.pipe.Close()
}

func (s *ssh) Close() error {
	s.closed.Do(func() {
		_ = s.in.Close()
		defer time.AfterFunc(exitTimeout, s.terminate).Stop()
		defer time.AfterFunc(2*exitTimeout, func() { _ = s.cmd.Process.Kill() }).Stop()
		_ = s.cmd.Wait()
		_ = s.pipe.Close()
	})
	return nil
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-4096):]
	return len(p), nil
}

func (t *tail) String() string { return string(*t) }
