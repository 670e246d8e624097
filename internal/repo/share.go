package repo

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/sandbox"
)

// Share returns the view of a wish, with what git needs: the repositories of
// the agent's directory and of its write paths, their hooks and config guarded,
// and the user's name, email and ignored names.
func Share(w sandbox.Wish, u User) (sandbox.View, error) {
	v, err := sandbox.NewView(w)
	if err != nil {
		return v, err
	}
	var all controls
	own, inRepository := find(v.Dir)
	if inRepository {
		w, v = own.widen(w, v, v.Dir)
		all.add(own, u)
	} else {
		own = repository{}
	}
	for _, path := range v.Write {
		if r, ok := at(path); ok && r != own {
			w, v = r.widen(w, v, path)
			all.add(r, u)
		}
	}
	for _, dir := range all.others {
		if exists(dir) && !slices.Contains(v.Write, dir) {
			all.guards = append(all.guards, sandbox.Guard{Path: dir})
		}
	}
	v.Protect(all.guards)
	v.Unguarded = v.Unguarded || all.partial
	v.HomeFiles = u.homeFiles(own.config(u))
	return v, nil
}

// widen shares the repository with an agent that has dir, unless that would
// show what is private. Git's directory is writable only if dir is.
func (r repository) widen(w sandbox.Wish, v sandbox.View, dir string) (sandbox.Wish, sandbox.View) {
	if !r.vouched() {
		return w, v
	}
	wider := w
	// Git stops at an include that it may not read, and a project's own are in its main work tree.
	includes := slices.DeleteFunc(r.config(User{}).files, func(path string) bool {
		main, ok := strings.CutSuffix(r.common, "/.git")
		return !ok || !fspath.Within(fspath.Real(path), main)
	})
	wider.Extra = slices.Concat(w.Extra, includes)
	if !v.Shows(r.top) {
		untracked, ok := r.untracked(dir)
		if !ok || !mine(r.gitDir) {
			return w, v
		}
		wider.Read = append(slices.Clip(w.Read), r.top)
		wider.Hide = slices.Concat(w.Hide, slices.DeleteFunc(untracked, func(path string) bool { return v.Shows(path) || slices.Contains(includes, path) }))
	}
	if v.Writable(dir) && !slices.Contains(v.Read, r.common) {
		wider.Write = append(slices.Clip(w.Write), r.common, r.gitDir)
	} else if !v.Shows(r.common) {
		wider.Read = append(slices.Clip(wider.Read), r.common)
	}
	if view, err := sandbox.NewView(wider); err == nil {
		return wider, view
	}
	return w, v
}

// mine is git's own test of a repository that it finds above a directory.
func mine(path string) bool {
	info, err := os.Stat(path)
	return err == nil && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

// homeFiles carry the settings as the agent's global ones, so that any repository's own still win.
func (u User) homeFiles(c *config) map[string]string {
	const maxIgnore = 64 << 10
	files, identity := map[string]string{}, ""
	for _, key := range []string{"name", "email"} {
		if value := c.last("user." + key); value != "" {
			identity += fmt.Sprintf("\t%s = \"%s\"\n", key, quote.Replace(value))
		}
	}
	if identity != "" {
		files[".gitconfig"] = "[user]\n" + identity
	}
	// Not from the repository's config, where an agent could have named any file.
	global := repository{}.config(u)
	if ignore := read(global.expand(cmp.Or(global.last("core.excludesfile"), u.Ignore)), maxIgnore); len(ignore) > 0 {
		files[".config/git/ignore"] = string(ignore)
	}
	return files
}
