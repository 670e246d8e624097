package client

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/cluster/transfer"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/work"
	"github.com/belay/belay/internal/store/statedir"
)

// An agentCopy is what this machine has of an agent in a pod.
type agentCopy struct {
	folder statedir.Agent
	// record is nil if another machine has started the agent, or it has no clone.
	*record
	// there is what the controller has.
	there api.PodWork
}

func (s *Service) findCopy(ctx context.Context, name string) (c agentCopy, err error) {
	if c.folder, err = s.folder(ctx, name); err != nil {
		return c, err
	}
	if c.there, err = service.Call(ctx, s.Connection, api.GetPodWork, name); err != nil {
		return c, err
	}
	c.record, err = loadRecord(c.folder, c.there.Launch)
	return c, err
}

// fetch checks the agent's latest work into the operator's repository, and moves its branch there.
func (s *Service) fetch(ctx context.Context, c agentCopy) (run.Work, error) {
	w := c.there.Work
	if w.Commit == "" {
		return w, nil
	}
	repo, err := s.store().Open(c.Clone.Repo)
	if err != nil {
		return w, fmt.Errorf("cannot fetch its work into %s: %w", c.Clone.Repo, err)
	}
	defer repo.Close()
	if _, err := repo.TreeOf(ctx, w.Base); err != nil {
		return w, hint.With(fmt.Errorf("%s lacks the commit %.12s, which its work started from", repo.Top, w.Base),
			"fetch that commit with git first")
	}
	err = s.transfer(ctx, func(conn *rpc.Conn) error {
		admitted, err := transfer.FetchWork(ctx, conn, repo, c.Project, w)
		w.Tree = admitted.Tree
		return err
	})
	if err != nil {
		return w, err
	}
	return work.Publish(ctx, repo, c.folder, c.folder.Name(), w)
}

// bring fetches work that is new to this machine, if the agent was started from it. Otherwise the result is zero.
func (s *Service) bring(ctx context.Context, name string) (run.Work, error) {
	if folder, err := s.folder(ctx, name); err != nil || !fspath.Exists(string(folder)) {
		return run.Work{}, err
	}
	c, err := s.findCopy(ctx, name)
	if errors.Is(err, api.ErrNotFound) { // it has had no run
		return run.Work{}, nil
	} else if err != nil || c.record == nil {
		return run.Work{}, err
	}
	if here, err := work.Latest(c.folder); err != nil || here.Commit == c.there.Work.Commit {
		return here, err
	}
	return s.fetch(ctx, c)
}

// bringQuietly is bring for a call that has done its own job. shown, if not nil, gets the branch or the failure.
func (s *Service) bringQuietly(ctx context.Context, name string, shown *run.Work) {
	here, err := s.bring(ctx, name)
	switch {
	case err != nil && shown != nil:
		shown.Notes = append(shown.Notes, "it is only in the cluster: "+err.Error())
	case err != nil && ctx.Err() == nil:
		slog.Warn("cannot fetch an agent's work from the cluster", "agent", name, "err", err)
	case shown != nil && here.Commit == shown.Commit:
		shown.Branch, shown.Notes = here.Branch, here.Notes
	}
}

// withWork passes on the result of a call, once the work that it shows is on this machine.
func (s *Service) withWork(ctx context.Context, st run.Status, err error) (run.Status, error) {
	if st.Work.Brought() {
		s.bringQuietly(ctx, st.Name, st.Work)
	}
	return st, err
}

// Wait implements service.States.
func (s *Service) Wait(ctx context.Context, p api.WaitParams) (run.Status, error) {
	st, err := s.Service.Wait(ctx, p)
	return s.withWork(ctx, st, err)
}

// Stop implements service.Agents.
func (s *Service) Stop(ctx context.Context, p api.StopParams) (run.Status, error) {
	st, err := s.Service.Stop(ctx, p)
	return s.withWork(ctx, st, err)
}

// Result implements service.Evidence.
func (s *Service) Result(ctx context.Context, q api.TurnQuery) (run.TurnResult, error) {
	result, err := s.Service.Result(ctx, q)
	if err == nil && result.Work.Brought() {
		s.bringQuietly(ctx, q.Name, result.Work)
	}
	return result, err
}

// Diff implements service.Evidence.
func (s *Service) Diff(ctx context.Context, r api.DiffRequest) (run.Diff, error) {
	d, err := s.Service.Diff(ctx, r)
	if err == nil {
		s.bringQuietly(ctx, r.Name, nil)
	}
	return d, err
}

// Undo implements service.Undoing.
func (s *Service) Undo(ctx context.Context, p api.UndoParams) (run.Undone, error) {
	done, err := s.Service.Undo(ctx, p)
	if err == nil {
		s.bringQuietly(ctx, p.Name, nil)
	}
	return done, err
}
