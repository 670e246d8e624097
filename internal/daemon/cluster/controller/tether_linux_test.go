package controller

import (
	"context"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

func TestARunEndsWithTheCommandThatItIsTiedTo(t *testing.T) {
	t.Parallel()
	r := newRig(t, 5*time.Second)
	tied := func(name string) api.PodRequest {
		q := request(name)
		q.Tether, q.Request.Restart = name, string(lifecycle.OnFailure)
		return q
	}
	alive, kill := context.WithCancel(t.Context())
	defer kill()
	go func() {
		for wait.Sleep(alive, 100*time.Millisecond) {
			_, _ = api.RenewTether.Call(alive, r.conn, "alive")
		}
	}()
	r.running(tied("alive")) // its keeper never renews the lease, so it gets a successor
	r.spawn(tied("killed"))
	st := r.awaitEnd("killed")
	if st.EndReason != lifecycle.Stopped || st.Generation != 1 || !st.RestartAt.IsZero() || st.Outcome == run.Done {
		t.Errorf("the run of a command that was killed: %+v", st)
	}

	// A restart by an operator is no longer the command's, but one by the policy is.
	restart := api.RestartParams{StopParams: api.StopParams{Target: api.Target{Name: "killed"}}, NoWait: true}
	must(api.Restart.Call(t.Context(), r.conn, restart))(t)
	r.await("alive", "its successor", func(st run.Status) bool { return st.Generation == 2 })
	kill()
	if st := r.awaitEnd("alive"); st.EndReason != lifecycle.Stopped {
		t.Errorf("the successor: %+v", st)
	}
	if st := r.status("killed"); st.State == lifecycle.Ended {
		t.Errorf("the operator's own run: %+v", st)
	}
}
