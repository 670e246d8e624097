package clone

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/statedir"
)

const (
	lookupTimeout = time.Minute
	maxCopies     = 1000
)

// Describe returns the clone that a request asks for. dir is the real path of the request's directory.
func Describe(r spec.Request, dir string, state statedir.Dir) (spec.Clone, error) {
	store := git.Store(state.Repos())
	user, ok := store.Locate(dir)
	if !ok {
		return spec.Clone{}, hint.With(fmt.Errorf("cannot make a clone: %s is not in a git repository", dir),
			"run git init and commit, or name a repository with --dir")
	}
	sub, err := filepath.Rel(user.Top, dir)
	if err != nil {
		return spec.Clone{}, err
	}
	folder := statedir.Dir(fspath.Real(string(state))).Agent(r.Name).Clone()
	c := spec.Clone{
		Repo: user.Top, Common: user.Common, Path: spec.ClonePath(folder, user.Top), Sub: sub,
		Branch: spec.BranchPrefix + r.Name, Base: r.Base, Onto: user.Branch, Setup: r.Setup,
	}
	if err := checkSetup(r.Setup); err != nil {
		return c, err
	}
	if c.Copy, err = findCopies(c, r.Copy); err != nil {
		return c, err
	}
	if made, err := adopt(&c); made || err != nil {
		return c, err
	}
	switch {
	case r.Base != "":
		err = findBase(&c, state)
	case user.Head == "":
		err = hint.With(fmt.Errorf("cannot make a clone: %s has no commit", user.Top), "commit first")
	case user.Branch == "":
		c.Commit = user.Head
	}
	return c, err
}

func checkSetup(command string) error {
	if command != "" && (spec.Check{Command: command}).Validate() != nil {
		return hint.With(errors.New("cannot use the setup command: it must be UTF-8 text of at most 16 KB, and not blank"),
			"put a long command in a script")
	}
	return nil
}

// findBase sets the commit that Base names. If Base is a branch of the user's, or tracks one, the work lands there.
func findBase(c *spec.Clone, state statedir.Dir) error {
	if err := state.Make(); err != nil { // git's scratch files go there
		return err
	}
	repo, err := git.Store(state.Repos()).Open(c.Repo)
	if err != nil {
		return fmt.Errorf("cannot make a clone: %w", err)
	}
	defer repo.Close()
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	c.Commit, err = repo.FindCommit(ctx, c.Base)
	if err != nil {
		return hint.With(fmt.Errorf("cannot use the base: %w", err), "name a branch, a tag or a commit")
	}
	has := func(ref string) bool {
		object, _ := repo.Ref(ref) // a revision need not be a ref's name
		return object != ""
	}
	branch := strings.TrimPrefix(c.Base, "refs/heads/")
	if !has("refs/heads/"+branch) && has("refs/remotes/"+branch) {
		_, branch, _ = strings.Cut(branch, "/")
	}
	if has("refs/heads/"+branch) && !strings.HasPrefix(branch, spec.BranchPrefix) {
		c.Onto = branch
	}
	return nil
}

// findCopies returns what the patterns of --copy name, from the top of the work tree.
func findCopies(c spec.Clone, patterns []string) (paths []string, err error) {
	for _, pattern := range patterns {
		found, err := matchCopy(c, pattern)
		if err != nil {
			return nil, fmt.Errorf("cannot copy %.200q into the clone: %w", pattern, err)
		}
		paths = append(paths, found...)
	}
	if len(paths) > maxCopies {
		return nil, hint.With(fmt.Errorf("cannot copy more than %d paths into the clone", maxCopies), "name their folder")
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

var globQuoter = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)

func matchCopy(c spec.Clone, pattern string) (paths []string, err error) {
	matches := []string{fspath.From(c.Origin(), pattern)}
	if !fspath.Exists(matches[0]) {
		matches, err = filepath.Glob(fspath.From(globQuoter.Replace(c.Origin()), pattern))
	}
	if err != nil || len(matches) == 0 {
		return nil, hint.With(errors.New("there is no such file"), "name a path or a glob, from %s", c.Origin())
	}
	for _, match := range matches {
		path, inside := strings.CutPrefix(match, c.Repo+"/")
		switch {
		case !inside:
			return nil, hint.With(fmt.Errorf("it is not inside %s", c.Repo),
				"name a file or a folder of the project; a policy can let the agent read other paths")
		case slices.Contains(strings.Split(path, "/"), ".git"):
			return nil, errors.New("it is one of git's own files")
		case fspath.Real(filepath.Dir(match)) != filepath.Dir(match) || !fspath.Within(fspath.Real(match), c.Repo):
			return nil, hint.With(errors.New("it lies behind a symbolic link, which belay does not follow"),
				"put the file itself in the project, or let the agent read it under [sandbox] read")
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// Pin returns a launch's clone with its Commit. That is the one which the clone was made from, if it exists.
func Pin(store git.Store, c spec.Clone) (spec.Clone, error) {
	if made, err := adopt(&c); made || err != nil || c.Commit != "" {
		return c, err
	}
	repo, err := open(store, c)
	if err != nil {
		return c, fmt.Errorf("cannot make a clone: %w", err)
	}
	defer repo.Close()
	c.Commit, err = repo.Ref("refs/heads/" + c.Onto)
	if err == nil && c.Commit == "" {
		err = hint.With(fmt.Errorf("%s no longer has the branch %s", c.Repo, c.Onto), "name another with --base")
	}
	if err != nil {
		return c, fmt.Errorf("cannot make a clone: %w", err)
	}
	return c, nil
}

// adopt replaces c with the clone that the agent has already, if it has one. It refuses a c that asks for another.
func adopt(c *spec.Clone) (made bool, err error) {
	record, err := Load(*c)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	has := record.Clone
	lacks := func(path string) bool { return !spec.Under(path, has.Copy) }
	var differs string
	switch {
	case has.Repo != c.Repo:
		differs = "of " + has.Repo
	case c.Base != "" && c.Base != has.Base:
		differs = "from another base"
	case c.Setup != "" && c.Setup != has.Setup:
		differs = "that was not set up with this command"
	case slices.ContainsFunc(c.Copy, lacks):
		differs = "that was made without " + c.Copy[slices.IndexFunc(c.Copy, lacks)]
	default:
		has.Path, has.Sub = c.Path, c.Sub
		*c = has
		return true, nil
	}
	name := strings.TrimPrefix(c.Branch, spec.BranchPrefix)
	return true, hint.With(fmt.Errorf("cannot make a clone: %s has one already, %s", name, differs),
		"use another name, or give that clone up with belay discard %s", name)
}

// open opens the user's repository, and makes sure that it is still the one that was described.
func open(store git.Store, c spec.Clone) (*git.Repo, error) {
	repo, err := store.Open(c.Repo)
	if err == nil && (repo.Top != c.Repo || repo.Common != c.Common) {
		repo.Close()
		return nil, fmt.Errorf("%s is no longer the same git repository", c.Repo)
	}
	return repo, err
}
