package git

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/nolink"
)

// A StartingTree is what a work tree tracked and ignored before a run. The agent can make the index and the
// ignore files say anything, so what it has changed is judged from this copy.
type StartingTree struct {
	Top   string
	Start time.Time
	// Indexes are copies of the indexes of the work tree and its submodules.
	Indexes []indexCopy
	// Inodes has the inode of each tracked file that git does not keep up with. It is zero for a file that was
	// missing, as in a sparse checkout.
	Inodes map[string]uint32
	// Ignores has the text of each tracked .gitignore. All names are from the top of the work tree.
	Ignores map[string]string
}

type indexCopy struct {
	// Prefix is a submodule's folder, with a slash.
	Prefix   string
	Data     []byte
	HashSize int
}

// RecordStartingTree must be called before the agent starts. It returns the zero StartingTree outside a repository.
func RecordStartingTree(dir string) StartingTree {
	r, ok := findRepository(dir)
	if !ok || !r.ownsWorkTree() {
		return StartingTree{}
	}
	o := StartingTree{Top: r.top, Start: time.Now(), Inodes: map[string]uint32{}, Ignores: map[string]string{}}
	o.add(r, "")
	return o
}

func (o *StartingTree) add(r repository, prefix string) {
	index := indexCopy{Prefix: prefix, HashSize: r.config(User{}).hashSize()}
	index.Data, _ = r.indexFile()
	o.Indexes = append(o.Indexes, index)
	for name, e := range index.files {
		if e.unwatched || e.inode == 0 {
			var st unix.Stat_t
			_ = unix.Lstat(o.path(name), &st)
			o.Inodes[name] = uint32(st.Ino)
		}
		if filepath.Base(name) == ".gitignore" {
			o.readIgnore(name, o.Ignores)
		}
		if e.mode == gitlinkMode && len(o.Indexes) <= maxSubmodules {
			if sub, ok := repositoryAt(o.path(name)); ok && sub.ownsWorkTree() {
				o.add(sub, name+"/")
			}
		}
	}
}

func (c indexCopy) files(yield func(string, staged) bool) {
	parseIndex(c.Data, c.HashSize, func(name []byte, e staged) bool {
		path := c.Prefix + string(name)
		return !filepath.IsLocal(path) || yield(path, e)
	})
}

// files yields all that was tracked.
func (o StartingTree) files(yield func(string, staged) bool) {
	for _, index := range o.Indexes {
		for name, e := range index.files {
			if !yield(name, e) {
				return
			}
		}
	}
}

func (o StartingTree) path(name string) string { return filepath.Join(o.Top, name) }

func (o StartingTree) readIgnore(name string, into map[string]string) {
	text, _ := nolink.Read(o.path(name), maxText)
	into[name] = string(text)
}

// Save stores a StartingTree that is not zero.
func (o StartingTree) Save(path string) error {
	if o.Top == "" {
		return nil
	}
	return saveGob(path, o)
}

// LoadStartingTree reads what Save stored.
func LoadStartingTree(path string) (StartingTree, error) {
	var o StartingTree
	err := loadGob(path, &o)
	return o, err
}

// Dirty is like Checkout.Dirty, but adds all that an agent could have hidden from it: files that the index says
// are unchanged, files that a new ignore rule covers, and commits that neither the index nor the files show.
func (o StartingTree) Dirty(ctx context.Context, c Checkout, since string) ([]string, error) {
	if c.Top != o.Top {
		return nil, errors.New("the repository is not the one that the agent started in")
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	paths, err := c.Dirty(ctx, since)
	committed, commitErr := c.committed(ctx, since)
	untracked, listErr := o.untracked(ctx, c)
	paths = slices.Concat(paths, committed, untracked, o.altered())
	slices.Sort(paths)
	return slices.Compact(paths), cmp.Or(err, commitErr, listErr)
}

// altered lists the tracked files that have been changed, moved or removed since the start, and differ.
func (o StartingTree) altered() (paths []string) {
	budget := int64(maxHashed)
	for name, e := range o.files {
		inode, noted := o.Inodes[name]
		if !noted {
			inode = e.inode
		}
		var st unix.Stat_t
		path := o.path(name)
		err := unix.Lstat(path, &st)
		switch {
		case e.mode == gitlinkMode || inode == 0 && (err != nil || st.Mode&unix.S_IFMT == unix.S_IFDIR):
		case err == nil && uint32(st.Ino) == inode && !nolink.StatChangedSince(&st, o.Start):
		case e.mode != linkMode && (st.Mode&0o100 != 0) != (e.mode&0o100 != 0),
			!holdsObject(path, e.mode, e.object, &budget):
			paths = append(paths, name)
		}
	}
	return paths
}

// untracked lists the files that were neither tracked nor covered by an ignore rule at the start.
func (o StartingTree) untracked(ctx context.Context, c Checkout) ([]string, error) {
	tracked := map[string]bool{}
	for name := range o.files {
		tracked[name] = true
	}
	ignores := map[string]string{}
	maps.Copy(ignores, o.Ignores)
	list := func() ([]string, error) {
		names, err := c.unignored(ctx, flatten(ignores)+"!.gitignore\n")
		return slices.DeleteFunc(names, func(name string) bool {
			_, inForce := ignores[name]
			return inForce || tracked[strings.TrimSuffix(name, "/")]
		}), err
	}
	names, err := list()
	// Tools put a .gitignore in their caches. One that is older than the run counts.
	for _, name := range names {
		if filepath.Base(name) == ".gitignore" {
			o.readIgnore(name, ignores)
			if nolink.ChangedSince(o.path(name), o.Start) {
				delete(ignores, name)
			}
		}
	}
	if err != nil || len(ignores) == len(o.Ignores) {
		return names, err
	}
	return list()
}

// unignorable returns the paths that no later ignore rule excuses: those that were tracked or not ignored at the start.
func (o StartingTree) unignorable(ctx context.Context, c Checkout) (map[string]bool, error) {
	paths := map[string]bool{}
	if o.Top == "" {
		return paths, nil // an earlier release took no StartingTree
	}
	names, err := o.untracked(ctx, c)
	for _, name := range names {
		paths[o.path(name)] = true
	}
	for name := range o.files {
		paths[o.path(name)] = true
	}
	return paths, err
}

var globQuoter = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "\n", "?")

// flatten turns .gitignore files into one list of patterns for the top of the work tree, the deepest file last.
func flatten(ignores map[string]string) string {
	var all strings.Builder
	shortestFirst := func(a, b string) int { return len(a) - len(b) }
	for _, name := range slices.SortedFunc(maps.Keys(ignores), shortestFirst) {
		dir := "/" + globQuoter.Replace(strings.TrimSuffix(name, ".gitignore"))
		for text := range strings.Lines(strings.TrimPrefix(ignores[name], "\ufeff")) {
			pattern, negated := strings.CutPrefix(strings.TrimRight(text, "\r\n"), "!")
			bare := strings.TrimRight(pattern, "/ ")
			if bare == "" || text[0] == '#' {
				continue
			}
			if negated {
				all.WriteString("!")
			}
			if !strings.Contains(bare, "/") {
				pattern = "**/" + pattern
			}
			all.WriteString(dir + strings.TrimPrefix(pattern, "/") + "\n")
		}
	}
	return all.String()
}
