package snapshot

import (
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/sandbox/git"
)

const maxIgnoreFile = 256 << 10

// A folder is one that a walk is in. It says which of its entries git tracks or ignores. It works that out only when
// asked, since most folders hold nothing new.
type folder struct {
	area   *area
	parent *folder
	// prefix is its path from the root with a slash, or empty for the root.
	prefix string
	// top is the folder of the nearest repository, which has index.
	top   *folder
	index func() []git.TrackedFile
	// next is the place in a top's index after the last file that was found, where the next one usually is.
	next int

	// atStart and now return the rules of its .gitignore, and excludes those of a top that lie in no such file.
	atStart, now, excludes func() []rule
	// ignored reports whether the rules at the start cover the folder itself.
	ignored func() bool
}

func newFolder(a *area, parent *folder, prefix string) *folder {
	f := &folder{area: a, parent: parent, prefix: prefix}
	f.atStart = sync.OnceValue(func() []rule { return parseRules(a.Ignores[prefix]) })
	f.now = sync.OnceValue(func() []rule { return parseRules(a.readIgnore(prefix)) })
	repo, isTop := a.Repositories[prefix]
	if !isTop && parent != nil {
		f.top = parent.top
		f.ignored = sync.OnceValue(func() bool { return parent.ignores(strings.TrimSuffix(prefix, "/"), true) })
		// The rules around the agent's own directory may cover all of it, as in a scratch folder.
		if fspath.Within(a.Dir, a.absolute(prefix)) && f.ignored() {
			f.becomeTop(repository{})
		}
		return f
	}
	f.becomeTop(repo)
	return f
}

func (f *folder) becomeTop(repo repository) {
	f.top = f
	f.ignored = func() bool { return false }
	f.excludes = sync.OnceValue(func() []rule { return parseRules(f.area.Excludes + "\n" + repo.Excludes) })
	f.index = func() []git.TrackedFile { return nil }
	if repo.Top != "" {
		f.index = sync.OnceValue(repo.Tracked)
	} else if f.parent != nil {
		outer := f.parent.top
		f.index = sync.OnceValue(func() []git.TrackedFile { return within(outer.index(), f.prefix[len(outer.prefix):]) })
	}
}

// within returns the entries of an index that lie in a folder, with paths from there.
func within(index []git.TrackedFile, prefix string) (inside []git.TrackedFile) {
	for _, t := range index {
		if rest, ok := strings.CutPrefix(t.Path, prefix); ok {
			t.Path = rest
			inside = append(inside, t)
		}
	}
	return inside
}

func (a *area) readIgnore(prefix string) string {
	text, _ := nolink.Read(a.absolute(prefix+".gitignore"), maxIgnoreFile)
	return string(text)
}

// ignores reports whether the rules at the start cover one of the folder's entries.
func (f *folder) ignores(path string, isFolder bool) bool {
	return f.ignored() || f.judge(path, isFolder, func(in *folder) []rule { return in.atStart() })
}

// newlyIgnores reports whether the rules as they are now cover a folder in f, or all that it holds.
func (f *folder) newlyIgnores(path string) bool {
	if own := f.area.readIgnore(path + "/"); own != f.area.Ignores[path+"/"] {
		if ignoresItself, _ := decide(parseRules(own), ".gitignore", false); ignoresItself {
			return true
		}
	}
	return f.judge(path, true, func(in *folder) []rule { return in.now() })
}

func (f *folder) judge(path string, isFolder bool, rules func(*folder) []rule) bool {
	for in := f; in != f.top.parent; in = in.parent {
		if ignored, decided := decide(rules(in), path[len(in.prefix):], isFolder); decided {
			return ignored
		}
	}
	ignored, _ := decide(f.top.excludes(), path[len(f.top.prefix):], isFolder)
	return ignored
}

// tracked returns the first entry of the index that is not before a path, or the zero entry. Its path is from the top.
func (f *folder) tracked(path string) (t git.TrackedFile, exact bool) {
	index := f.top.index()
	compare := func(t git.TrackedFile, path string) int { return strings.Compare(t.Path, path) }
	path = path[len(f.top.prefix):]
	at, exact := f.top.next, true
	if at >= len(index) || index[at].Path != path {
		at, exact = slices.BinarySearchFunc(index, path, compare)
	}
	if exact {
		f.top.next = at + 1
	}
	if at < len(index) {
		t = index[at]
	}
	return t, exact
}

// tracksFolder reports whether git tracks a file in a folder, or the folder itself as a submodule.
func (f *folder) tracksFolder(path string) bool {
	_, isSubmodule := f.tracked(path)
	next, _ := f.tracked(path + "/")
	return isSubmodule || strings.HasPrefix(next.Path, path[len(f.top.prefix):]+"/")
}
