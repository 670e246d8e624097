package service

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/control"
)

// fakeSupervisor is a Dialer whose connections lead to the test's handlers.
type fakeSupervisor struct {
	t        *testing.T
	handlers rpc.Handlers
	// dials holds the exitWhenIdle of each Dial.
	dials []bool
	// server is the supervisor's end of the last connection.
	server atomic.Pointer[rpc.Conn]
}

func newFake(t *testing.T) (*fakeSupervisor, Direct) {
	f := &fakeSupervisor{t: t, handlers: rpc.Handlers{}}
	api.Status.Handle(f.handlers, func(context.Context, api.Target) (api.Overview, error) {
		return api.Overview{}, nil
	})
	return f, Direct{NewConnection(f)}
}

func (f *fakeSupervisor) Dial(_ context.Context, exitWhenIdle bool) (*rpc.Conn, error) {
	f.dials = append(f.dials, exitWhenIdle)
	clientEnd, serverEnd := net.Pipe()
	f.server.Store(rpc.NewConn(serverEnd, f.handlers))
	conn := rpc.NewConn(clientEnd, nil)
	f.t.Cleanup(conn.Close)
	return conn, nil
}

func (f *fakeSupervisor) Describe(err error) error { return err }
func (f *fakeSupervisor) InDoubt(err error) bool   { return errors.Is(err, control.ErrSilent) }

// die drops the connection, as the death of a supervisor does.
func (f *fakeSupervisor) die() { f.server.Load().Close() }

func TestASendIsRepeatedWithItsIDAfterALostConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, client := newFake(t)
		ids := make(chan string, 2)
		api.Send.Handle(f.handlers, func(_ context.Context, p api.SendParams) (run.Result, error) {
			ids <- p.ID
			if len(ids) == 1 {
				f.die()
			}
			return run.Result{Verdict: run.Submitted}, nil
		})
		result, err := client.Send(t.Context(), api.SendParams{Text: "hello"})
		if err != nil || result.Verdict != run.Submitted || result.ID == "" {
			t.Fatalf("got %+v, %v", result, err)
		}
		for range 2 {
			if id := <-ids; id != result.ID {
				t.Errorf("it was sent as %q, and reported as %q", id, result.ID)
			}
		}
		// A supervisor that is started only to finish a call must not linger.
		if !slices.Equal(f.dials, []bool{false, true}) {
			t.Errorf("the dials had exitWhenIdle %v", f.dials)
		}
	})
}

func TestKeysAreNeverPressedTwice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, client := newFake(t)
		var presses atomic.Int32
		api.Keys.Handle(f.handlers, func(context.Context, api.KeysParams) (rpc.None, error) {
			presses.Add(1)
			f.die()
			return rpc.None{}, nil
		})
		err := client.Keys(t.Context(), api.KeysParams{Keys: []string{"y"}})
		if !errors.Is(err, rpc.ErrLost) || presses.Load() != 1 {
			t.Errorf("got %v after %d presses", err, presses.Load())
		}
	})
}

func TestACallGivesUpOnSupervisorsThatKeepDying(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, client := newFake(t)
		api.Remove.Handle(f.handlers, func(context.Context, api.Target) (rpc.None, error) {
			return rpc.None{}, rpc.ErrLost // this closes the connection
		})
		err := client.Remove(t.Context(), api.Target{Name: "dev"})
		if !errors.Is(err, rpc.ErrLost) || len(f.dials) != 1+MaxReconnects {
			t.Errorf("got %v after %d dials", err, len(f.dials))
		}
	})
}

func TestASendWithNoAnswerSaysHowToRepeatIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, client := newFake(t)
		api.Send.Handle(f.handlers, func(ctx context.Context, _ api.SendParams) (run.Result, error) {
			<-rpc.ConnContext(ctx).Done()
			return run.Result{}, ctx.Err()
		})
		began := time.Now()
		result, err := client.Send(t.Context(), api.SendParams{Text: "hello"})
		if !errors.Is(err, control.ErrSilent) || !strings.Contains(hint.Of(err), "--id "+result.ID) {
			t.Errorf("got %v, with the hint %q", err, hint.Of(err))
		}
		if took := time.Since(began); took <= api.VerdictLimit(DefaultSendTimeout) {
			t.Errorf("it gave up after %s, before the supervisor's own limit", took)
		}
	})
}

func TestWatchingDoesNotUndoAShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, client := newFake(t)
		api.NextChange.Handle(f.handlers, func(_ context.Context, revision string) (api.Change, error) {
			switch revision {
			case "":
				return api.Change{Overview: api.Overview{SupervisorPID: 7}, Revision: "last", ShuttingDown: true}, nil
			default:
				return api.Change{}, rpc.ErrLost
			}
		})
		var pids []int
		for overview, err := range client.Changes(t.Context()) {
			if err != nil {
				t.Fatal(err)
			}
			pids = append(pids, overview.SupervisorPID)
		}
		_, err := client.Usage(t.Context())
		if !slices.Equal(pids, []int{7}) || !errors.Is(err, rpc.ErrLost) || len(f.dials) != 1 {
			t.Errorf("the changes were %v, Usage gave %v, and there were %d dials", pids, err, len(f.dials))
		}
	})
}
