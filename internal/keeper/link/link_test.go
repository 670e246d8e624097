package link

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/hub/memory"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// rig is a Link, and a supervisor on a socket in a temporary state directory.
type rig struct {
	*testing.T
	link     *Link
	dir      statedir.Run
	journal  *runlog.Journal
	listener net.Listener
	// ended gets what Run returns, and facts all that the supervisor is sent.
	ended  chan error
	facts  chan run.Facts
	resets atomic.Int32
}

func (r *rig) ResetScreenOrder()      { r.resets.Add(1) }
func (r *rig) Moved() <-chan struct{} { return nil }

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func newRig(t *testing.T) *rig {
	state := statedir.Dir(t.TempDir())
	r := &rig{T: t, dir: state.Agent("dev").Run(1), ended: make(chan error, 1), facts: make(chan run.Facts, 100)}
	r.check(os.MkdirAll(string(r.dir), 0o700))
	r.check(os.MkdirAll(state.Substrate("tmux"), 0o700))
	var err error
	r.journal, err = runlog.Open(t.Context(), r.dir)
	r.check(err)
	r.journal.RecordOrLog(run.Created{})
	r.listener, err = unixsock.Listen(state.Socket())
	r.check(err)
	var policy wait.Value[policies.Policy]
	policy.Set(policies.Default())
	r.link = New(Config{
		Dir: r.dir, Journal: r.journal, Substrate: "tmux", Policy: policy.Watch,
		ShuttingDown: func() bool { return true }, // so that it starts no real supervisor
	})
	var running sync.WaitGroup
	running.Go(func() { r.ended <- r.link.Run(t.Context(), rpc.Handlers{}, r) })
	t.Cleanup(func() {
		_ = r.listener.Close()
		running.Wait()
		_ = r.journal.Close()
	})
	return r
}

// supervise takes the link's next connection. A supervisor that is dying hangs up at any call but Join.
func (r *rig) supervise(dying bool) *rpc.Conn {
	socket, err := r.listener.Accept()
	r.check(err)
	answer := func() (json.RawMessage, error) { //nolint:unparam // it is what a handler returns
		if dying {
			_ = socket.Close()
		}
		return []byte(`"done"`), nil
	}
	h := rpc.Handlers{}
	api.Join.Handle(h, func(_ context.Context, p api.JoinParams) (rpc.None, error) {
		r.facts <- p.Facts
		return rpc.None{}, nil
	})
	api.Update.Handle(h, func(_ context.Context, f run.Facts) (rpc.None, error) {
		r.facts <- f
		return rpc.None{}, nil
	})
	api.AsAgent.Handle(h, func(context.Context, api.AgentCall) (json.RawMessage, error) { return answer() })
	api.AgentsMemory.Handle(h, func(context.Context, api.MemoryParams) (json.RawMessage, error) { return answer() })
	conn := rpc.NewConn(socket, h)
	r.Cleanup(conn.Close)
	return conn
}

// awaitConversation returns once the supervisor has been sent facts with this conversation.
func (r *rig) awaitConversation(id string) {
	for f := range r.facts {
		if f.Conversation == id {
			return
		}
	}
}

func TestEachSupervisorGetsTheLatestFacts(t *testing.T) {
	r := newRig(t)
	first := r.supervise(false)
	r.journal.RecordOrLog(run.Conversation{ID: "one"})
	r.awaitConversation("one")
	first.Close()
	r.journal.RecordOrLog(run.Conversation{ID: "two"})
	r.supervise(false)
	r.awaitConversation("two")
	if n := r.resets.Load(); n != 2 {
		t.Errorf("the order of screens was reset %d times for two supervisors", n)
	}
}

func TestOnlyASafeCallIsRepeatedWithTheNextSupervisor(t *testing.T) {
	for _, op := range []string{"relay", string(memory.Recall), string(memory.Remember)} {
		t.Run(op, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			failure := make(chan error, 1)
			go func() {
				var err error
				if op == "relay" {
					_, err = r.link.Relay(t.Context(), api.Relayed{})
				} else {
					_, err = r.link.Memory(t.Context(), op, nil)
				}
				failure <- err
			}()
			r.supervise(true)
			r.supervise(false)
			var want error
			if op == string(memory.Remember) {
				want = rpc.ErrLost
			}
			if err := <-failure; !errors.Is(err, want) {
				t.Errorf("got %v, want %v", err, want)
			}
		})
	}
}

func TestADeletedRunEndsTheLink(t *testing.T) {
	r := newRig(t)
	r.check(os.RemoveAll(string(r.dir)))
	r.check(r.listener.Close())
	if err := <-r.ended; !errors.Is(err, ErrRunDeleted) {
		t.Fatal(err)
	}
	if r.link.Abandoned() {
		t.Error("it is abandoned while the substrate's folder is there")
	}
	substrate := r.dir.Agent().State().Substrate("tmux")
	r.check(os.Remove(substrate))
	r.check(os.Mkdir(substrate, 0o700))
	if !r.link.Abandoned() {
		t.Error("a new folder passed for that of the substrate")
	}
}
