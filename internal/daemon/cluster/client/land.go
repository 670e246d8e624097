package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/daemon/landing"
	"github.com/belay/belay/internal/daemon/local"
	"github.com/belay/belay/internal/daemon/proof"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/daemon/service"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// Land implements service.Landings. The repository, the check and the signing key are those of this machine.
func (s *Service) Land(ctx context.Context, r api.LandRequest) (run.Landing, error) {
	if err := landing.CheckOptions(r.LandOptions); err != nil {
		return run.Landing{}, err
	}
	st, err := s.statusOf(ctx, api.Target{Name: r.Name})
	if errors.Is(err, api.ErrNotFound) {
		return landing.Failure(run.Landing{Name: r.Name}, err), nil
	} else if err != nil {
		return run.Landing{}, err
	}
	folder, err := s.makeFolder(ctx, r.Name)
	if err != nil {
		return run.Landing{}, err
	}
	lander, err := landing.NewLander(s.dir, s.executable)
	if err != nil {
		return run.Landing{}, err
	}
	// This machine's supervisor finishes a landing whose process is killed. Without one, the next landing does.
	here := local.New(s.dir, s.executable)
	defer here.Close()
	lander.Watch = func(t api.LandingTarget) {
		if conn, err := here.Connect(ctx, true); err == nil {
			_, _ = api.WatchLanding.Call(ctx, conn, api.LandingTarget{Repository: t.Repository})
		}
	}
	result := lander.LandSubject(ctx, st, r.LandOptions, s.Send, func() (landing.Subject, error) {
		return s.subject(ctx, lander, r)
	})
	if result.Commit == "" {
		return result, nil
	}
	if err := s.tellLanded(ctx, folder, result.Commit); err != nil {
		result.Notes = append(result.Notes, fmt.Sprintf("the cluster has not been told (%v); land it again to tell it", err))
	}
	return result, nil
}

// subject fetches an agent's work, and describes it for a landing.
func (s *Service) subject(ctx context.Context, lander landing.Lander, r api.LandRequest) (landing.Subject, error) {
	var subject landing.Subject
	c, err := s.findCopy(ctx, r.Name)
	if err != nil {
		return subject, err
	}
	if c.there.Project == "" {
		return subject, landing.Refuse(errors.New("it has no clone, since it was not started in a git repository"),
			"see what it wrote with belay diff %s", r.Name)
	}
	isOwn := c.record != nil
	if !isOwn && r.Check == "" {
		err := errors.New("another machine started it, and belay runs no check on the cluster's word")
		return subject, landing.Refuse(err,
			"land it there; or to land it in this repository, under your default policy, give --check")
	} else if !isOwn {
		c.record = &record{Project: c.there.Project, Checks: resolve.Spec{Name: r.Name}}
	}
	under := &subject.Conditions
	if under.Agent, under.Secrets, under.Lost, err = resolve.ForPodCheck(c.Checks, s.dir); err != nil {
		return subject, err
	}
	own := under.Agent.Clone
	if isOwn {
		own.Onto = c.Clone.Onto
	}
	c.Clone = *own
	if subject.Work, err = s.fetch(ctx, c); err != nil {
		return subject, err
	}
	origins, err := service.Call(ctx, s.Connection, api.PodOrigins, r.Name)
	if err != nil {
		return subject, err
	}
	own.Commit = subject.Work.Base
	for _, o := range origins {
		if o.Commit != own.Commit {
			own.From = append(own.From, o.Commit)
		}
	}
	subject.Folder = c.folder
	subject.Owner = func(commits ...string) (string, bool) { return s.owner(ctx, lander, r.Name, commits) }
	subject.Author = func() (proof.Author, error) {
		author, err := s.author(ctx, c.folder, *under)
		return author, cmp.Or(s.checkUnchanged(ctx, c), err)
	}
	subject.Lend = func(l run.Landing) error { return s.lend(ctx, c, l) }
	return subject, nil
}

// owner implements landing.Job's Owner, for the agents of this machine and of the cluster. With no answer from the
// cluster, the commits count as governed.
func (s *Service) owner(ctx context.Context, lander landing.Lander, except string, commits []string) (string, bool) {
	name, governed := lander.Owner("", commits...)
	if governed || len(commits) == 0 {
		return name, governed
	}
	there, err := service.Call(ctx, s.Connection, api.PodOwner, api.OwnerQuery{Except: except, Commits: commits})
	if err != nil {
		return fmt.Sprintf("an unknown agent (cannot ask the cluster: %v)", err), true
	}
	return cmp.Or(there.Owner, name), there.Governed
}

// checkUnchanged refuses work that has been undone, added to or discarded since c was found.
func (s *Service) checkUnchanged(ctx context.Context, c agentCopy) error {
	name := c.folder.Name()
	now, err := service.Call(ctx, s.Connection, api.GetPodWork, name)
	if err != nil && !errors.Is(err, api.ErrNotFound) {
		return err
	}
	if now.Work.Commit != c.there.Work.Commit || now.Launch != c.there.Launch {
		return landing.ErrChanged(name)
	}
	return nil
}

// author reads a fresh copy of an agent's runs, and checks it against the controller's key.
func (s *Service) author(
	ctx context.Context, folder statedir.Agent, under landing.Conditions,
) (a proof.Author, err error) {
	info, err := s.describe(ctx)
	if err != nil {
		return a, err
	}
	fetched, remove, err := s.fetchRuns(ctx, folder.Name())
	if err != nil {
		return a, err
	}
	defer remove()
	agent := fetched.Agent(folder.Name())
	if a, err = proof.Describe(agent); err != nil {
		return a, err
	}
	for i := range a.Runs {
		r := &a.Runs[i]
		dir := agent.Run(r.Generation)
		if _, err := receipt.Verify(dir, receipt.Trust{info.PublicKey}, !fspath.Exists(dir.Cleared())); err != nil {
			return a, fmt.Errorf("cannot vouch for generation %d: %w", r.Generation, err)
		}
		var placed struct{ Pod, Node string }
		if err := atomicfile.ReadJSON(dir.Placement(), &placed); err != nil {
			return a, err
		}
		r.Pod = &evidence.PodRef{Namespace: info.Namespace, Name: placed.Pod, Node: placed.Node, ReceiptKey: info.PublicKey}
	}
	// The rules that this machine knows of hold, whatever the cluster says.
	last := &a.Runs[len(a.Runs)-1].Grants
	last.Land = policies.Policy{Land: last.Land}.Tighter(policies.Policy{Land: under.Agent.Policy.Land}).Land
	a.Folder, a.KeyFile = folder, ""
	blanked := a.Secrets.All() // the shell's values of the names that the pod had
	maps.Copy(blanked, under.Secrets.All())
	a.Secrets = spec.Secrets{Agent: blanked, Credentials: under.Secrets.Credentials}
	return a, nil
}

// lend sends the head of the operator's branch, and has the controller pass it on to the agent.
func (s *Service) lend(ctx context.Context, c agentCopy, l run.Landing) error {
	repo, err := s.store().Open(c.Clone.Repo)
	if err != nil {
		return err
	}
	defer repo.Close()
	if err := s.sendCommit(ctx, repo, c.Project, l.Head); err != nil {
		return err
	}
	_, err = service.Call(ctx, s.Connection, api.LendCommit, api.Loan{Name: l.Name, Branch: l.Branch, Commit: l.Head})
	return err
}

// tellLanded passes this machine's record of a landed commit on to the controller.
func (s *Service) tellLanded(ctx context.Context, folder statedir.Agent, commit string) error {
	all, err := runlog.Landings(folder)
	i := slices.IndexFunc(all, func(l run.Landed) bool { return l.Commit == commit })
	if err != nil || i < 0 {
		return err
	}
	told := api.PodLanding{Name: folder.Name(), Landed: all[i]}
	if told.Statement, err = proof.Statement(folder, commit); err != nil {
		return err
	}
	_, err = service.Call(ctx, s.Connection, api.RecordLanding, told)
	return err
}
