package supervisor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/internal/model/api"
)

// Host is the Options' Host, or "" for this machine.
func (c *Client) Host() string { return c.host.Name }

// On returns the Client for a host, which is closed with c, and for "" c itself.
// Its ssh asks no questions.
func (c *Client) On(host string) *Client {
	if host == "" || host == remote.Local {
		return c
	}
	other, _ := c.others.LoadOrStore(host, clientOf(remote.Host{Name: host, Batch: true}))
	return other.(*Client)
}

// clientOf has no state directory, so that no file of this machine's can be taken for the host's.
func clientOf(h remote.Host) *Client { return &Client{host: h, dir: os.DevNull} }

func (c *Client) remote() bool { return c.host.Name != "" }

// dialHost is dial for another host.
func (c *Client) dialHost(ctx context.Context) (*rpc.Conn, error) {
	link, err := c.host.Dial(ctx, nil)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.link = link
	if err != nil {
		return nil, err
	}
	return link.Conn, nil
}

// explain names the host in an error of its link's.
func (c *Client) explain(err error) error {
	if err == nil || !c.remote() {
		return err
	} else if errors.Is(err, rpc.ErrLost) {
		return fmt.Errorf("%s: %w", c.host.Name, err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link == nil {
		return err
	}
	return c.link.Explain(err)
}

// withValues gives the variables that a Spec names the values that they have here, if any.
func withValues(s Spec) Spec {
	s.Env, s.Passed, s.Elsewhere = slices.Clone(s.Env), slices.Clone(s.Passed), true
	for i, name := range s.Env {
		if value, set := os.LookupEnv(name); set && !strings.Contains(name, "=") {
			s.Env[i] += "=" + value
			s.Passed = append(s.Passed, name)
		}
	}
	return s
}

// ofTeam cuts an Overview down to what the Plan for a Spec looks at.
func ofTeam(s Spec, now Overview) Overview {
	now.Agents = slices.DeleteFunc(slices.Clone(now.Agents), func(st Status) bool { return st.Name != s.Name && st.Team != s.Origin.Team })
	return now
}

func (c *Client) attachThere(ctx context.Context, t Target, terminal adapters.Terminal) error {
	// An error that is found now can be returned, and not only drawn.
	l, err := call(ctx, c, api.Locate, t)
	if err != nil {
		return err
	}
	if terminal.Ready != nil {
		terminal.Ready()
	}
	code, err := c.host.Run(ctx, remote.Command{
		Args:  []string{"attach", l.Name, "--generation", strconv.Itoa(l.Generation), "--read-only=" + strconv.FormatBool(terminal.ReadOnly)},
		Stdin: terminal.In, Stdout: terminal.Out, Stderr: terminal.Out,
	})
	if err == nil && code != 0 {
		err = fmt.Errorf("cannot attach to %s on %s: belay attach exited with %d", l.Name, c.host.Name, code)
	}
	return err
}

const (
	// maxRedial is the longest pause between logins to a host that is being followed.
	maxRedial = 30 * time.Second
	// lastEvents is how long a follower that is told to end waits for what is left.
	lastEvents = 2 * time.Second
)

// eventsThere asks again from the start after a lost link, and leaves out what it has given.
func (c *Client) eventsThere(ctx context.Context, q EventQuery, each func(Event) error) error {
	given := map[Target]Event{}
	var refused error
	fresh := func(e Event) error {
		run := Target{Name: e.Agent, Generation: e.Generation}
		// A name that was removed and given out again counts from 1, but later.
		if last, ok := given[run]; ok && e.Seq <= last.Seq && !e.Time.After(last.Time) {
			return nil
		}
		given[run] = Event{Seq: e.Seq, Time: e.Time}
		refused = each(e)
		return refused
	}
	for failures := 0; ; failures++ {
		err := c.pullEvents(ctx, q, fresh, func() {
			if q.Reached != nil && failures > 0 {
				q.Reached(nil)
			}
			failures = 0
		})
		switch {
		case err == nil || refused != nil:
			return err
		case ctx.Err() != nil && q.Follow:
			brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastEvents)
			defer cancel()
			if q.Follow = false; failures == 0 {
				_ = c.pullEvents(brief, q, fresh, func() {})
			}
			return refused
		case q.Follow && q.Reached != nil:
			if failures == 0 {
				q.Reached(c.explain(err))
			}
		case !errors.Is(err, rpc.ErrLost) || failures == maxReconnects:
			return c.explain(err)
		}
		wait.Sleep(ctx, min(250*time.Millisecond<<min(failures, 8), maxRedial))
	}
}

func (c *Client) pullEvents(ctx context.Context, q EventQuery, each func(Event) error, reached func()) error {
	conn, err := c.connect(ctx, true)
	if err != nil {
		return err
	}
	id := rand.Text()
	if _, err := farOpenEvents.Call(ctx, conn, eventsParams{id, q}); err != nil {
		return err
	}
	defer func() { _ = farCloseEvents.Notify(conn, id) }()
	for reached(); ; {
		batch, err := farNextEvents.Call(ctx, conn, id)
		if err != nil || len(batch) == 0 {
			return err
		}
		for _, e := range batch {
			if err := each(e); err != nil {
				return err
			}
		}
	}
}
