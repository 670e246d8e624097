package runs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/control"
)

// KeeperTimeout is how long a keeper gets for a call that should take it no time.
const KeeperTimeout = 15 * time.Second

// ErrNoKeeper means that a call needs the keeper of a run that is over.
var ErrNoKeeper = errors.New("the run has ended")

// Join takes conn as the connection to the run's keeper. pid is the process at its other end,
// which must be the keeper that the facts name. accepted is called before anyone else can use conn.
func (r *Run) Join(conn *rpc.Conn, pid int, f run.Facts, accepted func()) (err error) {
	r.update(func(s *State) {
		// A run whose trace cannot be read has no pane id here, and it must still be possible to stop it.
		paneID := s.Facts.Created.PaneID
		if s.CleanedUp() || f.Keeper.PID != pid || paneID != "" && f.Created.PaneID != paneID {
			err = errors.New("the caller is not that run's keeper")
			return
		}
		accepted()
		conn.SetPeer(f.Keeper)
		s.Keeper = conn
		s.learn(f)
	})
	return err
}

// Leave forgets a connection that has ended, unless the keeper has joined again on another.
func (r *Run) Leave(conn *rpc.Conn) {
	r.update(func(s *State) {
		if s.Keeper == conn {
			s.Keeper = nil
		}
	})
}

// AwaitKeeper waits for a connection to the keeper, other than one that was lost.
func (r *Run) AwaitKeeper(ctx context.Context, lost *rpc.Conn) (*rpc.Conn, error) {
	connected := func(s State) bool { return s.Keeper != nil && s.Keeper != lost }
	state, err := r.Until(ctx, func(s State) bool { return s.CleanedUp() || connected(s) })
	if err != nil {
		return nil, err
	}
	if !connected(state) {
		return nil, ErrNoKeeper
	}
	return state.Keeper, nil
}

// withKeeper makes a call, and makes it again each time the keeper rejoins after a lost connection.
func (r *Run) withKeeper(ctx context.Context, call func(*rpc.Conn) error) error {
	var lost *rpc.Conn
	for {
		keeper, err := r.AwaitKeeper(ctx, lost)
		if err != nil {
			return err
		}
		if err := call(keeper); !errors.Is(err, rpc.ErrLost) {
			return err
		}
		lost = keeper
	}
}

// AskKeeper makes a call that is safe to repeat. It calls params for each attempt.
func AskKeeper[P, R any](ctx context.Context, r *Run, m rpc.Method[P, R], params func() P) (result R, err error) {
	err = r.withKeeper(ctx, func(keeper *rpc.Conn) (err error) {
		result, err = m.Call(ctx, keeper, params())
		return err
	})
	return result, err
}

// ReachKeeper returns once the keeper has answered, with what is left of the timeout.
// Input goes only to a keeper that answers, since a stuck one would type it whenever it came back.
func (r *Run) ReachKeeper(ctx context.Context, timeout time.Duration) (left time.Duration, err error) {
	r.ResumeKeeper()
	return control.Reach(ctx, timeout, func(ctx context.Context) error {
		return r.withKeeper(ctx, func(keeper *rpc.Conn) error { return keeper.Ping(ctx) })
	})
}

// ResumeKeeper sends SIGCONT to a suspended keeper, and reports whether it was suspended.
func (r *Run) ResumeKeeper() bool {
	suspended := r.Facts().Keeper.Resume()
	if suspended {
		slog.Warn("a keeper was suspended, and has been sent SIGCONT", "run", r.Dir)
	}
	return suspended
}

// Explain turns the error of a call to the keeper into one for the operator.
func (r *Run) Explain(err error) error {
	switch f := r.Facts(); {
	case errors.Is(err, ErrNoKeeper):
		return EndedError(f.Status)
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("the keeper of %s does not answer", f.Name)
		return hint.With(err, "belay stop %s ends it all the same", f.Name)
	}
	return err
}

// EndedError refuses a call that needs a live run.
func EndedError(st run.Status) error {
	err := api.ErrEnded.Errorf("%s has ended (%s)", st.Name, st.EndReason)
	return hint.With(err, "see belay status %s", st.Name)
}
