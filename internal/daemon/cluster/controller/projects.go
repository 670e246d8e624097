package controller

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/atomicfile"
	"github.com/belay/belay/internal/daemon/runs"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/sandbox/work"
	"github.com/belay/belay/internal/store/statedir"
)

// maxSent is how many of the commits that were sent for a project are remembered.
const maxSent = 20

// projects holds a bare repository for each project. It stands in for the operator's own, so an agent's work is on
// belay/NAME there. No agent can reach one, and no object is ever removed from one.
type projects struct {
	dir   string
	store git.Store
	// changing is held for a project while it is added to, and for a shared pack while that is made.
	changing runs.Locks[string]
}

func (p *projects) gitDir(project string) string { return filepath.Join(p.dir, project+".git") }

// with opens a project's repository for use.
func (p *projects) with(project string, use func(*git.Repo) error) error {
	if spec.CheckName(project) != nil {
		return fmt.Errorf("cannot use %.60q as the name of a project", project)
	}
	repo, err := p.store.OpenGitDir(p.gitDir(project))
	if err != nil {
		return fmt.Errorf("cannot open the project %s: %w", project, err)
	}
	defer repo.Close()
	return use(repo)
}

// words returns the lines of one of a project's own files, which may be missing.
func (p *projects) words(project, file string) ([]string, error) {
	if spec.CheckName(project) != nil {
		return nil, fmt.Errorf("cannot use %.60q as the name of a project", project)
	}
	text, err := os.ReadFile(filepath.Join(p.gitDir(project), file))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.Fields(string(text)), err
}

func (p *projects) saveWords(project, file string, words []string) error {
	return atomicfile.WriteDurably(filepath.Join(p.gitDir(project), file), []byte(strings.Join(words, "\n")+"\n"))
}

func (p *projects) sent(_ context.Context, project string) ([]string, error) {
	return p.words(project, "sent")
}

// shallow returns the commits whose parents the operator did not have.
func (p *projects) shallow(project string) ([]string, error) { return p.words(project, "shallow") }

// add takes the operator's own history. Unlike an agent's work, that may be of any size, and as old tools wrote it.
func (p *projects) add(ctx context.Context, in api.ProjectPack, pack io.Reader) error {
	sent, err := p.sent(ctx, in.Project)
	if err != nil {
		return err
	}
	for _, commit := range append([]string{in.Commit}, in.Shallow...) {
		if !git.IsObjectName(commit) {
			return fmt.Errorf("%.100q is not the name of a commit", commit)
		}
	}
	unlock := p.changing.Lock(in.Project)
	defer unlock()
	if err := git.InitBare(p.gitDir(in.Project), in.Commit); err != nil {
		return err
	}
	if err := p.with(in.Project, func(repo *git.Repo) error { return repo.AddPack(ctx, pack) }); err != nil {
		return fmt.Errorf("cannot take the project's objects: %w", err)
	}
	if len(in.Shallow) > 0 {
		known, err := p.shallow(in.Project)
		if err == nil {
			err = p.saveWords(in.Project, "shallow", slices.Compact(slices.Sorted(slices.Values(append(known, in.Shallow...)))))
		}
		if err != nil {
			return err
		}
	}
	err = p.with(in.Project, func(repo *git.Repo) error {
		args := []string{"rev-list", "--objects", "--quiet", "--stdin"}
		return repo.Run(ctx, git.Call{Args: args, Stdin: git.Revisions([]string{in.Commit}, sent)})
	})
	if err != nil {
		return fmt.Errorf("the history of %.12s is not complete: %w", in.Commit, err)
	}
	sent = append(slices.DeleteFunc(sent, func(commit string) bool { return commit == in.Commit }), in.Commit)
	return p.saveWords(in.Project, "sent", sent[max(0, len(sent)-maxSent):])
}

func (p *projects) has(ctx context.Context, project, commit string) bool {
	if sent, _ := p.sent(ctx, project); slices.Contains(sent, commit) {
		return true
	}
	return p.with(project, func(repo *git.Repo) error {
		_, err := repo.TreeOf(ctx, commit)
		return err
	}) == nil
}

// admit checks an agent's work as that of a local agent is checked, and moves the agent's branch.
func (p *projects) admit(
	ctx context.Context, agent statedir.Agent, recipe spec.Resolved, w run.Work, pack io.Reader,
) error {
	return p.with(recipe.Pod.Project, func(repo *git.Repo) error {
		admitted, err := repo.Admit(ctx, git.Incoming{Pack: pack, Tip: w.Commit, Base: recipe.Clone.Commit})
		if err != nil {
			return fmt.Errorf("the controller refuses it: %w", err)
		}
		w.Base, w.Tree = recipe.Clone.Commit, admitted.Tree
		_, err = work.Publish(ctx, repo, agent, agent.Name(), w)
		return err
	})
}

func (p *projects) pack(ctx context.Context, w io.Writer, project string, tips, haves []string) error {
	return p.with(project, func(repo *git.Repo) error { return repo.Pack(ctx, w, tips, haves) })
}

func (p *projects) packs() string { return filepath.Join(p.dir, "packs") }

// sharedPack returns the path of a pack with the history of some commits. It is made once for all pods that need it.
func (p *projects) sharedPack(ctx context.Context, project string, tips []string) (string, error) {
	path := filepath.Join(p.packs(), fmt.Sprintf("%.16x.pack", sha256.Sum256(fmt.Append(nil, project, tips))))
	unlock := p.changing.Lock(path)
	defer unlock()
	if now := time.Now(); os.Chtimes(path, now, now) == nil {
		return path, nil
	}
	if err := os.MkdirAll(p.packs(), 0o700); err != nil {
		return "", err
	}
	return path, atomicfile.Replace(path, func(f *os.File) error { return p.pack(ctx, f, project, tips, nil) })
}

// sweepPacks removes the shared packs that no pod has asked for in a while.
func (p *projects) sweepPacks(unused time.Duration) {
	entries, _ := os.ReadDir(p.packs())
	for _, e := range entries {
		path := filepath.Join(p.packs(), e.Name())
		unlock := p.changing.Lock(path)
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > unused {
			_ = os.Remove(path) // the next sweep tries again
		}
		unlock()
	}
}
