package git

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
)

const (
	// maxWalk bounds the entries looked at in a search for untracked files.
	maxWalk = 200_000
	// maxHashed bounds the bytes that are read to compare files with the index.
	maxHashed = 256 << 20
)

// A visibility works out what an agent in a subdirectory may see of the rest of the work tree.
type visibility struct {
	store Store
	dir   string
	// isDir has each path that it may see, and whether that is a folder.
	isDir map[string]bool
	// tracksDir means that git tracks a file in dir.
	tracksDir bool
	budget    int64
}

// add takes the paths that the operator has had git track, here and in submodules. It takes any other path in the
// index only while the file is the object that is staged for it, which the agent could read from git anyway.
func (v *visibility) add(r repository) {
	v.isDir[r.top+"/.git"] = false
	trusted := v.store.ledger(r).Trusted
	for name, entry := range r.tracked(r.config(User{})) {
		if len(v.isDir) > maxWalk {
			return
		}
		path := filepath.Join(r.top, string(name))
		_, seen := v.isDir[path]
		if seen || path == r.top || !fspath.Within(path, r.top) || strings.Contains(path[len(r.top):]+"/", "/.git/") {
			continue
		}
		if path != v.dir && fspath.Within(path, v.dir) {
			v.tracksDir = v.tracksDir || trusted[entry.key(name)] || fspath.Exists(path)
		} else if !trusted[entry.key(name)] && !holdsObject(path, entry.mode, entry.object, &v.budget) {
			continue
		}
		v.isDir[path] = entry.mode == gitlinkMode
		if v.isDir[path] && path != v.dir {
			if sub, ok := repositoryAt(path); ok && !isLink(path) {
				v.add(sub)
			}
		}
		for path = filepath.Dir(path); path != r.top && !v.isDir[path]; path = filepath.Dir(path) {
			v.isDir[path] = true
		}
	}
}

// untracked lists what the work tree holds outside dir that the agent may not see.
// It fails if git tracks nothing in dir, or if there is too much to list.
func (r repository) untracked(dir string, s Store) (found []string, ok bool) {
	v := visibility{store: s, dir: dir, isDir: map[string]bool{}, budget: maxHashed}
	v.add(r)
	if !v.tracksDir || len(v.isDir) > maxWalk {
		return nil, false
	}
	for todo := []string{r.top}; len(todo) > 0; todo = todo[1:] {
		entries, err := os.ReadDir(todo[0])
		for _, e := range entries {
			path := filepath.Join(todo[0], e.Name())
			isDir, shown := v.isDir[path]
			switch {
			case path == dir || e.Type() == fs.ModeSymlink || shown && e.Name() == ".git":
			case !shown || isDir != e.IsDir():
				found = append(found, path)
			case isDir:
				todo = append(todo, path)
			}
		}
		if err != nil || len(found) > maxEntries {
			return nil, false
		}
	}
	return found, true
}
