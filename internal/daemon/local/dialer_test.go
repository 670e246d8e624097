package local

import (
	"context"
	"errors"
	"net"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/store/control"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/testing/testenv"
)

// serviceOfListener returns a Service, and a listener in place of its supervisor.
func serviceOfListener(t *testing.T) (*Service, net.Listener) {
	if runtime.GOOS != "linux" {
		t.Skip("a local supervisor needs Linux")
	}
	c := New(statedir.Dir(t.TempDir()+"/state"), "")
	if err := c.dir.Make(); err != nil {
		t.Fatal(err)
	}
	l, err := unixsock.Listen(c.dir.Socket())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = c.Close(), l.Close() })
	return c, l
}

func TestOneCallersDialHoldsNoOtherPastItsDeadline(t *testing.T) {
	c, l := serviceOfListener(t)
	first := make(chan error, 1)
	go func() {
		_, err := c.Status(context.Background(), api.Target{})
		first <- err
	}()
	unanswered, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer unanswered.Close()
	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := c.Status(brief, api.Target{}); !errors.Is(err, context.DeadlineExceeded) || len(first) > 0 {
		t.Errorf("the second caller got %v, and the first has returned: %t", err, len(first) > 0)
	}
	if err := c.Close(); err != nil || !errors.Is(<-first, context.Canceled) {
		t.Errorf("Close gave %v, or did not cancel the dial", err)
	}
}

func TestAClientGivesUpOnASilentSupervisor(t *testing.T) {
	t.Parallel()
	c, _ := serviceOfListener(t)
	defer c.GiveUpAfter(100 * time.Millisecond)()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience/2) // which is less than a greeting may take
	defer cancel()
	for range 2 {
		if _, err := c.Status(ctx, api.Target{}); !errors.Is(err, control.ErrSilent) {
			t.Errorf("got %v", err)
		}
	}
}

func TestCloseWaitsForASupervisorThatHangsUpWithoutAnAnswer(t *testing.T) {
	c, l := serviceOfListener(t)
	standIn := exec.CommandContext(t.Context(), "sleep", "300")
	if err := standIn.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = standIn.Wait() })
	supervisor, err := proc.Find(standIn.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		socket, err := l.Accept()
		if err != nil {
			return
		}
		h := rpc.Handlers{}
		api.Hello.Handle(h, func(context.Context, api.Greeting) (api.Welcome, error) {
			return api.Welcome{Version: api.Version, Supervisor: supervisor, Build: control.Build()}, nil
		})
		api.Leave.Handle(h, func(context.Context, rpc.None) (api.Farewell, error) {
			time.AfterFunc(100*time.Millisecond, func() { _ = standIn.Process.Kill() })
			return api.Farewell{Exiting: true}, socket.Close()
		})
		rpc.NewConn(socket, h)
	}()
	if _, err := c.Connect(t.Context(), true); err != nil {
		t.Fatal(err)
	}
	if err := c.Close(); err != nil || supervisor.Alive() {
		t.Errorf("Close gave %v, and the supervisor is alive: %t", err, supervisor.Alive())
	}
}
