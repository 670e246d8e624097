package client

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/statedir"
)

// Service implements service.Service for a cluster.
type Service struct {
	*remote.Service
	cluster remote.Cluster
	// dir is the state directory of this machine, and executable its belay, or "" for the one that dir has.
	dir        statedir.Dir
	executable string

	// sending is held while a project is sent, so that a team's agents do not each send it.
	sending sync.Mutex

	mu   sync.Mutex
	info *api.Cluster
	// tether is that of the team's agents that are tied to this process, once there is one.
	tether *tether
}

var _ service.Service = (*Service)(nil)

// New returns the Service for a cluster. It touches nothing until the first call.
func New(c remote.Cluster, dir statedir.Dir, executable string) *Service {
	return &Service{Service: remote.New(c), cluster: c, dir: dir, executable: executable}
}

func (s *Service) store() git.Store { return git.Store(s.dir.Repos()) }

// describe asks the controller once who it is.
func (s *Service) describe(ctx context.Context) (api.Cluster, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.info == nil {
		info, err := service.Call(ctx, s.Connection, api.ClusterInfo, rpc.None{})
		if err != nil {
			return info, err
		}
		s.info = &info
	}
	return *s.info, nil
}

// transfer repeats all of do if its connection is lost, since a file on its way goes with the connection.
func (s *Service) transfer(ctx context.Context, do func(*rpc.Conn) error) error {
	for attempt := 0; ; attempt++ {
		conn, err := s.Connect(ctx, false)
		if err != nil {
			return err
		}
		err = do(conn)
		lost := errors.Is(err, rpc.ErrLost) || err != nil && conn.Ended()
		if !lost || attempt == service.MaxReconnects || ctx.Err() != nil {
			return err
		}
		conn.Close()
	}
}

// statusOf is Status for one agent.
func (s *Service) statusOf(ctx context.Context, t api.Target) (run.Status, error) {
	if t.Name == "" {
		return run.Status{}, api.ErrNotFound.Errorf(`there is no agent named ""`)
	}
	overview, err := s.Status(ctx, t)
	if err != nil {
		return run.Status{}, err
	}
	return overview.Agents[0], nil
}

func targetOf(st run.Status) api.Target { return api.Target{Name: st.Name, Generation: st.Generation} }

// PodHost returns the host that reaches the pod of a live run, whose status is st, in a cluster.
func PodHost(c remote.Cluster, st run.Status) (remote.Cluster, error) {
	if err := api.CheckHasRun(st); err != nil {
		return c, err
	}
	switch {
	case st.State == lifecycle.Ended:
		err := api.ErrEnded.Errorf("%s has ended, and its pod has gone", st.Name)
		return c, hint.With(err, "belay send or belay restart gives it a new one")
	case st.PodTrouble != "":
		return c, fmt.Errorf("cannot enter the pod of %s: %s", st.Name, scrub.Line(st.PodTrouble, 400))
	}
	c.Pod = st.Pod
	_, err := remote.ParseCluster(c.String())
	return c, err
}

// Attach implements service.Terminals. The pane is in the agent's pod.
func (s *Service) Attach(ctx context.Context, t api.Target, terminal adapters.Terminal) error {
	st, err := s.statusOf(ctx, t)
	if err != nil {
		return err
	}
	host, err := PodHost(s.cluster, st)
	if err != nil {
		return err
	}
	pod := remote.New(host)
	defer pod.Close()
	err = pod.Attach(ctx, targetOf(st), terminal)
	// The pod goes with its run, and takes the link along.
	if now, _ := s.statusOf(ctx, targetOf(st)); now.State == lifecycle.Stopping || now.State == lifecycle.Ended {
		err = nil
	}
	if err == nil {
		_ = s.MarkRead(ctx, api.TurnQuery{Target: targetOf(st)}) // the run may have been replaced
	}
	return err
}
