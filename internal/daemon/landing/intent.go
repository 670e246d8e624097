package landing

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/base/flock"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/sandbox/toolfiles"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

// An intent is a move of a branch that may be under way. Its commit has its statement already.
type intent struct {
	Name string `json:"name"`
	// Folder is that of the [Job].
	Folder statedir.Agent `json:"folder,omitempty"`
	// Repo is the top of one of the repository's work trees, and Old the commit that the branch was at.
	Repo string `json:"repo"`
	Old  string `json:"old"`
	run.Landed
}

func (l Lander) advance(in intent, folder statedir.Landing, repo *git.Repo) git.Advance {
	user := l.user()
	return git.Advance{
		RefUpdate: git.RefUpdate{
			Ref: "refs/heads/" + in.Branch, Old: in.Old, New: in.Commit,
			Message: "belay land " + in.Name, Who: user.Committer(repo),
		},
		User: user,
		// An agent wrote these files. Otherwise a policy file among them would pass for the operator's own.
		Writing: func(top string) (func(), error) {
			began := time.Now()
			err := user.Ledger.Begin(l.writer(folder), []string{top}, began)
			trust.AwaitClock(began)
			return func() { l.endWriting(folder) }, err
		},
	}
}

// writer stands for a repository's landings in the ledger of who could write what. No agent can have its name.
func (l Lander) writer(folder statedir.Landing) statedir.Run {
	return l.Dir.Agent(".landing-" + filepath.Base(string(folder))).Run(1)
}

func (l Lander) endWriting(folder statedir.Landing) {
	if err := trust.Of(l.Dir).End(l.writer(folder)); err != nil {
		slog.Warn("cannot record the end of a landing's writes", "err", err)
	}
}

func (l Lander) record(name string, folder statedir.Agent, landed run.Landed) error {
	if landed.At.IsZero() {
		landed.At = time.Now()
	}
	return runlog.AddLanding(cmp.Or(folder, l.Dir.Agent(name)), landed)
}

// move moves the branch to a commit, and has its work tree follow.
func (a *attempt) move(ctx context.Context, commit string) error {
	r := &a.result
	in := intent{Name: r.Name, Folder: a.job.Folder, Repo: a.repo.Top, Old: r.Head}
	in.Landed = run.Landed{Branch: r.Branch, Commit: commit, Work: a.job.AgentsCommit, At: time.Now()}
	data, err := json.Marshal(in)
	if err == nil {
		err = atomicfile.WriteDurably(a.folder.Intent(), data)
	}
	if err != nil {
		return err
	}
	followed, err := a.repo.Advance(ctx, a.advance(in, a.folder, a.repo))
	if err != nil && !reached(a.repo, in) {
		return errors.Join(err, os.Remove(a.folder.Intent()))
	}
	r.Commit, r.WorkTree = commit, followed.Top
	r.Notes = append(r.Notes, followNotes(followed)...)
	a.noteToolFiles()
	if err != nil {
		notes, err := a.finish(context.WithoutCancel(ctx), a.folder)
		r.Notes = append(r.Notes, notes...)
		if err != nil && !errors.As(err, new(behindError)) {
			return in.behind(err)
		} else if err != nil {
			return err
		}
	} else if err := a.close(in, a.folder); err != nil {
		a.note("%v; the next belay land tries again", err)
	}
	r.Outcome = run.LandingDone
	return nil
}

type behindError struct{ error }

// behind is the error for a branch that has moved without its work tree. It does not wrap the cause, which could pass
// for a refusal or a reason to start again.
func (in intent) behind(cause error) error {
	err := fmt.Errorf("%s is on %s as %.12s, but the work tree has yet to follow: %s",
		in.Name, in.Branch, in.Commit, cause.Error())
	return hint.With(behindError{err}, "commit nothing there, since that would take the landing back; "+
		"when the cause is mended, belay land %s finishes it", in.Name)
}

// noteToolFiles names what the operator's hooks, editor or shell may run now that it has left the sandbox.
func (a *attempt) noteToolFiles() {
	var paths []string
	for _, c := range a.changes {
		if toolfiles.IsToolFile(c.Path) {
			paths = append(paths, c.Path)
		}
	}
	if len(paths) > 0 {
		a.note("it changes files that your tools execute or obey: %s", somePaths(paths))
	}
}

// reached reports whether the branch has the commit of an intent.
func reached(repo *git.Repo, in intent) bool {
	now, err := repo.Ref("refs/heads/" + in.Branch)
	if err != nil || now == "" || now == in.Commit {
		return now == in.Commit
	}
	has, _ := repo.IsAncestor(context.Background(), in.Commit, now) // git may have pruned a commit that never landed
	return has
}

func (l Lander) close(in intent, folder statedir.Landing) error {
	if err := l.record(in.Name, in.Folder, in.Landed); err != nil {
		return fmt.Errorf("cannot record the landing of %s: %w", in.Name, err)
	}
	return os.Remove(folder.Intent())
}

func followNotes(f git.Followed) (notes []string) {
	if len(f.Kept) > 0 {
		notes = append(notes, fmt.Sprintf("%s changed in %s as the branch moved, and is as you left it: "+
			"it lacks what has landed, so see git diff before you commit", somePaths(f.Kept), f.Top))
	}
	if len(f.Submodules) > 0 {
		notes = append(notes, "the submodule "+somePaths(f.Submodules)+" has a new commit: run git submodule update")
	}
	return notes
}

func somePaths(paths []string) string { return scrub.Some(paths, 3) }

// tempLink leads to the temporary git directory of the landing that holds a folder.
func tempLink(folder statedir.Landing) string { return filepath.Join(folder.Scratch(), "git") }

// sweep removes the temporary files of the last landing. What is still in use goes next time.
func (l Lander) sweep(folder statedir.Landing) {
	if temp, err := os.Readlink(tempLink(folder)); err == nil && filepath.Dir(temp) == l.Dir.Repos() {
		_ = os.RemoveAll(temp)
	}
	_ = statedir.RemoveAll(folder.Scratch())
}

// finish completes or forgets what a killed landing has left. The caller holds the folder's lock.
func (l Lander) finish(ctx context.Context, folder statedir.Landing) (notes []string, err error) {
	l.sweep(folder)
	var in intent
	if err := atomicfile.ReadJSON(folder.Intent(), &in); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, hint.With(fmt.Errorf("cannot read an unfinished landing: %w", err),
			"see git status, and remove that file")
	}
	defer l.endWriting(folder)
	if !fspath.MayExist(in.Repo + "/.git") {
		return nil, os.Remove(folder.Intent())
	}
	repo, err := l.store().Open(in.Repo)
	if err != nil {
		return nil, fmt.Errorf("cannot finish the landing of %s: %w", in.Name, err)
	}
	defer repo.Close()
	followed, err := repo.FinishAdvance(ctx, l.advance(in, folder, repo))
	landed := reached(repo, in)
	switch {
	case err != nil && landed:
		return nil, in.behind(err)
	case err != nil || repo.Killed() != nil:
		return nil, fmt.Errorf("cannot finish the landing of %s: %w", in.Name, cmp.Or(err, repo.Killed()))
	case !landed:
		return nil, os.Remove(folder.Intent())
	}
	return followNotes(followed), l.close(in, folder)
}

// Settle waits until no landing runs on a repository, and finishes one that was killed. repository is the common git
// directory.
func (l Lander) Settle(ctx context.Context, repository string) error {
	folder := l.Dir.Landing(repository)
	lock, err := flock.Wait(ctx, folder.Lock())
	if err != nil {
		return err
	}
	defer lock.Close()
	return l.finishAloud(ctx, folder)
}

func (l Lander) finishAloud(ctx context.Context, folder statedir.Landing) error {
	notes, err := l.finish(ctx, folder)
	for _, note := range notes {
		slog.Warn("finished a landing that was cut off", "note", note)
	}
	return err
}

// SettleAll finishes every landing that was killed. It leaves alone those that run.
func (l Lander) SettleAll(ctx context.Context) (err error) {
	entries, _ := os.ReadDir(l.Dir.AllLandings()) // most state directories have none
	for _, e := range entries {
		folder := statedir.Landing(filepath.Join(l.Dir.AllLandings(), e.Name()))
		if !fspath.Exists(folder.Intent()) {
			continue
		}
		if lock, lockErr := flock.Try(folder.Lock()); lockErr == nil {
			err = errors.Join(err, l.finishAloud(ctx, folder), lock.Close())
		}
	}
	return err
}
