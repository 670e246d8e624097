package supervisor

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/adapters/plain"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

// Foreground says how a run is joined to its caller.
type Foreground struct {
	// Stdin, Stdout and Stderr are the agent's on the plain substrate.
	Stdin, Stdout, Stderr *os.File
	// Attach shows any other substrate's pane on Stdin and Stdout.
	Attach bool
	// Detached, if set, is called when a person leaves that view before the run ends.
	Detached func()
	// Follow, if set, is called once the agent has started, and may use the run
	// or stop it. Run goes on when it has returned.
	Follow func(Status)
	// Restarting, if set, is called with each run that has ended and is about to be followed by another.
	Restarting func(Status)
}

// foreground is a run that Run is starting or following.
type foreground struct {
	Foreground
	ctx     context.Context
	viewers sync.WaitGroup
}

// Run starts an agent that cannot outlive the calling process, and returns when
// it has ended, after any restarts. A Spec with no name gets one. When ctx ends
// the run is stopped, with the default grace, and the context's cause as its Error.
func (c *Client) Run(ctx context.Context, s Spec, f Foreground) (Status, error) {
	if c.remote() {
		return Status{}, errors.New("cannot tie a run on another host to this process: use Spawn, or belay --host HOST run")
	}
	unnamed := s.Name == ""
	if unnamed {
		s.Name = "run-" + strings.ToLower(rand.Text()[:6])
	}
	p := api.SpawnParams{NoWait: true, Accept: s.Accept, Consented: true}
	var err error
	if p.Recipe, p.Secrets, err = c.capture(s); err != nil {
		return Status{}, err
	}
	if p.Owner, err = proc.Self(); err != nil {
		return Status{}, err
	}
	p.Recipe.Unnamed = unnamed
	for last := 0; ; {
		p.Request = rand.Text()
		st, err := c.runOnce(ctx, p, f)
		st.Foreground = true       // a supervisor of an earlier version does not say so
		if st.Generation == last { // it was stopped just before its restart
			return st, err
		}
		next := run.NextRun(st, p.Recipe.Restart, p.Streak, false)
		st.CrashLoop = next.CrashLoop
		if err != nil || !next.Restart || !c.backOff(ctx, st, next.Delay) {
			return st, err
		}
		if f.Restarting != nil {
			f.Restarting(st)
		}
		last, p.Streak = st.Generation, next.Streak
	}
}

// backOff reports whether the delay before a restart passed with no stop.
func (c *Client) backOff(ctx context.Context, ended Status, delay time.Duration) bool {
	waiting, cancel := context.WithTimeout(ctx, delay)
	defer cancel()
	_, _ = c.Wait(waiting, Condition{Target: Target{Name: ended.Name, Generation: ended.Generation}, Held: true})
	return waiting.Err() != nil && ctx.Err() == nil
}

func (c *Client) runOnce(ctx context.Context, p api.SpawnParams, f Foreground) (Status, error) {
	// A cancelled run is still followed to its end, so the calls outlive ctx.
	calls, cancel := context.WithCancel(context.WithoutCancel(ctx))
	fg := &foreground{Foreground: f, ctx: calls}
	defer fg.viewers.Wait()
	defer cancel()
	c.foregrounds.Store(p.Recipe.Name, fg)
	defer c.foregrounds.Delete(p.Recipe.Name)
	if p.Recipe.Substrate.Name == spec.Plain && !p.Recipe.Pipes {
		// The keeper makes the terminal raw, and cannot undo that if it is killed.
		if cooked, err := term.GetState(int(f.Stdin.Fd())); err == nil {
			defer func() { _ = term.Restore(int(f.Stdin.Fd()), cooked) }()
		}
	}
	st, err := call(calls, c, api.Spawn, p)
	if err != nil || st.State == lifecycle.Ended {
		fg.finishViewing()
		return st, err
	}
	target := Target{Name: st.Name, Generation: st.Generation}
	abort := func() { _, _ = c.Abort(calls, target, lifecycle.DefaultGrace, context.Cause(ctx).Error()) }
	defer context.AfterFunc(ctx, abort)()
	if f.Follow != nil {
		f.Follow(st)
	}
	st, err = c.Wait(calls, Condition{Target: target, Until: []State{lifecycle.Ended}})
	fg.finishViewing()
	return st, err
}

// finishViewing gives a view the time to draw the last output, and end by itself.
func (fg *foreground) finishViewing() {
	done := make(chan struct{})
	go func() {
		defer close(done)
		fg.viewers.Wait()
	}()
	select {
	case <-done:
	case <-time.After(5 * time.Second):
	}
}

func (c *Client) foreground(name string) (*foreground, error) {
	fg, ok := c.foregrounds.Load(name)
	if !ok {
		return nil, errors.New("this client is running no such agent")
	}
	return fg.(*foreground), nil
}

func (c *Client) openPlain(ctx context.Context, spec adapters.Spec) (adapters.Pane, error) {
	fg, err := c.foreground(spec.Title)
	if err != nil {
		return adapters.Pane{}, err
	}
	env := proc.DebugEnv()
	if name := os.Getenv("TERM"); name != "" {
		env = append(env, "TERM="+name)
	}
	return plain.New(plain.Config{Stdin: fg.Stdin, Stdout: fg.Stdout, Stderr: fg.Stderr, Env: env}).Open(ctx, spec)
}

// show returns once the pane is in view, or cannot be.
func (c *Client) show(ctx context.Context, l api.Location) (rpc.None, error) {
	fg, err := c.foreground(l.Name)
	if err != nil || !fg.Attach {
		return rpc.None{}, err
	}
	shown := make(chan struct{})
	ready := sync.OnceFunc(func() { close(shown) })
	fg.viewers.Go(func() {
		defer ready()
		_ = c.attach(fg.ctx, l, adapters.Terminal{In: fg.Stdin, Out: fg.Stdout, Ready: ready})
		ready()
		brief, cancel := context.WithTimeout(fg.ctx, 300*time.Millisecond)
		defer cancel()
		_, err := c.Wait(brief, Condition{Target: l.Target, Until: []State{lifecycle.Stopping, lifecycle.Ended}})
		if errors.Is(err, context.DeadlineExceeded) && fg.Detached != nil {
			fg.Detached()
		}
	})
	select {
	case <-shown:
	case <-ctx.Done():
	}
	return rpc.None{}, nil
}
