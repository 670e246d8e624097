package landing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/daemon/proof"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/sandbox/work"
	"github.com/belay/belay/internal/store/sign"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

// maxTries is how often a landing starts again because its branch has moved.
const maxTries = 3

// A Lander lands work for the operator of a state directory.
type Lander struct {
	// Dir is a real path, and Executable the path of belay.
	Dir        statedir.Dir
	Executable string
	// Manager is the agent that asks for the landings, if the operator does not.
	Manager string
	// Watch, if set, is called once a landing has its repository to itself. It can arrange for another process to call
	// Settle, in case this one is killed.
	Watch func(api.LandingTarget)
}

// NewLander returns a Lander for a state directory. With no executable, it uses that directory's copy of belay.
func NewLander(dir statedir.Dir, executable string) (l Lander, err error) {
	l = Lander{Dir: statedir.Dir(fspath.Real(string(dir))), Executable: executable}
	if executable == "" {
		l.Executable, err = l.Dir.Current()
	}
	return l, err
}

// A Job is work to land. Its commits are in the repository already.
type Job struct {
	api.LandRequest
	// Clone says where the work came from: Repo, Sub, Onto, Commit, From and Setup count.
	Clone spec.Clone
	// Work is the commit to land. AgentsCommit is the agent's last, which differs if the operator has added to it.
	Work, AgentsCommit string
	// Folder keeps the record of the landing. By default it is the agent's, in the state directory.
	Folder statedir.Agent
	// Owner, if set, names another agent whose work is among some commits, or returns "". It prefers one that is
	// governed, which means that a policy sets rules for landing that work.
	Owner func(commits ...string) (name string, governed bool)
	// Command is the check that the agent was started with, or "".
	Command string
	// Try runs the setup and a command on a fresh checkout of a commit. See [Lander.Trials].
	Try func(ctx context.Context, commit, command string) (Verdict, error)
	// Author returns the facts about the agent. It is asked again after the check, since a reviewer may have spoken.
	Author func() (proof.Author, error)
}

// An outcomeError ends a landing with another outcome than run.LandingFailed.
type outcomeError struct {
	outcome run.LandingOutcome
	error
}

func (e outcomeError) Unwrap() error { return e.error }

// Refuse returns an error that ends a landing as run.LandingRefused.
func Refuse(err error, advice string, args ...any) error { return refuse(err, advice, args...) }

func refuse(err error, advice string, args ...any) error {
	return outcomeError{run.LandingRefused, hint.With(err, advice, args...)}
}

// Failure returns a result with the outcome, the message and the hint of an error.
func Failure(result run.Landing, err error) run.Landing {
	result.Outcome = run.LandingFailed
	if e, ok := errors.AsType[outcomeError](err); ok {
		result.Outcome = e.outcome
	} else if errors.Is(err, proof.ErrRefused) {
		result.Outcome = run.LandingRefused
	} else if e, ok := errors.AsType[*git.InTheWayError](err); ok {
		result.Outcome, err = run.LandingRefused, hint.With(err, "%s", e.Fix)
	}
	result.Error = scrub.Line(fmt.Sprintf("cannot land %s: %v", result.Name, err), 2000)
	result.Hint = hint.Of(err)
	return result
}

func (l Lander) store() git.Store { return git.Store(l.Dir.Repos()) }

func (l Lander) user() git.User {
	home, _ := os.UserHomeDir() // with none, only the repository's settings count
	user := git.Operator(home)
	user.Store, user.Ledger = l.store(), trust.Of(l.Dir)
	return user
}

// Land lands a job. Unless the result has a Commit, the branch and its work tree are as they were.
func (l Lander) Land(ctx context.Context, job Job) run.Landing {
	start := run.Landing{Name: job.Name, Branch: cmp.Or(job.Onto, job.Clone.Onto), Work: job.Work}
	repo, err := l.store().Open(job.Clone.Repo)
	if err != nil {
		return Failure(start, err)
	}
	defer repo.Close()
	folder := l.Dir.Landing(repo.Common)
	lock, err := lockFolder(ctx, folder)
	if err != nil {
		return Failure(start, err)
	}
	defer lock.Close()
	if start.Notes, err = l.finish(ctx, folder); err != nil {
		return Failure(start, err)
	}
	if err := errors.Join(os.MkdirAll(folder.Scratch(), 0o700), os.Symlink(repo.Temp(), tempLink(folder))); err != nil {
		return Failure(start, err)
	}
	defer l.sweep(folder)
	if l.Watch != nil {
		l.Watch(api.LandingTarget{Name: job.Name, Repository: repo.Common})
	}
	for range maxTries {
		a := &attempt{Lander: l, job: job, repo: repo, folder: folder, result: start}
		switch err := a.run(ctx); {
		case err == nil:
			return a.result
		case !errors.Is(err, git.ErrMoved):
			return Failure(a.result, err)
		}
		start.Notes = append(start.Notes, start.Branch+" moved during the landing, so that started again")
	}
	return Failure(start, refuse(fmt.Errorf("%s moved during each of %d tries", start.Branch, maxTries),
		"land it when nothing else commits there"))
}

func lockFolder(ctx context.Context, folder statedir.Landing) (*flock.Lock, error) {
	if err := os.MkdirAll(string(folder), 0o700); err != nil {
		return nil, err
	}
	lock, err := flock.Wait(ctx, folder.Lock())
	if errors.Is(err, flock.ErrHeld) {
		return nil, fmt.Errorf("another landing was under way in the repository: %w", ctx.Err())
	}
	return lock, err
}

// An attempt lands a job on one head of its branch.
type attempt struct {
	Lander
	job    Job
	repo   *git.Repo
	folder statedir.Landing
	result run.Landing

	past    work.History
	changes []git.PathChange
	// trial is a commit with the merged tree, for the check. The branch gets another, made once the check has passed.
	trial string
	check *evidence.LandingCheck
}

func (a *attempt) note(format string, args ...any) {
	a.result.Notes = append(a.result.Notes, scrub.Line(fmt.Sprintf(format, args...), 1000))
}

func (a *attempt) ref() string { return "refs/heads/" + a.result.Branch }

// run takes the steps in turn, until one fails or sets the outcome. What is cheap to refuse comes before the check.
func (a *attempt) run(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		a.readHead, a.readHistory, a.checkPassengers, a.merge, a.askPolicy, a.askWorkTree, a.runChecks, a.commit,
	} {
		if err := step(ctx); err != nil || a.result.Outcome != "" {
			return err
		}
	}
	return nil
}

func (a *attempt) readHead(context.Context) (err error) {
	if a.result.Branch == "" {
		return refuse(errors.New("you were on no branch when it started"), "name one with --onto")
	}
	if a.result.Head, err = a.repo.Ref(a.ref()); err == nil && a.result.Head == "" {
		return refuse(fmt.Errorf("%s has no branch %s", a.repo.Top, a.result.Branch),
			"name a local branch with --onto, or make this one with git branch")
	}
	return err
}

func (a *attempt) merge(ctx context.Context) (err error) {
	r := &a.result
	r.Tree, err = a.repo.Merge(ctx, a.past.Head, r.Work)
	if conflict, ok := errors.AsType[*git.ConflictError](err); ok {
		r.Conflicts = conflict.Paths
		err = fmt.Errorf("it does not merge with %s: %w", r.Branch, err)
		return outcomeError{run.LandingConflict, hint.With(err, "have the agent resolve that: %s", a.again("--hand-back"))}
	} else if err != nil {
		return err
	}
	if a.changes, err = a.repo.TreeChanges(ctx, r.Head, r.Tree); err != nil {
		return err
	}
	if r.Files = len(a.changes); r.Files == 0 {
		r.Outcome = run.LandingEmpty
		return nil
	}
	a.trial, err = a.repo.Commit(ctx, git.Commit{Tree: r.Tree, Parents: a.parents(), Message: "Land " + r.Name})
	return err
}

// again returns the command for this landing, with one more flag.
func (a *attempt) again(flag string) string {
	command := "belay land " + a.job.Name
	if a.job.Onto != "" {
		command += " --onto " + a.job.Onto
	}
	if a.job.Squash {
		command += " --squash"
	}
	if a.job.Check != "" {
		command += " --check '…'"
	}
	return command + " " + flag
}

func (a *attempt) parents() []string {
	if a.job.Squash {
		return []string{a.result.Head}
	}
	return []string{a.result.Head, a.result.Work}
}

func (a *attempt) admit(ctx context.Context) (proof.Author, evidence.Governance, error) {
	author, err := a.job.Author()
	if err != nil {
		return author, evidence.Governance{}, err
	}
	change := proof.Change{Parent: a.result.Head, Work: a.result.Work, Tree: a.result.Tree}
	governance, err := proof.Admit(ctx, a.repo, author, change)
	return author, governance, err
}

func (a *attempt) askPolicy(ctx context.Context) error {
	_, _, err := a.admit(ctx)
	return err
}

func (a *attempt) askWorkTree(ctx context.Context) error {
	update := git.RefUpdate{Ref: a.ref(), Old: a.result.Head, New: a.trial}
	return a.repo.CanAdvance(ctx, git.Advance{RefUpdate: update, User: a.user()})
}

// commit makes the commit and its statement, and only then moves the branch.
func (a *attempt) commit(ctx context.Context) error {
	r := &a.result
	if now, err := a.repo.Ref(a.ref()); err != nil || now != r.Head {
		return cmp.Or(err, git.ErrMoved)
	}
	author, governance, err := a.admit(ctx)
	if err != nil {
		return err
	}
	key, err := author.Key(os.Getenv(sign.Variable), a.Dir)
	if err != nil {
		return err
	}
	message, err := a.message(ctx, author)
	if err != nil {
		return err
	}
	commit, err := a.repo.CommitAs(ctx, a.user(), git.Commit{Tree: r.Tree, Parents: a.parents(), Message: message})
	if err != nil {
		return err
	}
	_, err = proof.Attach(ctx, a.repo, key, author, evidence.Landing{
		Branch: r.Branch, Commit: commit, Tree: r.Tree, Parents: a.parents(), Work: r.Work, Squash: a.job.Squash,
		AgentsCommit: a.job.AgentsCommit, AskedBy: a.Manager, Check: a.check, Governance: governance,
	})
	if err != nil {
		return err
	}
	return a.move(ctx, commit)
}
