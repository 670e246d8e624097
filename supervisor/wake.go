package supervisor

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"time"

	"github.com/belay/belay/internal/model/api"

	"github.com/belay/belay/internal/agent/attention"
	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// DefaultAudit is a Watch's, when it has none.
const DefaultAudit = 10 * time.Minute

// Wake says whether someone should look at an agent. previous is the caller's last answer, or nil.
func (c *Client) Wake(ctx context.Context, t Target, w Watch, previous *WakeState) (WakeState, error) {
	if c.remote() {
		return call(ctx, c, farWake, wakeParams{t, w, previous})
	}
	st, err := c.statusOf(ctx, t)
	if err != nil {
		return WakeState{}, err
	}
	if !st.Governed {
		return WakeState{}, api.NoScreenError(st)
	}
	dir := c.dir.Agent(st.Name).Run(st.Generation)
	r, err := runlog.LoadRecipe(dir)
	if err != nil {
		return WakeState{}, err
	}
	h, err := harness.New(r.Harness)
	if err != nil {
		return WakeState{}, err
	}
	o := attention.Observation{Now: time.Now()}
	screen, unread := c.Read(ctx, Target{Name: st.Name, Generation: st.Generation})
	o.Facts, err = runlog.Read(dir)
	o.Status, o.Screen, o.Transcript, o.ScreenErr = st, screen.Text(), h.Transcript(screen), cmp.Or(unread, err)
	var inGit bool
	if o.Checkout, inGit = git.Store(c.dir.Repos()).Locate(st.Dir); inGit {
		if w.Scope, err = attention.Relative(w.Scope, o.Checkout.Top); err != nil {
			return WakeState{}, err
		}
		o.Dirty, o.GitErr = dirtyPaths(ctx, dir, o.Checkout)
	} else if w.Scoped {
		o.GitErr = errors.New("the agent's directory is in no repository, so its scope cannot be checked")
	}
	w.Audit = cmp.Or(w.Audit, DefaultAudit)
	return attention.Of(o, w, previous), nil
}

// dirtyPaths lists what differs in a checkout from the start of a run.
func dirtyPaths(ctx context.Context, dir statedir.Run, c git.Checkout) ([]string, error) {
	since := runlog.ReadBaseline(dir).Head
	outset, err := git.LoadOutset(dir.Outset())
	switch {
	case errors.Is(err, fs.ErrNotExist): // its keeper is of an earlier release, or it started in no repository
		return c.Dirty(ctx, since)
	case err != nil:
		return nil, err
	}
	return outset.Dirty(ctx, c, since)
}
