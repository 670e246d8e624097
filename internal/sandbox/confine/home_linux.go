package confine

import (
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/policies"
)

const (
	// linkList names the links that the last start made. The agent can edit it, and so harm only its own home.
	linkList    = ".belay-links"
	maxLinkList = 4 << 20
	// asideSuffix ends the name of a file of the agent's that had to make room for a link.
	asideSuffix = ".belay-aside"
)

// commonFolders are where many programs make folders of their own. A link to a read-only one would stop them all.
var commonFolders = []string{".cache", ".config", ".local/share", ".local/state"}

// prepareHome gives the private home the view's files and links, for a sandbox of this level.
func prepareHome(s Spec, level policies.Level) error {
	root, err := os.OpenRoot(s.Home)
	if err != nil {
		return err
	}
	defer root.Close()
	h := &homeLinker{root: root, view: s.View}
	if err := errors.Join(h.removeOldLinks(), furnishHome(s.Home, s.View.HomeFiles)); err != nil {
		return err
	}
	h.own = slices.AppendSeq(slices.Clone(s.View.HomeOwn), maps.Keys(s.View.HomeFiles))
	h.own = append(h.own, linkList)
	for _, name := range slices.Sorted(maps.Keys(s.View.HomeLinks)) {
		target := s.View.HomeLinks[name]
		// If the operator's home has the same path as the agent's, the mount is in the right place already.
		if target != filepath.Join(s.inside(level).Home, name) && filepath.IsLocal(name) {
			err = errors.Join(err, h.link(name, target))
		}
	}
	if len(h.made) == 0 {
		return err
	}
	return errors.Join(err, root.WriteFile(linkList, []byte(strings.Join(h.made, "\x00")), 0o600))
}

// A homeLinker makes links in a private home, in which the agent may have left anything.
// A link grants nothing: the sandbox decides whether its target can be used.
type homeLinker struct {
	root *os.Root
	view spec.View
	// own are the names that belay or the agent's CLI writes, and made the links so far.
	own, made []string
}

// removeOldLinks undoes the last start's links, since the policy may have changed.
func (h *homeLinker) removeOldLinks() error {
	f, err := h.root.OpenFile(linkList, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err == nil {
		list, _ := io.ReadAll(io.LimitReader(f, maxLinkList)) // what is not a file lists nothing
		_ = f.Close()
		for name := range strings.SplitSeq(string(list), "\x00") {
			if _, err := h.root.Readlink(name); err == nil && h.root.Remove(name) == nil {
				_ = h.root.Rename(name+asideSuffix, name) // most links displaced nothing
			}
		}
	}
	return h.discard(linkList)
}

// link makes name lead to target. A folder that must stay the agent's own gets a link for each entry instead.
func (h *homeLinker) link(name, target string) error {
	if slices.Contains(h.own, name) || spec.Under(name, h.made) || spec.Under(target, h.view.Hide) {
		return nil
	}
	holds := func(inner string) bool { return fspath.Within(inner, name) }
	isCommon := slices.ContainsFunc(commonFolders, holds) && !h.view.Writable(target)
	if isCommon || slices.ContainsFunc(h.own, holds) {
		return h.linkEntries(name, target)
	}
	if err := errors.Join(h.makeFolder(filepath.Dir(name)), h.setAside(name)); err != nil {
		return err
	}
	h.made = append(h.made, name)
	return h.root.Symlink(target, name)
}

func (h *homeLinker) linkEntries(name, target string) (err error) {
	if fspath.Real(target) != target {
		return nil // listing it could show the names in a folder that is not shared
	}
	entries, _ := os.ReadDir(target) // what cannot be listed has nothing to offer
	for _, e := range entries {
		err = errors.Join(err, h.link(filepath.Join(name, e.Name()), filepath.Join(target, e.Name())))
	}
	return err
}

// makeFolder makes a real folder that belay can write, whatever the agent left under that name or above it.
func (h *homeLinker) makeFolder(name string) error {
	if name != "." {
		if err := h.makeFolder(filepath.Dir(name)); err != nil {
			return err
		}
	}
	if info, err := h.root.Lstat(name); err == nil && info.IsDir() {
		return h.root.Chmod(name, info.Mode().Perm()|0o700)
	}
	if err := h.setAside(name); err != nil {
		return err
	}
	return h.root.Mkdir(name, 0o700)
}

// setAside frees a name, and keeps what had it.
func (h *homeLinker) setAside(name string) error {
	if _, err := h.root.Lstat(name); err != nil {
		return nil //nolint:nilerr // the name is free
	}
	aside := name + asideSuffix
	for {
		if _, err := h.root.Lstat(aside); err != nil {
			return h.root.Rename(name, aside)
		}
		aside += "~"
	}
}

// discard removes a file of belay's. If the agent has put a folder in its place that resists, it sets that aside.
func (h *homeLinker) discard(name string) error {
	if h.root.RemoveAll(name) == nil {
		return nil
	}
	return h.setAside(name)
}

// dropVanished takes out of the view the optional paths that are gone, or that have become links.
func dropVanished(v *spec.View) {
	v.Read = slices.DeleteFunc(slices.Clone(v.Read), func(path string) bool {
		if !slices.Contains(v.Optional, path) {
			return false
		}
		fd, err := openExact(path, 0)
		if err == nil {
			_ = unix.Close(fd)
		}
		return err != nil
	})
}
