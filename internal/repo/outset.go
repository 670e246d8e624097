package repo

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

	"github.com/belay/belay/internal/nolink"
)

// An Outset is what a work tree tracked and ignored before a run. The agent can make the index and the ignore files
// say anything, so what it has changed is judged from this copy.
type Outset struct {
	Top   string
	Start time.Time
	// Files are those in the index, and in the indexes of submodules.
	Files []trackedFile
	// Ignores has the text of each tracked .gitignore, by its path.
	Ignores map[string]string
}

type trackedFile struct {
	// Path is from the top of the work tree.
	Path        string
	Mode, Inode uint32
	Object      []byte
	// Absent means that a sparse checkout left it out.
	Absent bool
}

// TakeOutset is called before the agent starts. It is zero outside a repository.
func TakeOutset(dir string) Outset {
	r, ok := find(dir)
	if !ok || !r.vouched() {
		return Outset{}
	}
	o := Outset{Top: r.top, Start: time.Now(), Ignores: map[string]string{}}
	o.add(r, "", new(maxSubmodules))
	return o
}

func (o *Outset) add(r repository, prefix string, submodules *int) {
	for name, e := range r.tracked(r.config(User{})) {
		f := trackedFile{Path: prefix + string(name), Mode: e.mode, Inode: e.inode, Object: e.object}
		if !filepath.IsLocal(f.Path) {
			continue
		}
		if e.unwatched || e.inode == 0 {
			var st unix.Stat_t
			f.Absent = unix.Lstat(o.path(f.Path), &st) != nil
			f.Inode = uint32(st.Ino)
		}
		o.Files = append(o.Files, f)
		if filepath.Base(f.Path) == ".gitignore" {
			o.readIgnore(f.Path, o.Ignores)
		}
		if e.mode == gitlinkMode && *submodules > 0 {
			*submodules--
			if sub, ok := at(o.path(f.Path)); ok && sub.vouched() {
				o.add(sub, f.Path+"/", submodules)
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

// Dirty is the checkout's Dirty, with all that an agent could have kept out of it: files that the index says are
// unchanged, files that a new ignore rule covers, and commits that neither the index nor the files show.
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
	for _, f := range o.Files {
		var st unix.Stat_t
		path := o.path(f.Path)
		switch err := unix.Lstat(path, &st); {
		case f.Mode == gitlinkMode || f.Absent && (err != nil || st.Mode&unix.S_IFMT == unix.S_IFDIR):
		case err == nil && uint32(st.Ino) == f.Inode && !nolink.StatChangedSince(&st, o.Start):
		case !holdsObject(path, f.Mode, f.Object, &budget) || f.Mode != linkMode && uint32(st.Mode)&0o100 != f.Mode&0o100:
			paths = append(paths, f.Path)
		}
	}
	return paths
}

// untracked lists the files that were neither tracked nor covered by an ignore rule at the start.
func (o Outset) untracked(ctx context.Context, c Checkout) ([]string, error) {
	tracked := make(map[string]bool, len(o.Files))
	for _, f := range o.Files {
		tracked[f.Path] = true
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
	for _, f := range o.Files {
		paths[o.path(f.Path)] = true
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
