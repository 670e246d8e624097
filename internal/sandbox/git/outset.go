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

// An Outset is what a work tree tracked and ignored before a run. The agent can make the index and the ignore files
// say anything, so what it has changed is judged from this copy.
type Outset struct {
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

// TakeOutset must be called before the agent starts. It returns the zero Outset outside a repository.
func TakeOutset(dir string) Outset {
	r, ok := findRepository(dir)
	if !ok || !r.ownsWorkTree() {
		return Outset{}
	}
	o := Outset{Top: r.top, Start: time.Now(), Inodes: map[string]uint32{}, Ignores: map[string]string{}}
	o.add(r, "")
	return o
}

func (o *Outset) add(r repository, prefix string) {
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
func (o Outset) files(yield func(string, staged) bool) {
	for _, index := range o.Indexes {
		for name, e := range index.files {
			if !yield(name, e) {
				return
			}
		}
	}
}

func (o Outset) path(name string) string { return filepath.Join(o.Top, name) }

func (o Outset) readIgnore(name string, into map[string]string) {
	text, _ := nolink.Read(o.path(name), maxText)
	into[name] = string(text)
}

// Save stores an Outset that is not zero.
func (o Outset) Save(path string) error {
	if o.Top == "" {
		return nil
	}
	return saveGob(path, o)
}

// LoadOutset reads what Save stored.
func LoadOutset(path string) (Outset, error) {
	var o Outset
	err := loadGob(path, &o)
	return o, err
}

// Dirty is like Checkout.Dirty, but adds all that an agent could have hidden from it: files that the index says
// are unchanged, files that a new ignore rule covers, and commits that neither the index nor the files show.
func (o Outset) Dirty(ctx context.Context, c Checkout, since string) ([]string, error) {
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
func (o Outset) altered() (paths []string) {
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
func (o Outset) untracked(ctx context.Context, c Checkout) ([]string, error) {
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
func (o Outset) unignorable(ctx context.Context, c Checkout) (map[string]bool, error) {
	paths := map[string]bool{}
	if o.Top == "" {
		return paths, nil // an earlier release took no Outset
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
