package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

// A file is also judged by its content, so that writing back what it held is no
// change, if it is small and the survey has not yet read too much.
const (
	maxCompared    = 1 << 20
	maxComparedAll = 32 << 20
)

// surveyGitTimeout bounds git, which hangs if one of its files has been replaced by a pipe.
const surveyGitTimeout = 5 * time.Second

// A Survey is the state of the files that an agent can change in its work tree, but that lie outside its write
// scope. It is empty, and costs nothing, if there are none.
type Survey struct {
	Dir, Top string
	Scope    []string
	// Roots are where the agent can write. Skip are the paths in them that are not its work.
	Roots, Skip []string
	Files       map[string]fileState
	// Git means that the agent can stage and commit. Head and Index then hold their state at the start.
	Git   bool
	Head  string
	Index map[string]string
	// StartingTree tells what git ignored before the agent could change that.
	StartingTree StartingTree
	// Store must be set before Changes is called.
	Store Store
	// Partial says why not everything was seen. Cut means that there were too many files, so a new file cannot be
	// told from an old one.
	Partial string
	Cut     bool
}

type fileState struct{ Stamp, Content string }

// TakeSurvey is called before the agent starts. scope holds real paths or globs.
// An agent that is unconfined can write anywhere, whatever its view.
func TakeSurvey(v spec.View, scope []string, unconfined bool) Survey {
	s := Survey{Dir: v.Dir, Top: v.Dir, Scope: scope, Skip: slices.Clone(v.Hide)}
	r, inGit := findRepository(v.Dir)
	inGit = inGit && r.ownsWorkTree()
	if inGit {
		s.Top = r.top
		s.Skip = append(s.Skip, r.common, r.top+"/.git")
		others, _ := listDir(r.common+"/worktrees", maxEntries)
		for _, other := range others {
			s.Skip = append(s.Skip, filepath.Dir(fspath.From(other, readLine(other+"/gitdir"))))
		}
	}
	if !s.outside(s.Top) {
		return Survey{}
	}
	for _, g := range v.Guards {
		if g.Stub != "" {
			s.Skip = append(s.Skip, g.Path)
		}
	}
	for _, path := range v.Write {
		unconfined = unconfined || fspath.Within(s.Top, path)
		if fspath.Within(path, s.Top) && s.watched(path) {
			s.Roots = append(s.Roots, path)
		}
	}
	if unconfined {
		s.Roots = []string{s.Top}
	}
	s.Git = inGit && (unconfined || v.Writable(r.gitDir))
	if s.Git {
		checkout, _ := Locate(s.Top)
		s.Head = checkout.Head
		s.Index = s.index(r)
	}
	s.Files = map[string]fileState{}
	s.StartingTree = RecordStartingTree(v.Dir)
	budget := int64(maxComparedAll)
	note := func(path string) { s.Files[path] = fileState{nolink.Stamp(path), content(path, &budget)} }
	if err := s.walk(context.Background(), note); err != nil {
		s.Partial = err.Error()
		s.Cut = errors.Is(err, nolink.ErrTooMany)
	}
	return s
}

func (s Survey) outside(path string) bool {
	for ; ; path = filepath.Dir(path) {
		if slices.ContainsFunc(s.Scope, func(pattern string) bool {
			matched, _ := filepath.Match(pattern, path)
			return matched || pattern == path
		}) {
			return false
		} else if path == "/" {
			return true
		}
	}
}

func (s Survey) watched(path string) bool {
	skips := func(dir string) bool { return fspath.Within(path, dir) && !fspath.Within(s.Top, dir) }
	return s.outside(path) && !slices.ContainsFunc(s.Skip, skips)
}

// walk calls each for every watched file that is not a directory.
func (s Survey) walk(ctx context.Context, each func(path string)) (first error) {
	for _, root := range s.Roots {
		if info, err := os.Lstat(root); err != nil {
			continue
		} else if !info.IsDir() {
			each(root)
			continue
		}
		first = cmp.Or(first, nolink.Walk(root, maxWalk, func(path string, e fs.DirEntry) bool {
			watched := ctx.Err() == nil && s.watched(path)
			if watched && !e.IsDir() {
				each(path)
			}
			return watched
		}))
	}
	return cmp.Or(first, ctx.Err())
}

// content returns a digest of a file's mode and bytes, or "" if they were not read.
func content(path string, budget *int64) string {
	info, err := os.Lstat(path)
	if err != nil {
		return ""
	}
	if target, err := os.Readlink(path); err == nil {
		return "link " + target
	}
	digest, err := nolink.Sum(path, min(maxCompared, *budget))
	*budget -= digest.Size
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%o %.32s", info.Mode(), digest.SHA256)
}

func (s Survey) index(r repository) map[string]string {
	index := map[string]string{}
	for name, entry := range r.tracked(r.config(User{})) {
		if path := filepath.Join(r.top, string(name)); s.outside(path) {
			index[path] += fmt.Sprintf("%o %x", entry.mode, entry.object)
		}
	}
	return index
}

// Save stores a Survey that is not empty.
func (s Survey) Save(path string) error {
	if len(s.Roots) == 0 && !s.Git {
		return nil
	}
	if err := saveGob(path, s); err != nil {
		return fmt.Errorf("cannot note the files outside the write scope: %w", err)
	}
	return nil
}

// LoadSurvey reads what Save stored, if it did.
func LoadSurvey(path string) (s Survey, err error) {
	err = loadGob(path, &s)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return s, err
}

// Changes lists what anyone has changed since the Survey. Files that git ignores come last. If there is an
// error, the list may be incomplete.
func (s Survey) Changes(ctx context.Context) (changes []run.FileChange, err error) {
	if s.Top == "" {
		return nil, nil
	}
	how, err := s.written(ctx)
	if s.Partial != "" {
		err = errors.New(s.Partial)
	}
	if r, ok := repositoryAt(s.Top); ok && r.ownsWorkTree() {
		err = cmp.Or(err, s.recorded(ctx, r, how))
	} else if s.Git {
		err = cmp.Or(err, errors.New("the repository is gone, or no longer belongs to this work tree"))
	}
	for _, last := range []bool{false, true} {
		for _, path := range slices.Sorted(maps.Keys(how)) {
			if name, _ := filepath.Rel(s.Dir, path); (how[path] == run.Ignored) == last {
				changes = append(changes, run.FileChange{Path: name, How: how[path]})
			}
		}
	}
	return changes, err
}

// written says how each file in the work tree has changed.
func (s Survey) written(ctx context.Context) (map[string]string, error) {
	how := map[string]string{}
	budget := int64(maxComparedAll)
	err := s.walk(ctx, func(path string) {
		if was, known := s.Files[path]; !known && !s.Cut {
			how[path] = "untracked"
		} else if known && was.Stamp != nolink.Stamp(path) && (was.Content == "" || was.Content != content(path, &budget)) {
			how[path] = "modified"
		}
	})
	for path := range s.Files {
		if info, err := os.Lstat(path); err != nil || info.IsDir() {
			how[path] = "deleted"
		}
	}
	return how, err
}

// recorded adds what git knows, which outranks what the work tree shows.
func (s Survey) recorded(ctx context.Context, r repository, how map[string]string) error {
	ctx, cancel := context.WithTimeout(ctx, surveyGitTimeout)
	defer cancel()
	checkout, _ := s.Store.Locate(s.Top)
	defer s.markIgnored(ctx, checkout, how)
	if !s.Git {
		return nil
	}
	now := s.index(r)
	for _, index := range []map[string]string{s.Index, now} {
		for path := range index {
			if s.Index[path] != now[path] {
				how[path] = "staged"
			}
		}
	}
	names, err := checkout.committed(ctx, s.Head)
	for _, name := range names {
		if path := filepath.Join(s.Top, name); s.outside(path) {
			how[path] = "committed"
		}
	}
	return err
}

// markIgnored marks the changed files that git ignores. If git fails, they stay counted with the rest.
func (s Survey) markIgnored(ctx context.Context, c Checkout, how map[string]string) {
	if len(how) == 0 {
		return
	}
	names, _ := c.gitAt(ctx, c.Head, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	ignored := map[string]bool{}
	for _, name := range names {
		ignored[filepath.Join(s.Top, name)] = true
	}
	if len(ignored) == 0 {
		return
	}
	counted, err := s.StartingTree.unignorable(ctx, c)
	for path, kind := range how {
		if err != nil || kind == "staged" || kind == "committed" {
			continue
		}
		if s.covers(ignored, path) && !s.covers(counted, path) {
			how[path] = run.Ignored
		}
	}
}

// covers reports whether a set has a path, or a folder of the work tree that holds it.
func (s Survey) covers(set map[string]bool, path string) bool {
	for ; len(path) > len(s.Top); path = filepath.Dir(path) {
		if set[path] {
			return true
		}
	}
	return false
}
