package git

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
)

// unknown is the sum of what could not be read in full. It always counts as changed.
const unknown = "?"

// Take fingerprints the repositories of a view. Call it before the agent starts.
func Take(v spec.View) run.Fingerprint {
	var f run.Fingerprint
	if r, ok := findRepository(v.Dir); ok {
		f.Tops = []string{r.top}
	}
	// With these, a repository that the agent makes is seen too.
	for _, path := range v.Write {
		if r, ok := repositoryAt(path); (ok || path == v.Dir) && !slices.Contains(f.Tops, r.top) {
			f.Tops = append(f.Tops, path)
		}
	}
	for _, g := range v.Guards {
		if g.Dir || g.Stub != "" {
			f.Paths = append(f.Paths, g.Path)
		}
	}
	f.Within = slices.Concat(f.Tops, v.Write)
	return takeAgain(f)
}

// ChangedSince lists the files that were added, removed or altered since Take, by
// anyone. It includes those of any repository that has become a submodule.
func ChangedSince(f run.Fingerprint) (paths []string) {
	now := takeAgain(f).Sums
	for _, sums := range []map[string]string{f.Sums, now} {
		for path, sum := range sums {
			if sum == unknown || f.Sums[path] != now[path] && now[filepath.Dir(path)] != unknown {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func takeAgain(f run.Fingerprint) run.Fingerprint {
	now := run.Fingerprint{Tops: f.Tops, Within: f.Within, Sums: map[string]string{}}
	paths := map[string]bool{}
	for _, path := range f.Paths {
		paths[path] = true
	}
	for _, top := range f.Tops {
		var c controls
		if r, ok := repositoryAt(top); ok {
			c.add(r, User{})
			// If .git is spoiled, git takes a work tree with a HEAD for a git directory.
			paths[top+"/HEAD"] = true
		}
		for _, g := range c.guards {
			paths[g.Path] = true
			// A link's target counts only in the work tree, where the agent could write anyway.
			if target := fspath.Real(g.Path); fspath.Within(target, top) {
				paths[target] = true
			}
		}
		if c.partial {
			now.Sums[top] = unknown
		}
	}
	now.Paths = slices.DeleteFunc(slices.Sorted(maps.Keys(paths)), func(path string) bool {
		path = filepath.Join(fspath.Real(filepath.Dir(path)), filepath.Base(path))
		return f.Within != nil && !anyHolds(f.Within, path)
	})
	budget := 4 * maxEntries
	for _, path := range now.Paths {
		if !addSums(now, path, &budget) {
			now.Sums[path] = unknown
		}
		if budget < 0 {
			break
		}
	}
	return now
}

// addSums notes the files at or below path, and reports whether it saw them all. It follows no link.
func addSums(f run.Fingerprint, path string, budget *int) bool {
	var st unix.Stat_t
	sampleHook := strings.HasSuffix(path, ".sample") && filepath.Base(filepath.Dir(path)) == "hooks"
	if err := unix.Lstat(path, &st); err != nil || sampleHook {
		return !os.IsPermission(err)
	}
	*budget--
	if *budget < 0 {
		return false
	}
	var content string
	kind := st.Mode & unix.S_IFMT
	switch {
	case kind == unix.S_IFDIR:
		paths, all := listDir(path, maxEntries)
		return all && !slices.ContainsFunc(paths, func(p string) bool { return !addSums(f, p, budget) })
	case kind == unix.S_IFLNK:
		content, _ = os.Readlink(path)
	case st.Size > maxSummed:
		content = fmt.Sprint(st.Ino, st.Ctim)
	default:
		content = string(readStart(path, maxSummed))
		if kind == unix.S_IFREG && harmless(path, content) {
			return true
		}
	}
	sum := sha256.Sum256(fmt.Append(nil, st.Mode, " ", content))
	f.Sums[path] = fmt.Sprintf("%x", sum[:16])
	return true
}

// maxSummed is the size above which a file is judged by its change time.
const maxSummed = 64 << 10

// harmless reports whether a file is one of belay's stubs, or the commondir that git gives every new worktree.
func harmless(path, content string) bool {
	if filepath.Base(path) != "commondir" {
		return content == configStub
	}
	return content == commonDirStub || content == "../..\n" && filepath.Base(filepath.Join(path, "../..")) == "worktrees"
}
