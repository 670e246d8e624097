package resolve

import (
	"slices"

	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/sandbox/git"
)

// shareWithGit makes the view from a request, with the agent's repositories and the operator's git settings.
func (c *capture) shareWithGit(request confine.ViewRequest) error {
	operator := git.Operator(c.home)
	operator.Store = git.Store(c.state.Repos())
	operator.Ledger = c.ledger
	operator.Ceiling = c.ceiling
	view, leftOut, err := git.Share(request, operator)
	if err != nil {
		return err
	}
	c.View = view
	c.LeftOut = slices.DeleteFunc(slices.Clone(c.LeftOut), func(l spec.LeftOut) bool { return l.Kind == spec.LeftOutGit })
	c.Leave(leftOut...)
	return nil
}
