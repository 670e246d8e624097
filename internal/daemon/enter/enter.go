// Package enter reaches into the sandbox of a live run on this machine: it runs commands there, and connects to the
// agent's ports. It talks to the keeper's own socket, so what it starts does not depend on the supervisor.
package enter

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/base/wait"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/store/statedir"
)

// launchPoll is how often Find looks at a run whose agent has yet to start.
const launchPoll = 50 * time.Millisecond

// States says what runs are doing.
type States interface {
	Status(context.Context, api.Target) (api.Overview, error)
}

// A Run is a run whose keeper has a socket.
type Run struct {
	api.Target
	// ID is unique for all time.
	ID  string
	dir statedir.Run
}

// At returns a run without asking whether it is live.
func At(dir statedir.Dir, t api.Target) Run {
	return Run{Target: t, dir: dir.Agent(t.Name).Run(t.Generation)}
}

// Find returns a live run, once its agent has started.
func Find(ctx context.Context, states States, dir statedir.Dir, t api.Target) (Run, error) {
	if t.Name == "" {
		return Run{}, api.ErrNotFound.Errorf(`there is no agent named ""`)
	}
	for {
		overview, err := states.Status(ctx, t)
		if err != nil {
			return Run{}, err
		}
		st := overview.Agents[0]
		if st.State == lifecycle.Queued {
			return Run{}, api.ErrEnded.Errorf("cannot enter %s: it is queued", st.Name)
		}
		r := At(dir, api.Target{Name: st.Name, Generation: st.Generation})
		r.ID = st.RunID
		_, noSocket := os.Lstat(r.dir.Socket())
		switch {
		case st.State == lifecycle.Ended, st.State == lifecycle.Stopping && noSocket != nil:
			return Run{}, r.ended()
		case st.PID != 0 && noSocket == nil:
			return r, nil
		case st.PID != 0:
			err := api.ErrVersion.Errorf("cannot enter %s: its keeper is from an earlier version of belay", r.Name)
			return Run{}, hint.With(err, "belay restart %s gives it a new one", r.Name)
		case !wait.Sleep(ctx, launchPoll):
			return Run{}, ctx.Err()
		}
	}
}

func (r Run) ended() error { return api.ErrEnded.Errorf("cannot enter %s: its run has ended", r.Name) }

// An answer is the keeper's first reply to a request. The channel is open for what follows.
type answer struct {
	api.AccessReply
	files   []*os.File
	channel *unixsock.Channel
}

func (r Run) ask(ctx context.Context, request api.AccessRequest) (a answer, err error) {
	conn, err := unixsock.Dial(ctx, r.dir.Socket())
	if err != nil {
		return a, fmt.Errorf("cannot reach the keeper of %s: %w", r.Name, err)
	}
	a.channel = unixsock.NewChannel(conn)
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	err = a.channel.Send(request)
	if err == nil {
		a.files, err = a.channel.Receive(&a.AccessReply)
	}
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case err != nil:
		err = r.ended()
	case a.Error != "":
		err = hint.With(errors.New(a.Error), "%s", a.Hint)
	default:
		return a, nil
	}
	_ = conn.Close()
	return answer{}, err
}

// KeyModes receives the keyboard modes that the agent wants, now and after each change, until ctx is done.
// It receives nothing if the keeper is too old to tell.
func (r Run) KeyModes(ctx context.Context) <-chan string {
	modes := make(chan string)
	go func() {
		// The keeper of a foreground run starts only after its pane is in view.
		a, err := r.ask(ctx, api.AccessRequest{KeyModes: true})
		for backoff := (wait.Backoff{First: 10 * time.Millisecond, Max: time.Second}); err != nil; {
			if !backoff.Sleep(ctx) {
				return
			}
			a, err = r.ask(ctx, api.AccessRequest{KeyModes: true})
		}
		context.AfterFunc(ctx, func() { _ = a.channel.Close() })
		for reply := a.AccessReply; err == nil; _, err = a.channel.Receive(&reply) {
			select {
			case modes <- reply.KeyModes:
				reply = api.AccessReply{}
			case <-ctx.Done():
				return
			}
		}
	}()
	return modes
}
