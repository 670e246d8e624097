package podlink

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/rpc"
)

// A handTimer shows the time that the test sets, and passes on each deadline.
type handTimer struct {
	now       atomic.Int64
	deadlines chan time.Duration
}

func (t *handTimer) Now() time.Duration { return time.Duration(t.now.Load()) }

func (t *handTimer) KillAt(deadline time.Duration) error {
	t.deadlines <- deadline
	return nil
}

func TestOnlyAGrantMovesTheDeadlineAndFromBeforeItsRequest(t *testing.T) {
	const lease = time.Hour
	ctx := t.Context()
	keys, err := LoadKeys(t.TempDir() + "/key")
	if err != nil {
		t.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	timer := &handTimer{deadlines: make(chan time.Duration, 8)}
	refusals := make(chan error, 8)
	client := &Client{Ticket: keys.Ticket(listener.Addr().String(), "pod"), Timer: timer}
	client.Refused = func(err error) { refusals <- err }
	go client.Run(ctx)

	// serve answers one connection, on which each answer takes a minute.
	serve := func(answer error) (*rpc.Conn, Caller) {
		raw, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		caller, err := keys.Accept(raw)
		if err != nil {
			t.Fatal(err)
		}
		h := rpc.Handlers{}
		Renew.Handle(h, func(context.Context, rpc.None) (time.Duration, error) {
			timer.now.Add(int64(time.Minute))
			return lease, answer
		})
		conn := rpc.NewConn(caller, h)
		t.Cleanup(conn.Close)
		return conn, caller
	}
	first, caller := serve(nil)
	if _, err := client.Await(ctx); err != nil || len(timer.deadlines) != 1 || <-timer.deadlines != lease {
		t.Fatalf("the pod went ahead without a deadline from before its request: %v", err)
	}
	first.Close()
	failing, _ := serve(errors.New("the disk is full"))
	<-failing.Done()
	_, again := serve(ErrRefused.Errorf("withdrawn"))
	if err := <-refusals; !errors.Is(err, ErrRefused) || again.Holder != caller.Holder {
		t.Errorf("got %v, as %s and then as %s", err, caller.Holder, again.Holder)
	}
	if _, err := client.Await(ctx); err != nil || len(timer.deadlines) > 0 || len(refusals) > 0 {
		t.Errorf("a pod whose lease is withdrawn keeps its link and its deadline: %v", err)
	}
}
