package git

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
)

// Share returns the view that was requested, with what git needs. It adds the repositories of the agent's
// directory and of its write paths, guards their hooks and config, and passes on the user's settings. It also
// returns what it left out.
func Share(w confine.ViewRequest, u User) (spec.View, []spec.LeftOut, error) {
	v, err := confine.NewView(w)
	if err != nil {
		return v, nil, err
	}
	own, inRepository := findRepository(v.Dir)
	if !inRepository {
		own = repository{}
	} else if !u.Cloned {
		w, v = own.widen(w, v, v.Dir, u.Store)
	}
	tops := slices.Clone(v.Write)
	if u.Cloned {
		tops = slices.DeleteFunc(tops, func(path string) bool { return fspath.Within(path, own.top) })
	}
	for _, path := range tops {
		if r, ok := repositoryAt(path); ok && r != own {
			w, v = r.widen(w, v, path, u.Store)
		}
	}
	carried := u.carry(own, v)
	if len(carried.Folders) > 0 {
		w.Extra = slices.Concat(w.Extra, carried.Folders)
		if v, err = confine.NewView(w); err != nil {
			return v, nil, err
		}
	}
	for dir := v.Dir; dir != "/" && !u.Cloned; dir = filepath.Dir(dir) {
		tops = append(tops, dir)
	}
	slices.Sort(tops)
	// An earlier run may have damaged a repository, or made one inside it, to have this run leave it unguarded.
	var all controls
	for _, top := range slices.Compact(tops) {
		if r, _ := repositoryAt(top); r == own || fspath.Exists(top+"/.git") && (v.Writable(top) || v.Writable(r.common)) {
			all.add(r, u)
		}
	}
	for _, dir := range all.others {
		if fspath.Exists(dir) && !slices.Contains(v.Write, dir) {
			all.guards = append(all.guards, spec.Guard{Path: dir})
		}
	}
	v.Protect(all.guards)
	v.Unguarded = v.Unguarded || all.partial
	if err := openConfigs(&v, all.guards); err != nil {
		return v, nil, err
	}
	leftOut := carried.giveTo(&v, own, u)
	return v, leftOut, nil
}

// Refresh carries the user's settings into a view again, and shares no new path. It returns what it left out.
func Refresh(v *spec.View, u User) []spec.LeftOut {
	own, inRepository := findRepository(v.Dir)
	if !inRepository {
		own = repository{}
	}
	u.Ceiling = v
	others := maps.Clone(v.HomeFiles)
	maps.DeleteFunc(others, func(name, _ string) bool {
		return name == globalFile || spec.Under(name, []string{ownFolder, ".config/git"})
	})
	leftOut := u.carry(own, *v).giveTo(v, own, u)
	maps.Copy(v.HomeFiles, others)
	NoteHidden(v)
	return leftOut
}

func (s Settings) giveTo(v *spec.View, own repository, u User) []spec.LeftOut {
	v.HomeFiles = s.files
	v.Git = spec.Git{NoSystemConfig: u.noSystem, Config: own.copiedConfig(*v), PushesToUpstream: s.pushesToUpstream}
	return append(s.LeftOut, own.explainGuards(*v)...)
}

// widen shares the repository with an agent that has dir, unless that would
// show what is private. Git's directory is writable only if dir is.
func (r repository) widen(w confine.ViewRequest, v spec.View, dir string, s Store) (confine.ViewRequest, spec.View) {
	if !r.ownsWorkTree() {
		return w, v
	}
	wider := w
	// Git stops at an include that it may not read, and a project's own includes are in its main work tree.
	mayRead := r.configFilter(v, s)
	includes := slices.DeleteFunc(r.config(User{}).files, func(path string) bool {
		main, ok := strings.CutSuffix(r.common, "/.git")
		return !ok || !fspath.Within(fspath.Real(path), main) || !mayRead(path)
	})
	wider.Extra = slices.Concat(w.Extra, includes)
	if !v.Shows(r.top) {
		untracked, ok := r.untracked(dir, s)
		if !ok || !ownedByUser(r.gitDir) {
			return w, v
		}
		wider.Read = append(slices.Clip(w.Read), r.top)
		shown := func(path string) bool { return v.Shows(path) || slices.Contains(includes, path) }
		wider.Hide = slices.Concat(w.Hide, slices.DeleteFunc(untracked, shown))
	}
	if v.Writable(dir) && !slices.Contains(v.Read, r.common) {
		wider.Write = append(slices.Clip(w.Write), r.common, r.gitDir)
	} else if !v.Shows(r.common) {
		wider.Read = append(slices.Clip(wider.Read), r.common)
	}
	if view, err := confine.NewView(wider); err == nil {
		return wider, view
	}
	return w, v
}

// configFilter returns a function that reports whether the agent may read a file that the repository's config
// names.
func (r repository) configFilter(v spec.View, s Store) func(path string) bool {
	trusted := sync.OnceValue(func() map[string]bool { return s.ledger(r).Trusted })
	return func(path string) bool {
		path = fspath.Real(path)
		return v.Exposes(path) || r.ownsWorkTree() && (fspath.Within(path, r.common) || trusted()[path])
	}
}

// ownedByUser reports whether this user owns a path. Git makes the same test of a repository that it finds above a
// directory.
func ownedByUser(path string) bool {
	info, err := os.Stat(path)
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
