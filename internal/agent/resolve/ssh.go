package resolve

import (
	"maps"
	"net"
	"os"
	"os/user"
	"slices"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/sandbox/sshagent"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
)

// takeSSH reads what the keeper needs to lend the operator's ssh agent, if the policy asks for that. On a restart
// from a shell with no ssh agent, the earlier one stays.
func (c *capture) takeSSH() error {
	earlier := c.secrets.SSH.Socket
	c.secrets.SSH = spec.SSH{}
	missing := spec.LeftOut{
		Kind: spec.LeftOutCredential, Subject: "your ssh agent (no usable SSH_AUTH_SOCK)", Public: true,
	}
	c.LeftOut = slices.DeleteFunc(slices.Clone(c.LeftOut), missing.Same)
	if !c.Policy.Sandbox.SSHAgent {
		return nil
	}
	operator := sshagent.Operator{Home: c.home, User: os.Getenv("USER"), System: "/etc/ssh", Ledger: c.ledger}
	if u, err := user.Current(); err == nil {
		operator.User = u.Username
	}
	var leftOut []spec.LeftOut
	c.secrets.SSH, leftOut = sshagent.Gather(operator)
	c.Leave(leftOut...)

	for _, socket := range []string{earlier, pathIn("SSH_AUTH_SOCK")} {
		missing.Reason = c.faultOfSSHAgent(socket)
		if missing.Reason == "" {
			c.secrets.SSH.Socket = socket
		}
	}
	if c.secrets.SSH.Socket == "" {
		missing.Fix = `eval "$(ssh-agent)"; ssh-add, on the machine where the agent runs, and then restart it`
		c.Leave(missing)
	}
	return nil
}

// RetakeSSH gives the settings of a restart the caller's ssh agent and known hosts, if the policy lends them.
// Whether there is an ssh agent decides whether git signs.
func RetakeSSH(r spec.Resolved, s spec.Secrets, dir statedir.Dir) (spec.Resolved, spec.Secrets) {
	c := capture{Resolved: r, state: dir, ledger: trust.Of(dir), dir: r.View.Dir, secrets: s}
	if r.Clone != nil {
		c.dir = r.BaseDir()
	}
	c.home, _ = os.UserHomeDir()
	_ = c.takeSSH() // it cannot fail
	if had, has := s.SSH.Socket != "", c.secrets.SSH.Socket != ""; has != had {
		view := c.OriginView()
		c.replaceGitNotes(git.Refresh(&view, c.gitUser()))
		view.Git.Private = c.View.Git.Private
		c.View.HomeFiles, c.View.Git = view.HomeFiles, view.Git
		c.View.StandIns = view.Moved(c.inClone).StandIns
	}
	return c.Resolved, c.secrets
}

// faultOfSSHAgent says why the ssh agent at a path cannot be lent, or returns "". The path keeps its links, since
// people use one to follow the socket of their latest session.
func (c *capture) faultOfSSHAgent(socket string) string {
	if socket == "" {
		return "the policy lends it, but SSH_AUTH_SOCK is not set"
	}
	links := map[string]string{}
	real, _ := fspath.Resolve(socket, links)
	writes := realPaths(c.absolute(c.Policy.Sandbox.Write))
	inReach := func(path string) bool { return spec.Under(path, writes) || c.ledger.Writable(path) }
	if c.ledger.Check(socket) != nil || inReach(real) || slices.ContainsFunc(slices.Collect(maps.Keys(links)), inReach) {
		return "SSH_AUTH_SOCK names a path that an agent can write"
	}
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return "the policy lends it, but nothing answers at SSH_AUTH_SOCK"
	}
	_ = conn.Close()
	return ""
}

// ssh lends the manager's ssh agent, if the policy still does.
func (d delegation) ssh() error {
	if d.Policy.Sandbox.SSHAgent {
		d.secrets.SSH = d.managerSecrets.SSH
	}
	return nil
}
