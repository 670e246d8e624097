package remote

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

const (
	// exitTimeout is how long a transport's process gets to exit by itself, and again after SIGTERM.
	exitTimeout = 2 * time.Second
	// keptStderr is how many of the last bytes of its standard error are kept.
	keptStderr = 4096
)

// A processStream reads the standard output of a transport's process, and writes its standard input.
type processStream struct {
	cmd *exec.Cmd
	in  io.WriteCloser
	// out reads from outPipe.
	out     *bufio.Reader
	outPipe *os.File
	stderr  tail
	closed  sync.Once
}

func startStream(argv []string) (*processStream, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	outPipe, childOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, in.Close())
	}
	defer childOut.Close()
	s := &processStream{cmd: cmd, in: in, out: bufio.NewReader(outPipe), outPipe: outPipe}
	cmd.Stdout = childOut
	cmd.Stderr = &s.stderr
	cmd.WaitDelay = 100 * time.Millisecond // ssh's ControlPersist master keeps the standard error open
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, outPipe.Close())
	}
	return s, nil
}

func (s *processStream) Read(p []byte) (int, error)  { return s.out.Read(p) }
func (s *processStream) Write(p []byte) (int, error) { return s.in.Write(p) }

func (s *processStream) terminate() {
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	_ = s.outPipe.Close()
}

// Close ends the process's input, and waits for it to exit. It terminates, and then kills, one that does not.
func (s *processStream) Close() error {
	s.closed.Do(func() {
		_ = s.in.Close()
		terminate := time.AfterFunc(exitTimeout, s.terminate)
		defer terminate.Stop()
		kill := time.AfterFunc(2*exitTimeout, func() { _ = s.cmd.Process.Kill() })
		defer kill.Stop()
		_ = s.cmd.Wait()
		_ = s.outPipe.Close()
	})
	return nil
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-keptStderr):]
	return len(p), nil
}

func (t *tail) String() string { return string(*t) }
