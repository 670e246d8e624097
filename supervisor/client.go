package supervisor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/agent/harness"
	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/control"
	"github.com/belay/belay/internal/store/rekey"
	"github.com/belay/belay/internal/term/substrate"
)

// DefaultSendTimeout is a Prompt's, when it has none.
const DefaultSendTimeout = time.Minute

// Spawn starts an agent in the background, from the caller's directory and
// environment. It returns when the agent has booted, or with noWait when it has
// started. If the run ends first, that is in the Status, and no error.
func (c *Client) Spawn(ctx context.Context, s Spec, noWait bool) (Status, error) {
	return c.spawn(ctx, spawnParams{rand.Text(), s, noWait})
}

func (c *Client) spawn(ctx context.Context, p spawnParams) (Status, error) {
	if c.remote() {
		p.Spec = withValues(p.Spec)
		return call(ctx, c, farSpawn, p)
	}
	r, secrets, err := c.capture(p.Spec)
	if err != nil {
		return Status{}, err
	}
	return call(ctx, c, api.Spawn, api.SpawnParams{
		Request: p.Request, Recipe: r, Secrets: secrets, NoWait: p.NoWait, Accept: p.Spec.Accept, Consented: true,
	})
}

// capture is for a start. It asks for the consent that the start needs, and turns encryption on if the environment names a key.
func (c *Client) capture(s Spec) (spec.Resolved, spec.Secrets, error) {
	r, secrets, err := resolve.Capture(s, c.dir)
	if err == nil {
		err = rekey.Adopt(c.dir)
	}
	if err == nil {
		err = r.Consent(s.Accept)
	}
	return r.Resolved, secrets, err
}

// Restarting says how to restart.
type Restarting struct {
	Grace time.Duration
	// NoWait is as for Spawn.
	NoWait bool
	// Accept lets the next run have what an agent could have made wider in the policy's files.
	Accept Acceptance
}

// Restart stops a run as Stop does, and starts the next from its captured recipe
// as Spawn does. The next has whatever has become tighter in the policy's files.
func (c *Client) Restart(ctx context.Context, t Target, how Restarting) (Status, error) {
	return c.restart(ctx, restartParams{rand.Text(), t, how})
}

func (c *Client) restart(ctx context.Context, order restartParams) (Status, error) {
	if c.remote() {
		return call(ctx, c, farRestart, order)
	}
	if err := rekey.Adopt(c.dir); err != nil {
		return Status{}, err
	}
	t, how := order.Target, order.How
	st, err := c.Review(ctx, t, "")
	if err != nil {
		return st, err
	}
	p := api.RestartParams{Request: order.Request, NoWait: how.NoWait}
	p.Target, p.Grace = Target{Name: st.Name, Generation: st.Generation}, how.Grace
	if st.Policy != nil {
		if p.Recipe, p.Secrets, err = c.rebuild(p.Target, how.Accept); err != nil {
			return st, err
		}
	}
	return call(ctx, c, api.Restart, p)
}

// Status reports on one agent, or on all if the Target has no name.
func (c *Client) Status(ctx context.Context, t Target) (Overview, error) {
	return call(ctx, c, api.Status, t)
}

// Explain returns the evidence for a run's state.
func (c *Client) Explain(ctx context.Context, t Target) (Explanation, error) {
	return call(ctx, c, api.Explain, t)
}

// Wait returns when the condition holds, and fails if the run ends without it.
func (c *Client) Wait(ctx context.Context, until Condition) (Status, error) {
	return call(ctx, c, api.Wait, until)
}

// Read returns a run's screen, or the last one of a run that has ended.
func (c *Client) Read(ctx context.Context, t Target) (adapters.Screen, error) {
	return call(ctx, c, api.Read, t)
}

// Send delivers a prompt, at most once. A prompt that did not go in is a
// Result whose Verdict says so; with an error, it is unknown, and repeating the
// call with the Result's ID is safe. If ctx ends before anything is typed, nothing is.
func (c *Client) Send(ctx context.Context, p Prompt) (Result, error) {
	p.ID, p.Timeout = cmp.Or(p.ID, rand.Text()), cmp.Or(p.Timeout, DefaultSendTimeout)
	if _, err := harness.CleanPrompt(p.Text, p.Raw, nil); err != nil {
		return Result{Verdict: run.NotTyped, SHA256: run.PromptSum(p.Text), ID: p.ID, Reason: err.Error(), Hint: hint.Of(err)}, nil
	}
	ctx, cancel, err := c.limitPrompt(ctx, p.Target, &p.Timeout)
	if err != nil {
		return Result{ID: p.ID}, err
	}
	defer cancel()
	result, err := call(ctx, c, api.Send, p)
	result.ID = p.ID
	if errors.Is(err, control.ErrSilent) || err != nil && c.remote() {
		err = api.MaybeSentError(err, p.ID)
	}
	return result, err
}

// limitPrompt finds the agent within a prompt's timeout, and takes the time spent off it.
// The context that it returns ends when the verdict is overdue.
func (c *Client) limitPrompt(
	ctx context.Context, t Target, timeout *time.Duration,
) (context.Context, context.CancelFunc, error) {
	left, err := control.Reach(ctx, *timeout, func(ctx context.Context) error {
		_, err := c.Status(ctx, t)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	*timeout = left
	// The supervisor's own limit is to come first, since it can say more.
	ctx, cancel := context.WithTimeoutCause(ctx, api.VerdictLimit(left)+time.Second, control.ErrSilent)
	return ctx, cancel, nil
}

// Keys presses keys, such as "y", "Enter" or "C-c", whatever the agent's state.
func (c *Client) Keys(ctx context.Context, t Target, keys ...string) error {
	_, err := callOnce(ctx, c, t, api.Keys, api.KeysParams{Target: t, Keys: keys})
	return err
}

// Control does one of the actions that an agent's recipe declares.
func (c *Client) Control(ctx context.Context, a Action) (Controlled, error) {
	a.Timeout = cmp.Or(a.Timeout, DefaultSendTimeout)
	ctx, cancel, err := c.limitPrompt(ctx, a.Target, &a.Timeout)
	if err != nil {
		return Controlled{}, err
	}
	defer cancel()
	return callOnce(ctx, c, a.Target, api.Control, a)
}

// Attach shows a run's pane on a terminal, until it ends or Ctrl-] is pressed.
func (c *Client) Attach(ctx context.Context, t Target, terminal adapters.Terminal) error {
	if c.remote() {
		return c.attachThere(ctx, t, terminal)
	}
	l, err := call(ctx, c, api.Locate, t)
	if err != nil {
		return err
	}
	return c.attach(ctx, l, terminal)
}

func (c *Client) attach(ctx context.Context, l api.Location, terminal adapters.Terminal) error {
	adapter, err := substrate.New(l.Substrate, c.dir, c.executable)
	if err != nil {
		return err
	}
	attacher, ok := adapter.(adapters.Attacher)
	if !ok {
		return hint.With(fmt.Errorf("cannot attach to a pane on %s", l.Substrate.Name), "go to its pane %s in %s itself", l.Pane.Locator, l.Substrate.Name)
	}
	return attacher.Attach(ctx, l.Pane, terminal)
}

// Stop asks a run to end, kills it after the grace, and returns when its whole
// tree is gone. No restart follows. Stopping an ended run is no error.
func (c *Client) Stop(ctx context.Context, t Target, grace time.Duration) (Status, error) {
	return c.Abort(ctx, t, grace, "")
}

// Abort is Stop for a run that a failure cuts short. Its receipt gives why as a problem.
func (c *Client) Abort(ctx context.Context, t Target, grace time.Duration, why string) (Status, error) {
	return call(ctx, c, api.Stop, api.StopParams{Target: t, Grace: grace, Why: why})
}

// Remove forgets an ended agent: its runs, home, identity and variables.
func (c *Client) Remove(ctx context.Context, t Target) error {
	_, err := call(ctx, c, api.Remove, t)
	return err
}

// Shutdown stops every run, and returns them when belay's own processes have gone too.
func (c *Client) Shutdown(ctx context.Context, grace time.Duration) (Overview, error) {
	if c.remote() {
		return call(ctx, c, farShutdown, grace)
	}
	if _, err := os.Stat(string(c.dir)); errors.Is(err, os.ErrNotExist) {
		return Overview{Agents: []Status{}}, nil
	}
	o, err := call(ctx, c, api.Shutdown, api.StopParams{Grace: grace})
	if err != nil {
		return o, err
	}
	c.mu.Lock()
	supervisor := c.supervisor
	c.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, exitTimeout)
	defer cancel()
	if err := supervisor.Wait(ctx); err != nil {
		return o, fmt.Errorf("cannot see the supervisor exit: %w", err)
	}
	return o, nil
}
