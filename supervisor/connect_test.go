package supervisor

import (
	"context"
	"errors"
	"net"
	"runtime"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/store/control"
	"github.com/belay/belay/internal/testing/testenv"
)

// clientOfListener returns a Client whose supervisor's socket is the test's.
func clientOfListener(t *testing.T) (*Client, net.Listener) {
	if runtime.GOOS != "linux" {
		t.Skip("a local supervisor needs Linux")
	}
	c, err := NewClient(Options{StateDir: t.TempDir() + "/state"})
	if err == nil {
		err = c.dir.Make()
	}
	if err != nil {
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
	c, l := clientOfListener(t)
	first := make(chan error, 1)
	go func() {
		_, err := c.Status(context.Background(), Target{})
		first <- err
	}()
	unanswered, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer unanswered.Close()
	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := c.Status(brief, Target{}); !errors.Is(err, context.DeadlineExceeded) || len(first) > 0 {
		t.Errorf("the second caller got %v, and the first has returned: %t", err, len(first) > 0)
	}
	if err := c.Close(); err != nil || !errors.Is(<-first, context.Canceled) {
		t.Errorf("Close gave %v, or did not cancel the dial", err)
	}
}

func TestAClientGivesUpOnASilentSupervisor(t *testing.T) {
	t.Parallel()
	c, _ := clientOfListener(t)
	defer c.GiveUpAfter(100 * time.Millisecond)()
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience/2) // which is less than a greeting may take
	defer cancel()
	for range 2 {
		if _, err := c.Status(ctx, Target{}); !errors.Is(err, control.ErrSilent) {
			t.Errorf("got %v", err)
		}
	}
}
