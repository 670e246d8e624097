package server

import (
	"encoding/json"
	"errors"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/lifetime"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// keeperPID is above the kernel's limit, so no process has it.
const keeperPID = 1 << 23

// withServer runs a test against a server that is reached over pipes, and has one live run, of the agent "a".
func withServer(t *testing.T, exitWhenIdle bool, test func(*testing.T, *server, *runs.Run)) {
	dir := statedir.Dir(t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		s := newServer(dir, "/bin/false", proc.ID{}, lifetime.New(t.Context(), exitWhenIdle))
		s.greeted = func() {}
		recovered := make(chan struct{})
		close(recovered)
		s.recovered = recovered
		r := s.runs.Adopt(dir.Agent("a").Run(1), spec.Resolved{Name: "a"}, factsIn(lifecycle.Starting, 1), false)
		test(t, s, r)
		s.life.Exit()
		s.life.Wait()
	})
}

func factsIn(state lifecycle.State, events int) run.Facts {
	return run.Facts{
		Status:  run.Status{Name: "a", Generation: 1, State: state},
		Events:  events,
		Created: run.Created{PaneID: "a-1"},
		Keeper:  proc.ID{PID: keeperPID},
	}
}

func connect(t *testing.T, s *server, pid int) *rpc.Conn {
	near, far := net.Pipe()
	s.life.Go(func() { s.serveConn(far, pid) })
	conn := rpc.NewConn(near, rpc.Handlers{})
	t.Cleanup(conn.Close)
	return conn
}

func join(t *testing.T, s *server) *rpc.Conn {
	t.Helper()
	conn := connect(t, s, keeperPID)
	params := api.JoinParams{Version: api.Version, Facts: factsIn(lifecycle.Starting, 1)}
	if _, err := api.Join.Call(t.Context(), conn, params); err != nil {
		t.Fatal(err)
	}
	return conn
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

func TestANewerPeerIsRefused(t *testing.T) {
	withServer(t, false, func(t *testing.T, s *server, _ *runs.Run) {
		_, err := api.Join.Call(t.Context(), connect(t, s, keeperPID), api.JoinParams{Version: api.Version + 1})
		wantError(t, err, "speaks version 1, and this keeper 2")
		_, err = api.Hello.Call(t.Context(), connect(t, s, 0), api.Greeting{Version: api.Version + 1})
		if !errors.Is(err, api.ErrVersion) {
			t.Errorf("a newer client got %v", err)
		}
	})
}

func TestOnlyARunsKeeperSpeaksForIt(t *testing.T) {
	withServer(t, false, func(t *testing.T, s *server, r *runs.Run) {
		other := connect(t, s, keeperPID+1)
		_, err := api.Join.Call(t.Context(), other, api.JoinParams{Facts: factsIn(lifecycle.Idle, 2)})
		wantError(t, err, "not that run's keeper")
		granted := api.AgentCall{Relayed: api.Relayed{Method: string(api.Granted), Params: []byte("{}")}}
		granted.Policy = policies.Default()
		_, err = api.AsAgent.Call(t.Context(), other, granted)
		wantError(t, err, "has not joined")
		_ = api.Update.Notify(other, factsIn(lifecycle.Idle, 2))
		synctest.Wait()
		if state := r.State(); state.Keeper != nil || state.Facts.State != lifecycle.Starting {
			t.Errorf("the run is %s, and has a keeper: %t", state.Facts.State, state.Keeper != nil)
		}
	})
}

func TestAnAgentGetsOnlyWhatItsPolicyGrants(t *testing.T) {
	withServer(t, false, func(t *testing.T, s *server, _ *runs.Run) {
		keeper := join(t, s)
		for method, want := range map[string]string{
			string(api.Shutdown):     "an agent cannot call",
			string(api.Stop):         "your policy does not grant stop",
			string(api.LatestAnswer): `no agent named "b" reports to you`,
			string(api.Read):         `no agent named "b" reports to you`,
		} {
			params, _ := json.Marshal(api.Target{Name: "b"})
			call := api.AgentCall{Relayed: api.Relayed{Method: method, Params: params}, Policy: policies.Default()}
			call.Policy.Manage.Tools = []string{"read"}
			_, err := api.AsAgent.Call(t.Context(), keeper, call)
			wantError(t, err, want)
		}
	})
}

func TestAWaitFollowsTheKeeper(t *testing.T) {
	withServer(t, false, func(t *testing.T, s *server, r *runs.Run) {
		keeper, client := join(t, s), connect(t, s, 0)
		waitFor := func(state lifecycle.State) (run.Status, error) {
			return api.Wait.Call(t.Context(), client, api.WaitParams{Target: r.Target(), Until: []lifecycle.State{state}})
		}
		time.AfterFunc(time.Minute, func() { _ = api.Update.Notify(keeper, factsIn(lifecycle.Idle, 2)) })
		if st, err := waitFor(lifecycle.Idle); err != nil || st.State != lifecycle.Idle {
			t.Errorf("got %s and %v", st.State, err)
		}
		time.AfterFunc(time.Minute, func() {
			r.Ended(factsIn(lifecycle.Ended, 3))
			r.Finish()
		})
		if _, err := waitFor(lifecycle.Working); !errors.Is(err, api.ErrEnded) {
			t.Errorf("a wait that the end cut short gave %v", err)
		}
	})
}

func TestErrorsReachAClientWithTheirCodes(t *testing.T) {
	withServer(t, false, func(t *testing.T, s *server, _ *runs.Run) {
		client := connect(t, s, 0)
		for target, want := range map[api.Target]error{
			{Name: "b"}: api.ErrNotFound, {Name: "a", Generation: 2}: api.ErrStale, {Name: "a"}: api.ErrNoScreen,
		} {
			if _, err := api.NextScreen.Call(t.Context(), client, api.ViewParams{Target: target}); !errors.Is(err, want) {
				t.Errorf("%v gave %v, want %v", target, err, want)
			}
		}
	})
}

func TestTheLastClientToLeaveEndsASupervisorThatDoesNotLinger(t *testing.T) {
	withServer(t, true, func(t *testing.T, s *server, _ *runs.Run) {
		first, last := connect(t, s, 0), connect(t, s, 0)
		for _, client := range []*rpc.Conn{first, first, last} {
			if _, err := api.Hello.Call(t.Context(), client, api.Greeting{Version: api.Version}); err != nil {
				t.Fatal(err)
			}
		}
		first.Close()
		time.Sleep(time.Hour)
		if s.life.Exiting() {
			t.Fatal("it exited under a client")
		}
		if farewell, err := api.Leave.Call(t.Context(), last, rpc.None{}); err != nil || !farewell.Exiting {
			t.Errorf("got %+v and %v", farewell, err)
		}
	})
}
