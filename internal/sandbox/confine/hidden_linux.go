package confine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
)

const (
	// maxHidden bounds the paths that sandbox.hide may match, since each is a mount.
	maxHidden = 2000
	// maxSearched bounds the entries that one search for them may look at.
	maxSearched = 2_000_000
	// maxWatched is how many folders are watched for new matches. Those nearest the top come first.
	maxWatched = 256
)

// hidden is what a view's HidePatterns match at one start.
type hidden struct {
	view spec.View
	// paths are real. links are those that lead to them, and so must not be changed.
	paths, links []string
	watched      []watchedFolder
	searched     int
}

// A watchedFolder is one in which a name that appears may have to be hidden.
type watchedFolder struct {
	Path string
	// States are the positions in Parts that the folder has reached. See spec.Advance.
	Parts  []string
	States []int
}

// findHidden searches for what the view's HidePatterns match, and for other names of the same files.
func findHidden(v spec.View) (*hidden, error) {
	h := &hidden{view: v}
	for _, p := range v.HidePatterns {
		todo := []watchedFolder{{Path: p.Dir, Parts: p.Parts, States: spec.Advance(p.Parts, nil, "")}}
		for ; len(todo) > 0 && h.searched <= maxSearched; todo = todo[1:] {
			todo = append(todo, h.search(todo[0])...)
		}
	}
	err := h.addHardLinks()
	slices.Sort(h.paths)
	h.paths = slices.Compact(h.paths)
	switch {
	case h.searched > maxSearched || err != nil:
		err = fmt.Errorf("cannot search for what to hide: there are over %d files to look at", maxSearched)
	case len(h.paths) > maxHidden:
		err = fmt.Errorf("cannot hide %d paths: the limit is %d", len(h.paths), maxHidden)
	default:
		return h, nil
	}
	return nil, hint.With(err, "under [sandbox] hide, name folders or narrower globs")
}

// search looks at the entries of one folder, and returns the folders to look at next.
func (h *hidden) search(folder watchedFolder) (next []watchedFolder) {
	var st unix.Stat_t
	if unix.Access(folder.Path, unix.R_OK|unix.X_OK) != nil && unix.Stat(folder.Path, &st) == nil &&
		int(st.Uid) == os.Geteuid() && !fspath.Within(h.view.Dir, folder.Path) {
		h.add(folder.Path) // an agent could have closed it, and could open it again
		return nil
	}
	if slices.Contains(folder.States, len(folder.Parts)-1) && h.view.Shows(folder.Path) && len(h.watched) < maxWatched {
		h.watched = append(h.watched, folder)
	}
	entries, _ := os.ReadDir(folder.Path) // what this user cannot list, the agent cannot either
	h.searched += len(entries)
	for _, e := range entries {
		states := spec.Advance(folder.Parts, folder.States, e.Name())
		path := filepath.Join(folder.Path, e.Name())
		isLink := e.Type() == fs.ModeSymlink
		if isLink { // as in a shell, "**" follows no link
			named := slices.DeleteFunc(slices.Clone(folder.States), func(i int) bool {
				return folder.Parts[i] == spec.AnyDepth
			})
			states = spec.Advance(folder.Parts, named, e.Name())
		}
		if len(states) == 0 || isLink && !h.follow(&path) {
			continue
		}
		if slices.Contains(states, len(folder.Parts)) {
			h.add(path)
		} else if (e.IsDir() || isLink) && h.leadsIntoView(path) {
			next = append(next, watchedFolder{Path: path, Parts: folder.Parts, States: states})
		}
	}
	return next
}

// follow replaces the path of a link with its target, and reports whether that is worth looking at.
func (h *hidden) follow(path *string) bool {
	links := map[string]string{}
	real, err := fspath.Resolve(*path, links)
	if err != nil || !h.leadsIntoView(real) {
		return false
	}
	for link := range links {
		if spec.Under(link, h.view.Write) {
			h.links = append(h.links, link)
		}
	}
	*path = real
	return true
}

func (h *hidden) leadsIntoView(path string) bool {
	holds := func(inner string) bool { return fspath.Within(inner, path) }
	return h.view.Shows(path) || slices.ContainsFunc(h.view.Read, holds) || slices.ContainsFunc(h.view.Write, holds)
}

// add hides a path, unless that would take away the agent's directory or the system, as a planted link might ask.
func (h *hidden) add(path string) {
	if h.leadsIntoView(path) && !fspath.Within(h.view.Dir, path) && !slices.Contains(system, path) {
		h.paths = append(h.paths, path)
	}
}

type fileID struct{ device, inode uint64 }

// linkedFile identifies a regular file that has more than one name.
func linkedFile(path string) (id fileID, ok bool) {
	var st unix.Stat_t
	ok = unix.Lstat(path, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFREG && st.Nlink > 1
	return fileID{st.Dev, st.Ino}, ok
}

// addHardLinks hides the other names that hidden files have in the agent's directory and in the policy's paths.
func (h *hidden) addHardLinks() error {
	wanted := map[fileID]bool{}
	err := eachFile(h.paths, func(path string) {
		if id, ok := linkedFile(path); ok {
			wanted[id] = true
		}
	})
	if err != nil || len(wanted) == 0 {
		return err
	}
	roots := slices.DeleteFunc(slices.Concat(h.view.Write, h.view.Read), func(path string) bool {
		return slices.Contains(system, path) || slices.Contains(h.view.Optional, path) || spec.Under(path, []string{"/usr"})
	})
	found := slices.Clone(h.paths)
	return eachFile(roots, func(path string) {
		if id, ok := linkedFile(path); ok && wanted[id] && !spec.Under(path, found) {
			h.add(path)
		}
	})
}

// eachFile visits some paths and all that is below them. It fails only if that is too much.
func eachFile(roots []string, visit func(path string)) error {
	for _, root := range roots {
		visit(root)
		err := nolink.Walk(root, maxSearched, func(path string, _ fs.DirEntry) bool {
			visit(path)
			return true
		})
		if errors.Is(err, nolink.ErrTooMany) {
			return err
		}
	}
	return nil
}

// apply returns the view with the hidden paths in it. Nothing inside them stays shared.
func (h *hidden) apply() spec.View {
	v := h.view
	if len(v.HidePatterns) == 0 {
		return v
	}
	isHidden := func(path string) bool { return spec.Under(path, h.paths) }
	v.Read = slices.DeleteFunc(slices.Clone(v.Read), isHidden)
	v.Write = slices.DeleteFunc(slices.Clone(v.Write), isHidden)
	v.Caches = slices.DeleteFunc(slices.Clone(v.Caches), func(c spec.Cache) bool {
		return isHidden(c.Path) || slices.ContainsFunc(h.paths, func(p string) bool { return fspath.Within(p, c.Path) })
	})
	v.Guards = slices.Clone(v.Guards)
	for _, link := range h.links {
		v.Guards = append(v.Guards, spec.Guard{Path: link})
	}
	v.Guards = slices.DeleteFunc(v.Guards, func(g spec.Guard) bool { return isHidden(g.Path) })
	v.Hide = slices.DeleteFunc(slices.Clone(v.Hide), isHidden)
	for _, path := range h.paths {
		if v.Shows(path) && !isHidden(filepath.Dir(path)) {
			v.Hide = append(v.Hide, path)
		}
	}
	return v
}

// check refuses a level that cannot keep the hidden paths from the agent.
func (h *hidden) check(level policies.Level) error {
	for _, path := range slices.Concat(h.paths, h.links) {
		why := ""
		switch {
		case level == policies.None:
			why = "level none hides nothing"
		case level == policies.Landlock && spec.Under(path, slices.Concat(h.view.Write, h.view.Scratch)):
			why = "level landlock cannot hide what lies in a writable path"
		default:
			continue
		}
		return hint.With(fmt.Errorf("cannot hide %s: %s", path, why),
			"use level full (belay doctor says how), move it out of the agent's paths, or take it out of [sandbox] hide")
	}
	return nil
}
