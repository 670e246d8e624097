package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/landing"
	"github.com/belay/belay/internal/daemon/proof"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/sandbox/work"
	"github.com/belay/belay/internal/store/runlog"
)

const (
	// lentRefs holds, by agent, the commit that was last handed back to it.
	lentRefs = "refs/lent/"
	// lendTimeout is how long a pod gets to fetch that commit.
	lendTimeout = 10 * time.Minute
)

// addLandingHandlers serves an operator who lands work on another machine.
func (c *controller) addLandingHandlers(h rpc.Handlers) {
	api.GetPodWork.Handle(h, c.latestWork)
	api.PodOrigins.Handle(h, c.origins)
	api.PodOwner.Handle(h, c.owner)
	api.LendCommit.Handle(h, c.lend)
	api.RecordLanding.Handle(h, c.recordLanding)
}

func (c *controller) latestWork(_ context.Context, name string) (api.PodWork, error) {
	r, err := c.Runs.Find(api.Target{Name: name})
	if err != nil {
		return api.PodWork{}, err
	}
	w, err := work.Latest(r.Dir.Agent())
	if reported := r.Facts().Work; reported != nil {
		w.Error = reported.Error
	}
	return api.PodWork{Work: w, Launch: r.Recipe.Pod.Launch, Project: r.Recipe.Pod.Project}, err
}

// origins reads every run's settings, since a later pod starts from the agent's own work and not from its needs.
func (c *controller) origins(_ context.Context, name string) (all []api.WorkOrigin, err error) {
	r, err := c.Runs.Find(api.Target{Name: name})
	if err != nil || r.Recipe.Clone == nil {
		return nil, err
	}
	agent := r.Dir.Agent()
	dirs, err := agent.Runs()
	if err != nil {
		return nil, err
	}
	commits := []string{r.Recipe.Clone.Commit}
	for _, dir := range dirs {
		settings, err := runlog.LoadOwnRecipe(dir)
		if err != nil {
			return nil, err
		}
		if settings.Clone != nil {
			commits = append(commits, settings.Clone.From...)
		}
	}
	for i, commit := range commits {
		o := api.WorkOrigin{Commit: commit}
		o.Owner, o.Governed = landing.Lander{Dir: c.Dir}.Owner(name, commit)
		isOwn := i > 0 && o.Owner == "" && landing.HasMade(agent, commit)
		if !isOwn && !slices.Contains(all, o) {
			all = append(all, o)
		}
	}
	return all, nil
}

func (c *controller) owner(_ context.Context, q api.OwnerQuery) (o api.WorkOrigin, _ error) {
	o.Owner, o.Governed = landing.Lander{Dir: c.Dir}.Owner(q.Except, q.Commits...)
	return o, nil
}

func (c *controller) lend(ctx context.Context, loan api.Loan) (none rpc.None, err error) {
	r, err := c.Runs.Find(api.Target{Name: loan.Name})
	if err != nil {
		return none, err
	}
	if r.Recipe.Clone == nil {
		return none, errNoClone
	}
	if err := c.projects.lend(ctx, r.Recipe, loan); err != nil {
		return none, err
	}
	ctx, cancel := context.WithTimeout(ctx, lendTimeout)
	defer cancel()
	_, err = runs.AskKeeper(ctx, r, api.LendCommit, func() api.Loan { return loan })
	if errors.Is(err, runs.ErrNoKeeper) { // its next pod gets the commit
		return none, nil
	}
	return none, r.Explain(err)
}

// lend also moves the stand-in for the operator's branch, by which a diff leaves out what the agent has merged.
func (p *projects) lend(ctx context.Context, recipe spec.Resolved, loan api.Loan) error {
	refs := []string{lentRefs + recipe.Name}
	if !strings.HasPrefix(loan.Branch+"/", spec.BranchPrefix) {
		refs = append(refs, "refs/heads/"+loan.Branch)
	}
	unlock := p.changing.Lock(recipe.Pod.Project)
	defer unlock()
	return p.with(recipe.Pod.Project, func(repo *git.Repo) error {
		if _, err := repo.TreeOf(ctx, loan.Commit); err != nil {
			return fmt.Errorf("the controller does not have the commit %.64q: %w", loan.Commit, err)
		}
		for _, ref := range refs {
			old, err := repo.Ref(ref)
			if err == nil {
				err = repo.UpdateRef(ctx, git.RefUpdate{Ref: ref, Old: old, New: loan.Commit})
			}
			if err != nil && !errors.Is(err, git.ErrNoRoom) {
				return err
			}
		}
		return nil
	})
}

// lent returns the commit that was last handed back to an agent, if one was.
func (p *projects) lent(recipe spec.Resolved) (commits []string) {
	_ = p.with(recipe.Pod.Project, func(repo *git.Repo) error { // the pack reports a repository that cannot be read
		commit, err := repo.Ref(lentRefs + recipe.Name)
		commits = strings.Fields(commit)
		return err
	})
	return commits
}

func (c *controller) recordLanding(_ context.Context, l api.PodLanding) (none rpc.None, err error) {
	release := c.Runs.Claim(l.Name)
	defer release()
	r, err := c.Runs.Find(api.Target{Name: l.Name})
	if err == nil && l.Statement != nil {
		err = proof.Keep(r.Dir.Agent(), *l.Statement)
	}
	if err != nil {
		return none, err
	}
	defer r.ReloadLanded()
	return none, runlog.AddLanding(r.Dir.Agent(), l.Landed)
}
