package recipe

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/hint"
	"github.com/belay/belay/internal/repo"
	"github.com/belay/belay/internal/sandbox"
)

// gitIdentity are the variables by which an operator can name an author to git.
var gitIdentity = []string{"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"}

// absolute resolves a policy's paths.
func (c *capture) absolute(paths []string) (all []string) {
	for _, p := range paths {
		if rest, ok := strings.CutPrefix(p+"/", "~/"); ok {
			p = c.home + "/" + rest
		} else if !filepath.IsAbs(p) {
			p = filepath.Join(c.dir, p)
		}
		all = append(all, filepath.Clean(p))
	}
	return all
}

func (c *capture) makeView() (err error) {
	env := c.secrets.Agent
	c.View, err = repo.Share(sandbox.Wish{
		Dir: c.dir, Read: c.absolute(c.Policy.Sandbox.Read), Write: c.absolute(c.Policy.Sandbox.Write),
		Extra:   slices.Concat(installation(c.Program, env["PATH"], c.home), toolchains(env), c.absolute(c.Harness.Read), c.Asked.Read),
		Private: c.private(),
	}, repo.Operator(c.home))
	for name, value := range lookup(gitIdentity) {
		env[name] = cmp.Or(env[name], value)
	}
	if err == nil && !c.View.Shows(fspath.Real(c.Program)) {
		return hint.With(fmt.Errorf("cannot run %s: it lies where no agent may look", c.Program), "move it out of belay's state directory and any identity")
	}
	return err
}
