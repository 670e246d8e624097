package clone

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/statedir"
)

// maxPasses bounds how often the packs are listed while the user's git replaces them.
const maxPasses = 20

// Lend lets an existing clone read the objects and LFS files that the user's repository and its submodules have
// gained since the clone was made.
func Lend(store git.Store, c spec.Clone) error {
	source, err := open(store, c)
	if err != nil {
		return fmt.Errorf("cannot lend the clone new objects: %w", err)
	}
	defer source.Close()
	if err := newLender(store, c).lendAgain(store, source, c.Repo, "", 0); err != nil {
		return fmt.Errorf("cannot lend the clone new objects: %w", err)
	}
	return nil
}

func (l *lender) lendAgain(store git.Store, source *git.Repo, top, place string, depth int) error {
	if err := l.lend(context.Background(), source, place); err != nil {
		return err
	}
	for _, sub := range git.ListedSubmodules(top) {
		subTop, subPlace := filepath.Join(top, sub.Path), filepath.Join(place, "modules", sub.Name)
		gitDirs := submoduleGitDirs(source, subTop, sub.Name)
		if len(gitDirs) == 0 || depth == maxDepth || !fspath.Exists(filepath.Join(l.pool, subPlace)) {
			continue
		}
		repo, err := store.OpenGitDir(gitDirs[0])
		if err != nil {
			return err
		}
		err = l.lendAgain(store, repo, subTop, subPlace, depth+1)
		repo.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

// A lender fills a clone's pool with hard links to the user's objects. Git never changes such a file, and when git
// gc deletes the user's name for one, the link keeps it.
type lender struct {
	pool string
	// otherPool is that of another clone of the repository, or "". It is used where the user's files cannot be linked,
	// as on another file system, so that all clones share one copy.
	otherPool func() string
}

func newLender(store git.Store, c spec.Clone) *lender {
	return &lender{pool: c.Borrowed(), otherPool: sync.OnceValue(func() string {
		agents, _ := statedir.Dir(filepath.Dir(string(store))).Agents() // with none, the files are copied
		for _, agent := range agents {
			if other, err := readRecord(agent.Clone()); err == nil && other.Common == c.Common {
				return other.Borrowed()
			}
		}
		return ""
	})}
}

// lend links a repository's objects into a place in the pool. LFS looks for its files beside each alternate.
func (l *lender) lend(ctx context.Context, source *git.Repo, place string) error {
	objects := filepath.Join(place, "objects")
	if err := os.MkdirAll(filepath.Join(l.pool, objects, "pack"), 0o700); err != nil {
		return err
	}
	for _, from := range source.ObjectFolders() {
		// Git deletes a loose object or a pack only once a new pack has it. So the packs come last, until they are steady.
		if err := l.linkHashed(ctx, from, objects, 1); err != nil {
			return err
		}
		if err := l.linkPacks(from+"/pack", objects+"/pack"); err != nil {
			return err
		}
	}
	return l.linkHashed(ctx, source.Common+"/lfs/objects", filepath.Join(place, "lfs/objects"), 2)
}

// linkHashed links the files that are named by their hash, and lie some levels of folders below from.
func (l *lender) linkHashed(ctx context.Context, from, to string, levels int) error {
	if levels == 0 {
		_, err := l.linkFiles(from, to, isHex)
		return err
	}
	dir, entries, err := list(from)
	if dir == nil {
		return err
	}
	defer dir.Close()
	for _, e := range entries {
		if !e.IsDir() || !isHex(e.Name()) {
			continue
		}
		if err := errors.Join(ctx.Err(), l.linkHashed(ctx, from+"/"+e.Name(), to+"/"+e.Name(), levels-1)); err != nil {
			return err
		}
	}
	return nil
}

func (l *lender) linkPacks(from, to string) error {
	isPack := func(name string) bool {
		return name[0] != '.' && slices.Contains([]string{".pack", ".idx", ".rev", ".promisor"}, filepath.Ext(name))
	}
	for range maxPasses {
		if changed, err := l.linkFiles(from, to, isPack); err != nil || !changed {
			return err
		}
	}
	return errors.New("git keeps replacing the repository's packs")
}

// linkFiles links the wanted files of a folder, and reports whether any was new or had just been deleted.
func (l *lender) linkFiles(from, to string, wanted func(name string) bool) (changed bool, err error) {
	source, entries, err := list(from)
	if source == nil {
		return false, err
	}
	defer source.Close()
	if err := os.MkdirAll(filepath.Join(l.pool, to), 0o700); err != nil {
		return false, err
	}
	target, err := os.Open(filepath.Join(l.pool, to))
	if err != nil {
		return false, err
	}
	defer target.Close()
	for _, e := range entries {
		name := e.Name()
		if !e.Type().IsRegular() || !wanted(name) {
			continue
		}
		err := unix.Linkat(int(source.Fd()), name, int(target.Fd()), name, 0)
		if err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist) {
			err = l.copyIn(filepath.Join(from, name), filepath.Join(to, name))
		}
		if errors.Is(err, fs.ErrExist) {
			continue
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, fmt.Errorf("cannot borrow %s: %w", filepath.Join(from, name), err)
		}
		changed = true
	}
	return changed, nil
}

// copyIn puts a file that cannot be linked at a path in the pool. It appears there whole, or not at all.
func (l *lender) copyIn(source, path string) error {
	if other := l.otherPool(); other != "" && os.Link(filepath.Join(other, path), filepath.Join(l.pool, path)) == nil {
		return nil
	}
	pool, err := os.OpenRoot(l.pool)
	if err != nil {
		return err
	}
	defer pool.Close()
	const partial = "partial"
	_ = pool.Remove(partial) // from a copy that was cut off
	if err := copyFile(source, pool, partial); err != nil {
		return err
	}
	return pool.Rename(partial, path)
}

// list opens a folder and reads it. It returns no folder, and no error, for one that does not exist.
func list(path string) (*os.File, []fs.DirEntry, error) {
	dir, err := nolink.OpenDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	entries, err := dir.ReadDir(0)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, errors.Join(err, dir.Close())
	}
	return dir, entries, nil
}

func isHex(name string) bool { return strings.Trim(name, "0123456789abcdef") == "" }
