package resolve

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
)

// takeHidden adds the policy's sandbox.hide to the view. It searches no folder: the sandbox does that at each start.
func (c *capture) takeHidden() error {
	v := &c.View
	c.LeftOut = slices.DeleteFunc(slices.Clone(c.LeftOut), func(l spec.LeftOut) bool { return l.Reason == spec.Hidden })
	for _, entry := range c.Policy.Sandbox.Hide {
		p := c.hidePattern(entry)
		if len(p.Parts) == 0 || p.Covers(v.Dir) {
			err := fmt.Errorf("cannot hide %q: the agent works there", entry)
			return hint.With(err, "under [sandbox] hide, name what lies inside the agent's directory or beside it")
		}
		// A plain path is listed even if it is missing, so that the folders above it cannot be moved.
		path := filepath.Join(p.Dir, filepath.Join(p.Parts...))
		if !strings.ContainsAny(entry, `*?[\`) && fspath.Real(path) == path && v.Exposes(path) {
			v.Hide = append(v.Hide, path)
		}
		v.HidePatterns = append(v.HidePatterns, p)
		c.Leave(spec.LeftOut{
			Kind: spec.LeftOutPath, Subject: entry, Reason: spec.Hidden,
			Fix: fmt.Sprintf("take %q out of sandbox.hide", entry), Quiet: true, Public: true,
		})
	}
	if tracked := git.NoteHidden(v); len(tracked) > 0 {
		c.Leave(spec.LeftOut{
			Kind: spec.LeftOutGit, Subject: "the working copy of " + tracked[0],
			Reason: "it is hidden, but git tracks it, so the agent can still read what was staged or committed",
			Fix:    "keep secrets out of git: git rm --cached, and replace those that were committed",
		})
	}
	return nil
}

func (c *capture) hidePattern(entry string) spec.HidePattern {
	p := spec.HidePattern{Entry: entry, Dir: fspath.Real(c.dir)}
	rest := entry
	if inHome, ok := strings.CutPrefix(entry+"/", "~/"); ok {
		p.Dir, rest = fspath.Real(c.home), inHome
	} else if filepath.IsAbs(entry) {
		p.Dir = "/"
	}
	for part := range strings.SplitSeq(filepath.Clean("./"+rest), "/") {
		if part == ".." {
			p.Dir = filepath.Dir(p.Dir)
		} else if part != "." {
			p.Parts = append(p.Parts, part)
		}
	}
	// To hide all that is in a folder, hide the folder.
	for len(p.Parts) > 0 && p.Parts[len(p.Parts)-1] == spec.AnyDepth {
		p.Parts = slices.Clip(p.Parts[:len(p.Parts)-1])
	}
	return p
}
