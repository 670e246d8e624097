package controller

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/cluster/podlease"
	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/testing/testenv"
)

func TestAPodThatSendsTooMuchLosesOnlyItsConnection(t *testing.T) {
	t.Parallel()
	r := newRig(t, longLease)
	k := r.running(request("dev"))
	large := podlink.Piece{Path: "recording/pane.cast", Data: make([]byte, callerRoom)}
	must(podlink.Append.Call(t.Context(), k.conn, large))(t)
	twin := r.keeperOf(r.status("dev"))
	if err := twin.dial(); !errors.Is(err, podlink.ErrRefused) {
		t.Fatal(err)
	}
	if _, err := podlink.Append.Call(t.Context(), twin.conn, large); !errors.Is(err, rpc.ErrLost) {
		t.Errorf("a large call of a process that holds no run got %v", err)
	}

	header := http.Header{"Authorization": {"Bearer " + *k.session.Token}, "Prefer": {"wait=25"}}
	poll := podlink.HubRequest{Method: http.MethodGet, URI: "/v1/inbox/events?after_cursor=" + k.session.InboxCursor, Header: header}
	for range 400 {
		go func(conn *rpc.Conn) { _, _ = podlink.CallHub.Call(t.Context(), conn, poll) }(k.conn)
	}
	testenv.Eventually(t, "the flood to end the connection", k.conn.Ended)
	if err := errors.Join(k.dial(), k.heartbeat()); err != nil {
		t.Errorf("on its next connection: %v", err)
	}
}

func TestAPodThatNeverStartedItsAgentCannotClaimMore(t *testing.T) {
	t.Parallel()
	r := newRig(t, longLease)
	k := r.keeperOf(r.spawn(request("dev")))
	if err := k.dial(); err != nil {
		t.Fatal(err)
	}
	said := exited
	said.Error = "\x1b[2J" + strings.Repeat("x", 1<<20)
	_, _ = podlink.Finish.Call(t.Context(), k.conn, podlink.Farewell{Unstarted: &said}) // the controller may hang up first
	st := r.awaitEnd("dev")
	if st.EndReason != lifecycle.LaunchFailed || st.Outcome == run.Done || len(st.Error) > 2*maxLaunchError {
		t.Errorf("it ended as %s and %s, with an error of %d bytes", st.EndReason, st.Outcome, len(st.Error))
	}
	r.checkReceipts("dev")
}

func TestAControllerWithoutItsVolumeRenewsNoLease(t *testing.T) {
	t.Parallel()
	c := &controller{Config: Config{Dir: statedir.Dir(filepath.Join(t.TempDir(), "detached"))}}
	p := &pod{c: c, placed: placement{Holder: "holder"}, grant: podlease.New(podlease.Terms(longLease), "holder", time.Now())}
	c.proved.Set(time.Now().Add(-podlease.Handover))
	if c.proveVolume() == nil {
		t.Fatal("it wrote to a volume that is gone")
	}
	// That is no refusal for good, since a volume may only be slow.
	if _, _, err := p.renew("holder", nil); !errors.Is(err, errNoVolume) || errors.Is(err, podlink.ErrRefused) {
		t.Errorf("the renewal got %v", err)
	}
	if err := errors.Join(os.MkdirAll(c.Dir.Cluster(), 0o700), c.proveVolume()); err != nil {
		t.Fatal(err)
	}
	if _, _, err := p.renew("holder", nil); err != nil {
		t.Errorf("with the volume back: %v", err)
	}
}

// The first pod is deleted by force while no controller watches, and lives on. The next controller makes another.
func TestTheEndOfASecondPodIsNotTakenForThatOfTheFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t, longLease)
	st := r.spawn(restartingDev())
	r.halt()
	r.cluster.locked(func() { r.cluster.drop(st.Pod) })
	r.start()
	r.await("dev", "its second pod", func(st run.Status) bool { return st.Node != "" })
	first := r.keeperOf(st)
	if err := first.boot(); err != nil {
		t.Fatal(err)
	}
	r.cluster.edit(st.Pod, terminated("Error"))
	testenv.Eventually(t, "the session to end", func() bool { return r.liveSessions() == 0 })
	if err := first.finish(run.Ended{Reason: lifecycle.Killed, ExitCode: new(137), TreeGone: true}); err != nil {
		t.Fatalf("the run was over before its agent had ended: %v", err)
	}
	r.await("dev", "a successor", func(st run.Status) bool { return st.Generation == 2 })
	if _, f, err := (&controller{}).Load(r.dir.Agent("dev").Run(1)); err != nil || f.Missing != "" {
		t.Errorf("the controller ended the run itself: %q, %v", f.Missing, err)
	}
}

func TestATicketIsDeletedEvenIfItsRunHasASuccessorByThen(t *testing.T) {
	t.Parallel()
	r := newRig(t, longLease)
	k := r.running(restartingDev())
	r.cluster.locked(func() {
		r.cluster.refusal = context.DeadlineExceeded
		r.cluster.drop(k.ticket.Pod)
	})
	if err := k.finish(run.Ended{Reason: lifecycle.Killed, ExitCode: new(137), TreeGone: true}); err != nil {
		t.Fatal(err)
	}
	r.await("dev", "a successor", func(st run.Status) bool { return st.Generation == 2 })
	r.halt()
	r.cluster.locked(func() { r.cluster.refusal = nil })
	r.start()
	testenv.Eventually(t, "the first ticket to go", func() bool {
		_, secrets := r.cluster.names()
		return !slices.Contains(secrets, k.ticket.Pod)
	})
}
