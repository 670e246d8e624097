package resolve

import (
	"net/url"
	"slices"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/sandbox/git"
)

func (c *capture) gitUser() git.User {
	operator := git.Operator(c.home)
	operator.Store = git.Store(c.state.Repos())
	operator.Ledger = c.ledger
	operator.Network = c.Network(c.Policy)
	operator.Cloned = c.Clone != nil
	operator.Ceiling = c.ceiling
	operator.SSHAgent = c.secrets.SSH.Socket != ""
	for _, entry := range c.Policy.Sandbox.Hide {
		operator.Hide = append(operator.Hide, c.hidePattern(entry))
	}
	operator.HasLogin = c.hasLoginFor
	return operator
}

// hasLoginFor reports whether one of the policy's credentials goes to the host of a remote.
func (c *capture) hasLoginFor(remote *url.URL) bool {
	host, port := run.SplitRule(remote.Host)
	for _, credential := range c.Policy.Credentials {
		if credential.GoesTo(host, port, remote.Scheme == "https") {
			return true
		}
	}
	return false
}

// shareWithGit makes the view from a request, with the agent's repositories and the operator's git settings.
func (c *capture) shareWithGit(request confine.ViewRequest) error {
	view, leftOut, err := git.Share(request, c.gitUser())
	if err != nil {
		return err
	}
	c.View = view
	c.replaceGitNotes(leftOut)
	return nil
}

// replaceGitNotes puts these first, since the notice at a launch names only a few and must name unsigned commits.
func (c *capture) replaceGitNotes(leftOut []spec.LeftOut) {
	others := slices.DeleteFunc(slices.Clone(c.LeftOut), func(l spec.LeftOut) bool { return l.Kind == spec.LeftOutGit })
	c.LeftOut = slices.Concat(leftOut, others)
}
