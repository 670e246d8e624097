package login

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/base/wait"
)

const (
	// longestRefresh is how long the other agents wait for one whose refresh stores nothing.
	longestRefresh = 10 * time.Second
	// settle is how long after a change no agent may connect, since it may have several refreshes under way.
	settle = 500 * time.Millisecond
	// slowestDial is how long an agent on a busy machine may take from reading the login to connecting.
	slowestDial = time.Minute
	poll        = 25 * time.Millisecond
)

// errRefreshed fails a connection that would carry a refresh token which has just been used.
var errRefreshed = errors.New("another agent has just refreshed the login; read it again")

// RefreshGuard lets one agent at a time refresh a login, for a harness that takes no lock of its own meanwhile. It
// sees only that a connection is made, and that the login's file changes.
type RefreshGuard struct {
	store Store
	// holding is set while it is this agent's turn.
	holding atomic.Bool
	// known is the stamp of the last login that the agent started with, stored, or was made to read.
	known atomic.Value
}

// NewRefreshGuard returns the guard for one agent.
func NewRefreshGuard(s Store) *RefreshGuard {
	g := &RefreshGuard{store: s}
	g.known.Store(nolink.Stamp(s.file()))
	return g
}

// BeforeDial is called before each of the agent's connections. One to a refresh host waits for another agent's
// refresh, and fails if that changed the login. The harness then tries again, and finds the new login.
func (g *RefreshGuard) BeforeDial(ctx context.Context, target string) error {
	s := g.store
	if !slices.Contains(s.profile.Login.RefreshHosts, target) || g.holding.Load() {
		return nil
	}
	before := nolink.Stamp(s.file())
	path := filepath.Join(filepath.Dir(s.Dir()), "."+s.profile.Name+".refresh")
	lock, err := flock.Try(path)
	if errors.Is(err, flock.ErrHeld) {
		ctx, cancel := context.WithTimeout(ctx, 3*longestRefresh)
		defer cancel()
		lock, err = flock.Wait(ctx, path)
	}
	if err != nil {
		return fmt.Errorf("cannot wait for another agent to refresh the login: %w", err)
	}
	if now := nolink.Stamp(s.file()); now != before || g.mayHaveOldToken(now) {
		g.known.Store(now)
		_ = lock.Close()
		return errRefreshed
	}
	g.holding.Store(true)
	go func() {
		defer lock.Close()
		defer g.holding.Store(false)
		turn, cancel := context.WithTimeout(context.Background(), longestRefresh)
		defer cancel()
		// A harness may empty the file before it writes the new login.
		for (nolink.Stamp(s.file()) == before || !s.Exists()) && turn.Err() == nil {
			_ = wait.Sleep(turn, poll)
		}
		g.known.Store(nolink.Stamp(s.file()))
	}()
	return nil
}

// mayHaveOldToken reports whether the agent may have read the login before it got the given stamp.
func (g *RefreshGuard) mayHaveOldToken(stamp string) bool {
	doubt := slowestDial
	if g.known.Load() == stamp {
		doubt = settle
	}
	return g.store.Exists() && nolink.ChangedSince(g.store.file(), time.Now().Add(-doubt))
}
