package proof

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/sandbox/work"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// maxPatch is the size of the largest patch that a reviewer is shown.
const maxPatch = 16 << 20

// ErrNothingToReview means that an agent has brought no work back, or that all of it has landed.
var ErrNothingToReview = errors.New("it has no work that waits to land")

// An Offer is the change that landing an agent's work would make now.
type Offer struct {
	api.QAChange
	agent statedir.Agent
	clone spec.Clone
	repo  *git.Repo
}

// OpenOffer finds the change of an agent whose current settings are author. The caller must close it.
func OpenOffer(ctx context.Context, agent statedir.Agent, author spec.Resolved) (*Offer, error) {
	w, err := work.Latest(agent)
	if err != nil {
		return nil, fmt.Errorf("cannot review %s: %w", agent.Name(), err)
	}
	if author.Clone == nil || w.Commit == "" {
		return nil, fmt.Errorf("cannot review %s: %w", agent.Name(), ErrNothingToReview)
	}
	repo, err := work.OpenRepository(agent.State(), *author.Clone)
	if err != nil {
		return nil, fmt.Errorf("cannot review %s: %w", agent.Name(), err)
	}
	o := &Offer{agent: agent, clone: *author.Clone, repo: repo}
	o.Author, o.Required = agent.Name(), author.Policy.Land.RequireAcceptance
	if err := o.find(ctx, w); err != nil {
		o.Close()
		return nil, fmt.Errorf("cannot review %s: %w", agent.Name(), err)
	}
	return o, nil
}

// Close closes the repository.
func (o *Offer) Close() { o.repo.Close() }

func (o *Offer) find(ctx context.Context, w run.Work) (err error) {
	// The operator may have added to the branch, and then that is what would land.
	if o.Commit, err = o.repo.Ref("refs/heads/" + w.Branch); err != nil || o.Commit == "" {
		o.Commit = w.Commit
	}
	landed, err := runlog.Landings(o.agent)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(landed, func(l run.Landed) bool { return l.Work == o.Commit && l.Branch == o.clone.Onto }) {
		return ErrNothingToReview
	}
	if o.Base, err = o.base(ctx, landed); err != nil {
		return err
	}
	if o.Base == o.Commit {
		return ErrNothingToReview
	}
	a := Author{Author: evidence.Author{Agent: o.Author}}
	a.Verdicts, err = readList[evidence.Verdict](o.agent.Verdicts())
	o.Verdicts = a.VerdictsOn(o.Commit)
	return err
}

// base returns the commit that the agent's own change starts from. That leaves out what the branch has, what the agent
// has landed before, and the work of those that it needs, which lands first.
func (o *Offer) base(ctx context.Context, landed []run.Landed) (string, error) {
	head, _ := o.repo.Ref("refs/heads/" + o.clone.Onto) // there may be no such branch
	if head == "" {
		head = o.clone.Commit
	}
	others := slices.Clone(o.clone.From)
	if len(landed) > 0 {
		others = append(others, landed[len(landed)-1].Work)
	}
	out, err := o.repo.Output(ctx, slices.Concat([]string{"merge-base", "--all", o.Commit, head}, others)...)
	if bases := strings.Fields(out); err == nil && len(bases) == 1 {
		return bases[0], nil
	}
	base, err := o.repo.Output(ctx, "merge-base", o.Commit, head)
	if git.ExitCode(err) == 1 {
		return "", errors.New("its work has no history in common with the branch")
	}
	return base, err
}

// CheckVisible refuses a change to a file that the reviewer's sandbox does not show.
func (o *Offer) CheckVisible(ctx context.Context, r Reviewer) error {
	paths, err := changedPaths(ctx, o.repo, o.Base, o.Commit)
	hidden := slices.DeleteFunc(paths, func(path string) bool { return r.sees(o.clone, path) })
	if len(hidden) > 0 {
		err := fmt.Errorf("you cannot review %s: it changes %s, which your sandbox does not show",
			o.Author, scrub.Some(hidden, maxNamed))
		return hint.With(err, "a reviewer that can read all of the change must do it")
	}
	return err
}

// AddPatch fills in the whole patch, which no attribute of the repository can shorten. The saved values of the
// author's variables are blanked in it. What only looks like a secret stays, or an author could hide code that way.
func (o *Offer) AddPatch(ctx context.Context) error {
	show := []string{"diff-tree", "-p", "-M", "--binary", "--ignore-submodules=none", o.Base, o.Commit}
	patch, err := o.repo.Capture(ctx, git.Call{Args: show})
	if len(patch) > maxPatch {
		err := fmt.Errorf("cannot show the work of %s: its patch has more than %d MiB", o.Author, maxPatch>>20)
		return hint.With(err, "in the repository, run git diff %s %s", o.Base, o.Commit)
	}
	if err != nil {
		return err
	}
	secrets, err := runlog.LoadSecrets(o.agent)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	o.Patch = []byte(secrets.Redact(patch))
	return nil
}
