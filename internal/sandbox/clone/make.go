package clone

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/statedir"
)

// maxDepth is how deep submodules may lie inside each other.
const maxDepth = 8

// Options are the choices of Make.
type Options struct {
	// Start is the commit to check out, if that is not the clone's Commit. It must be among the user's objects.
	Start string
	// Hides means that the agent's view hides files that git tracks, which leaves work for Prepare.
	Hides bool
}

// Make makes a clone, unless it exists. It replaces one that was never finished, and leaves nothing if it fails.
// Only one process at a time may make a given clone.
func Make(ctx context.Context, store git.Store, c spec.Clone, o Options) error {
	if _, err := Load(c); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	m := maker{store: store, record: Record{Clone: c, Start: cmp.Or(o.Start, c.Commit)}, lender: newLender(store, c)}
	if err := m.make(ctx, o); err != nil {
		return errors.Join(fmt.Errorf("cannot clone %s: %w", c.Repo, err), statedir.RemoveAll(c.Folder()))
	}
	return nil
}

type maker struct {
	store  git.Store
	record Record
	lender *lender
}

// A part is one repository of a clone: the main one, or a submodule.
type part struct {
	source *git.Repo
	// top is its work tree in the clone. place is the path of its git directory, from that of the main one.
	top, place string
	commit     string
	// branch is empty for a submodule, whose head is detached.
	branch string
	depth  int
}

func (m *maker) gitDir(p part) string { return filepath.Join(m.record.Path, ".git", p.place) }

func (m *maker) make(ctx context.Context, o Options) error {
	c := m.record.Clone
	if !git.IsObjectName(m.record.Start) {
		return errors.New("no commit has been chosen")
	}
	source, err := open(m.store, c)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := statedir.RemoveAll(c.Folder()); err != nil {
		return err
	}
	if err := os.MkdirAll(c.Folder(), 0o700); err != nil {
		return err
	}
	if err := m.makePart(ctx, part{source: source, top: c.Path, commit: m.record.Start, branch: c.Branch}); err != nil {
		return err
	}
	if err := copyUntracked(ctx, c, source.LocalConfig().Get("core.hookspath")); err != nil {
		return err
	}
	m.record.Ready = c.Setup == "" && len(m.record.Filtered) == 0 && !o.Hides
	return m.record.save()
}

// makePart links the objects while git checks the files out of the user's own.
func (m *maker) makePart(ctx context.Context, p part) error {
	if err := os.MkdirAll(m.gitDir(p), 0o777); err != nil {
		return err
	}
	var background sync.WaitGroup
	var gitDirErr error
	background.Go(func() { gitDirErr = m.makeGitDir(ctx, p) })
	err := m.checkOut(ctx, p)
	background.Wait()
	if err := cmp.Or(err, gitDirErr); err != nil {
		return err
	}
	if usesFilters(p.top, m.gitDir(p)) {
		m.record.Filtered = append(m.record.Filtered, m.fromTop(p.top))
	}
	for _, sub := range git.ListedSubmodules(p.top) {
		if err := m.makeSubmodule(ctx, p, sub); err != nil {
			return fmt.Errorf("the submodule %.200q: %w", sub.Path, err)
		}
	}
	return nil
}

func (m *maker) fromTop(path string) string {
	return filepath.Clean("./" + strings.TrimPrefix(path, m.record.Path))
}

func (m *maker) checkOut(ctx context.Context, p part) error {
	config := p.source.LocalConfig()
	m.record.Sparse = m.record.Sparse || config.On("core.sparsecheckout")
	if err := copyInfo(p.source, p.source.Temp()); err != nil {
		return err
	}
	err := p.source.Run(ctx, git.Call{
		Args: []string{"read-tree", "--reset", "-u", p.commit}, WorkTree: p.top, Index: m.gitDir(p) + "/index",
		Env: config.ForCheckout(),
	})
	if err != nil && config.Get("remote.origin.partialclonefilter") != "" {
		return hint.With(err, "this is a partial clone: check %.12s out once yourself, so that git fetches its files",
			p.commit)
	}
	return err
}

// usesFilters reports whether the attributes of a fresh checkout name a filter.
func usesFilters(top, gitDir string) bool {
	files := []string{gitDir + "/info/attributes"}
	for _, f := range (git.Checkout{Top: top, GitDir: gitDir, Common: gitDir}).Tracked() {
		if filepath.Base(f.Path) == ".gitattributes" {
			files = append(files, filepath.Join(top, f.Path))
		}
	}
	return slices.ContainsFunc(files, func(path string) bool {
		text, _ := nolink.Read(path, maxGitFile) // git too goes without one that it cannot read
		return strings.Contains(string(text), "filter=")
	})
}

// makeSubmodule checks a submodule out of the user's own copy. Without one, its folder stays empty.
func (m *maker) makeSubmodule(ctx context.Context, parent part, sub git.Submodule) error {
	entry, err := parent.source.Output(ctx, "--literal-pathspecs", "ls-tree", parent.commit, "--", sub.Path)
	fields := strings.Fields(entry)
	top := filepath.Join(parent.top, sub.Path)
	if err != nil || len(fields) < 3 || fields[1] != "commit" || !fspath.Exists(top) || fspath.Real(top) != top {
		return err
	}
	place := filepath.Join(parent.place, "modules", sub.Name)
	p := part{top: top, place: place, commit: fields[2], depth: parent.depth + 1}
	for _, gitDir := range submoduleGitDirs(parent.source, m.record.Outside(top), sub.Name) {
		if p.source, err = m.store.OpenGitDir(gitDir); err != nil {
			return err
		}
		defer p.source.Close()
		if _, lacks := p.source.TreeOf(ctx, p.commit); lacks == nil && p.depth <= maxDepth {
			return m.makePart(ctx, p)
		}
	}
	m.record.EmptySubmodules = append(m.record.EmptySubmodules, m.fromTop(top))
	return ctx.Err()
}

// submoduleGitDirs returns the git directories that the user has for a submodule, whose work tree is at top.
func submoduleGitDirs(parent *git.Repo, top, name string) []string {
	candidates := slices.Compact([]string{
		filepath.Join(parent.GitDir, "modules", name), filepath.Join(parent.Common, "modules", name), top + "/.git",
	})
	return slices.DeleteFunc(candidates, func(dir string) bool {
		return !fspath.Exists(dir+"/objects") || fspath.Real(dir) != dir
	})
}

// Uncommitted lists the user's changes to tracked files, which a clone of the user's head does not get.
func Uncommitted(ctx context.Context, store git.Store, c spec.Clone) ([]string, error) {
	repo, err := open(store, c)
	if err != nil {
		return nil, err
	}
	defer repo.Close()
	if repo.Head != c.Commit {
		return nil, nil
	}
	return repo.ChangedTracked(ctx)
}
