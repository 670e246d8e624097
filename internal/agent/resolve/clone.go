package resolve

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/clone"
)

// A clone need not exist when it is resolved, and once it does, its agent has written it. So every step reads the
// user's work tree in its place, and the finished view is then moved into the clone.

func (c *capture) findClone() error {
	s := c.spec
	switch {
	case !s.Clone && (s.Base != "" || s.Setup != "" || len(s.Copy) > 0):
		return hint.With(errors.New("cannot use a base, a setup command or copies with no clone"),
			"add --clone, or clone = true in a recipe or team file")
	case !s.Clone:
		return nil
	case s.Branch != "":
		return hint.With(errors.New("cannot give an agent both a worktree and a clone"), "leave one of them out")
	}
	c.dir = fspath.Real(c.dir)
	described, err := clone.Describe(spec.Request(s), c.dir, c.state)
	c.Clone = &described
	return err
}

// TypedCopy, in Spec.Typed, is followed by a path or glob that the operator gave to --copy.
const TypedCopy = "copy="

// copiedByFile reports whether a path of the clone's Copy may have come from a team or recipe file.
func (r Captured) copiedByFile(path string) bool {
	path = filepath.Join(r.Clone.Repo, path)
	return !slices.ContainsFunc(r.claims.typed, func(entry string) bool {
		pattern, isCopy := strings.CutPrefix(entry, TypedCopy)
		matches, _ := filepath.Match(fspath.From(r.BaseDir(), pattern), path) // a bad glob has been refused
		return isCopy && matches
	})
}

// inClone returns the path that stands for one of the user's in the agent's clone, if it has one.
func (c *capture) inClone(path string) string {
	if c.Clone == nil {
		return path
	}
	return c.Clone.Inside(path)
}

// leaveClone takes a capture of stored settings back to the user's work tree, so that its view can be made again.
// earlier has the clone, if there is one.
func (c *capture) leaveClone(earlier spec.Grants) {
	if earlier.Clone == nil {
		return
	}
	c.Clone = earlier.Clone
	c.dir = earlier.BaseDir()
	c.ceiling = new(earlier.OriginView())
	c.Program = c.Clone.Outside(c.Program)
	c.secrets.Agent = spec.MoveVariables(c.secrets.Agent, c.Clone.Outside)
}

// enterClone moves a finished view, and the variables that name its paths, from the user's work tree into the clone.
func (c *capture) enterClone() error {
	if c.Clone == nil {
		return nil
	}
	if err := c.checkClone(); err != nil {
		return err
	}
	own, origin := *c.Clone, c.View
	v := origin.Moved(own.Inside)
	v.Scratch = slices.DeleteFunc(v.Scratch, c.reachesRepository)
	v.Read = append(v.Read, own.Borrowed())
	gitDir := own.Path + "/.git"
	v.Git.Private = gitDir
	writesClone := slices.ContainsFunc(v.Write, func(path string) bool { return fspath.Within(path, own.Path) })
	if writesClone && !v.Writable(gitDir) && !slices.Contains(v.Read, gitDir) {
		v.Write = append(v.Write, gitDir)
		slices.Sort(v.Write)
	}
	if !v.Shows(own.Path) {
		v.Read = append(v.Read, own.Path)
	}

	// The user's own files stay readable only where the launch names them by their full path.
	named := c.Asked.Read
	if name := c.Command[0]; strings.Contains(name, "/") && !filepath.IsAbs(name) {
		c.Program = own.Inside(c.Program)
	} else {
		named = slices.Concat(named, c.installed.paths)
	}
	for _, path := range realPaths(named) {
		if fspath.Within(path, own.Repo) && origin.Exposes(path) {
			v.Read = append(v.Read, path)
		}
	}
	hideInBoth(&v, origin, own)
	slices.Sort(v.Read)
	v.Read = slices.Compact(v.Read)
	c.View = v
	c.secrets.Agent = spec.MoveVariables(c.secrets.Agent, own.Inside)
	return nil
}

// reachesRepository reports whether a write path would still let the agent change the user's repository, once the
// paths in the work tree have been moved.
func (c *capture) reachesRepository(path string) bool {
	if fspath.Within(path, c.Clone.Repo) {
		return false
	}
	return fspath.Within(c.Clone.Repo, path) || fspath.Within(c.Clone.Common, path) || fspath.Within(path, c.Clone.Common)
}

func (c *capture) checkClone() error {
	if !c.View.Shows(c.Clone.Repo) {
		err := fmt.Errorf("cannot make a clone of %s: it holds your home directory, or belay's own files", c.Clone.Repo)
		return hint.With(err, "give the project a repository of its own")
	}
	if i := slices.IndexFunc(c.View.Write, c.reachesRepository); i >= 0 {
		err := fmt.Errorf("cannot keep the agent to its clone: its policy lets it write %s, and so your repository",
			c.View.Write[i])
		return hint.With(err, "under [sandbox] write, name only paths in the project or beside it")
	}
	for _, path := range c.Clone.Copy {
		real := filepath.Join(c.Clone.Repo, path)
		if c.View.HiddenBy(real) != "" || spec.Under(real, c.View.Hide) {
			return hint.With(fmt.Errorf("cannot copy %.200q into the clone: it is hidden from the agent", path),
				"leave it out of --copy, or take it out of sandbox.hide")
		}
	}
	return nil
}

// hideInBoth makes v hide in the clone what origin hid in the user's work tree. It stays hidden there too.
func hideInBoth(v *spec.View, origin spec.View, own spec.Clone) {
	for _, path := range origin.Hide {
		if fspath.Within(path, own.Repo) && v.Shows(path) {
			v.Hide = append(v.Hide, path)
		}
	}
	showsOrigin := v.Shows(own.Repo) || slices.ContainsFunc(v.Read, func(path string) bool {
		return fspath.Within(path, own.Repo)
	})
	for _, p := range origin.HidePatterns {
		if fspath.Within(p.Dir, own.Repo) {
			if showsOrigin {
				v.HidePatterns = append(v.HidePatterns, p)
			}
			continue
		}
		// A pattern such as ~/**/.env starts above the work tree. What is left of it there applies to the clone.
		way, leadsThere := strings.CutPrefix(own.Repo, strings.TrimSuffix(p.Dir, "/")+"/")
		states := spec.Advance(p.Parts, nil, "")
		for name := range strings.SplitSeq(way, "/") {
			states = spec.Advance(p.Parts, states, name)
		}
		for _, i := range states {
			if leadsThere && i < len(p.Parts) {
				v.HidePatterns = append(v.HidePatterns, spec.HidePattern{Entry: p.Entry, Dir: own.Path, Parts: p.Parts[i:]})
			}
		}
	}
}
