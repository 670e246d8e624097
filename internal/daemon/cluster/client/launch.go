package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/cluster/transfer"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/clone"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/trust"
)

// Spawn implements service.Agents.
func (s *Service) Spawn(ctx context.Context, r api.SpawnRequest) (run.Status, error) {
	settings, err := s.prepare(ctx, r.Spec)
	if err != nil {
		return run.Status{}, err
	}
	return s.spawn(ctx, api.SpawnParams{Request: r.Request, Recipe: settings, NoWait: r.NoWait})
}

func (s *Service) spawn(ctx context.Context, p api.SpawnParams) (run.Status, error) {
	p.Consented = true
	return service.Call(ctx, s.Connection, api.Spawn, p)
}

// prepare asks for consent, and then sends the cluster all that an agent needs.
func (s *Service) prepare(ctx context.Context, agent spec.Request) (spec.Resolved, error) {
	l, err := resolve.ForPod(resolve.Spec(agent), s.dir)
	if err != nil {
		return spec.Resolved{}, err
	}
	if err := l.Consent(agent.Accept); err != nil {
		return spec.Resolved{}, err
	}
	return s.newShipment().send(ctx, l)
}

// vet returns what the controller makes of a request. It sends no key and no object.
func (s *Service) vet(ctx context.Context, l resolve.PodLaunch) (spec.Resolved, error) {
	request := api.PodRequest{Pod: spec.Pod{Request: l.Request, Template: l.Template}}
	return service.Call(ctx, s.Connection, api.PreparePod, request)
}

// Ready implements service.Agents. What an agent needs of a pod can only be tried in one.
func (s *Service) Ready(context.Context, spec.Request) ([]run.Check, error) {
	err := errors.New("cannot make the pre-launch checks of a pod from outside it")
	return nil, hint.With(err, "run belay doctor --host %s", s.cluster)
}

// A shipment sends launches to the cluster, and what they have in common only once.
type shipment struct {
	*Service
	// projects are by repository and commit, and secrets by their values. Service.sending guards both.
	projects map[[2]string]spec.Pod
	secrets  map[string]string
}

func (s *Service) newShipment() shipment {
	return shipment{Service: s, projects: map[[2]string]spec.Pod{}, secrets: map[string]string{}}
}

// send returns the settings that the controller starts the agent from.
func (s shipment) send(ctx context.Context, l resolve.PodLaunch) (spec.Resolved, error) {
	if _, err := s.vet(ctx, l); err != nil {
		return spec.Resolved{}, err
	}
	pod, err := s.sendShared(ctx, l)
	if err == nil && l.Clone != nil {
		pod.Launch, err = s.saveRecord(ctx, record{Project: pod.Project, Clone: *l.Clone, Checks: l.ForChecks})
	}
	if err != nil {
		return spec.Resolved{}, err
	}
	pod.Request, pod.Template, pod.Prices = l.Request, l.Template, l.Prices
	pod.LeftOut = slices.Concat(pod.LeftOut, l.LeftOut)
	settings, err := service.Call(ctx, s.Connection, api.PreparePod, api.PodRequest{Pod: pod, Clone: l.Clone})
	if err != nil {
		return settings, err
	}
	if settings.Pod == nil {
		return settings, errors.New("the controller's settings are not those of a pod")
	}
	s.mention(ctx, l.Resolved, pod.LeftOut)
	return settings, nil
}

// sendShared returns a Pod that names the launch's project, author and keys.
func (s shipment) sendShared(ctx context.Context, l resolve.PodLaunch) (pod spec.Pod, err error) {
	s.sending.Lock()
	defer s.sending.Unlock()
	if l.Clone != nil {
		key := [2]string{l.Clone.Repo, l.Clone.Commit}
		if pod = s.projects[key]; pod.Project == "" {
			if pod, err = s.sendProject(ctx, *l.Clone); err != nil {
				return pod, err
			}
			s.projects[key] = pod
		}
	}
	values := spec.Canonical(l.Values)
	if pod.Keys = s.secrets[values]; pod.Keys == "" && len(l.Values) > 0 {
		pod.Keys, err = service.Call(ctx, s.Connection, api.PutKeys, l.Values)
		s.secrets[values] = pod.Keys
	}
	return pod, err
}

func (s *Service) sendProject(ctx context.Context, c spec.Clone) (spec.Pod, error) {
	repo, err := s.store().Open(c.Repo)
	if err != nil {
		return spec.Pod{}, err
	}
	defer repo.Close()
	// The first commit names the project, so that every checkout of it shares what has been sent.
	root, err := repo.Output(ctx, "rev-list", "--first-parent", "--max-parents=0", c.Commit)
	if err != nil {
		return spec.Pod{}, fmt.Errorf("cannot read the history of %s: %w", c.Repo, err)
	}
	home, _ := os.UserHomeDir() // with none, only the repository's settings count
	user := git.Operator(home)
	user.Store, user.Ledger = s.store(), trust.Of(s.dir)
	author := user.Committer(repo)
	pod := spec.Pod{Project: fmt.Sprintf("project-%.20s", root), GitName: author.Name, GitEmail: author.Email}
	pod.LeftOut = slices.Concat(clone.NoteUncommitted(ctx, s.store(), c), notInObjects(ctx, repo, c.Commit))
	return pod, s.sendCommit(ctx, repo, pod.Project, c.Commit)
}

func (s *Service) sendCommit(ctx context.Context, repo *git.Repo, project, commit string) error {
	return s.transfer(ctx, func(conn *rpc.Conn) error { return transfer.SendProject(ctx, conn, repo, project, commit) })
}
