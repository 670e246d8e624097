package holder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/daemon/server"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/statedir"
)

// firstLeaseTimeout is how long a new pod tries to reach the controller.
const firstLeaseTimeout = 5 * time.Minute

// A holder is the one run of a pod.
type holder struct {
	state statedir.Dir
	link  *podlink.Client
	parts server.Parts
	// mirror is set once the run exists.
	mirror wait.Value[*mirror]

	// wanted ends when the run is to end, and then the first order says how.
	wanted   context.Context
	unwanted context.CancelFunc
	orders   sync.Once
	first    api.StopParams
}

// Hold runs the pod's agent, and returns when the controller has all that is left of the run.
func Hold(ctx context.Context) error {
	if err := claimGuardTimer(); err != nil {
		return err
	}
	timer := guardTimer{}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	h := &holder{state: podspec.StateDir}
	h.wanted, h.unwanted = context.WithCancel(ctx)
	h.link = &podlink.Client{Timer: timer, Handlers: h.handlers(ctx), Refused: func(err error) {
		h.stop(ctx, api.StopParams{Killed: true, Why: err.Error()})
	}}
	if err := atomicfile.ReadJSON(filepath.Join(podspec.TicketDir, podlink.TicketFile), &h.link.Ticket); err != nil {
		return fmt.Errorf("cannot read the pod's ticket: %w", err)
	}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	go func() {
		<-signals
		h.stop(ctx, api.StopParams{Killed: true, Why: "its pod was deleted or evicted"})
	}()
	go h.link.Run(ctx)
	serving := h.startSupervisor(ctx)

	joining, stopJoining := context.WithTimeout(h.wanted, firstLeaseTimeout)
	defer stopJoining()
	if _, err := h.link.Await(joining); err != nil && h.wanted.Err() != nil {
		return fmt.Errorf("the agent was not started: %s", h.first.Why)
	} else if err != nil {
		return fmt.Errorf("cannot reach the controller at %s", h.link.Ticket.Address)
	}
	farewell := h.live(ctx, serving)
	return h.link.Do(ctx, func(conn *rpc.Conn) error {
		_, err := podlink.Finish.Call(ctx, conn, farewell)
		return err
	})
}

// startSupervisor starts the pod's supervisor in this process. The channel gets nil once that serves, or an error.
func (h *holder) startSupervisor(ctx context.Context) <-chan error {
	serving := make(chan error, 2)
	role := server.Role{
		Upstream: upstream{h.link},
		Assembled: func(parts server.Parts) error {
			h.parts = parts
			return nil
		},
		Serving: func() { serving <- nil },
	}
	go func() {
		err := h.state.Make()
		if err == nil {
			role.Executable, err = h.install()
		}
		if err == nil {
			err = role.Serve(ctx, string(h.state), false)
		}
		serving <- errors.Join(errors.New("the pod's supervisor has exited"), err)
	}()
	return serving
}

func (h *holder) install() (executable string, err error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	return h.state.Link(self)
}

// live launches the run, and sends the controller all of it until it is over.
func (h *holder) live(ctx context.Context, serving <-chan error) podlink.Farewell {
	r, err := h.launch(h.wanted, serving)
	switch {
	case err == nil:
	case h.wanted.Err() == nil:
		return podlink.Farewell{Unstarted: &run.Ended{Reason: lifecycle.LaunchFailed, Error: err.Error(), Hint: hint.Of(err)}}
	case h.first.Killed:
		return podlink.Farewell{Unstarted: &run.Ended{Reason: lifecycle.LaunchFailed, Error: h.first.Why, Transient: true}}
	default:
		return podlink.Farewell{Unstarted: &run.Ended{Reason: lifecycle.Stopped, Error: h.first.Why}}
	}
	m := newMirror(r, h.link, h.parts.Runs)
	h.mirror.Set(m)
	return m.follow(ctx)
}

// stop has the run ended, whether or not it has been launched. The earliest deadline holds, as for any keeper.
func (h *holder) stop(ctx context.Context, p api.StopParams) {
	h.orders.Do(func() {
		h.first = p
		h.unwanted()
	})
	deadline := time.Now().Add(p.Grace)
	go func() {
		m, err := h.awaitMirror(ctx)
		if err != nil {
			return
		}
		// A keeper that does not obey is killed with the pod, when the lease is over.
		_, _ = runs.AskKeeper(ctx, m.run, api.KeeperStop, func() api.StopParams {
			p.Grace = time.Until(deadline)
			return p
		})
	}()
}

func (h *holder) awaitMirror(ctx context.Context) (*mirror, error) {
	return h.mirror.Until(ctx, func(m *mirror) bool { return m != nil })
}
