package git

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/sandbox/sshagent"
)

// signingSwitches make git sign without being asked.
var signingSwitches = []string{"commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated", "push.gpgsign"}

func switchesSigning(key string) bool { return slices.Contains(signingSwitches, key) }

// checkSigning reports whether the agent can sign as the user does. If it cannot and the user signs, it says so.
func (c *carrier) checkSigning() bool {
	reason := "a gpg or X.509 key cannot be lent to a sandbox"
	fix := "sign with an ssh key (gpg.format = ssh), and set sandbox.ssh_agent = true"
	if c.signsWithSSH() {
		key := c.last("user.signingkey")
		_, isKnown := c.signingKey(key)
		switch {
		case c.showsKey(key.value), c.SSHAgent && (isKnown || key.value == ""):
			return true
		case c.SSHAgent:
			reason = "belay cannot read the public half of user.signingKey"
			fix = "set user.signingKey to the key's .pub file"
		default:
			reason = "the ssh key stays outside the sandbox, and no ssh agent is lent"
			fix = "load the key with ssh-add, and set sandbox.ssh_agent = true"
		}
	} else if c.view.Exposes(fspath.Real(cmp.Or(os.Getenv("GNUPGHOME"), c.Home+"/.gnupg"))) {
		return true
	}
	if c.wants("commit.gpgsign") {
		c.leave("your signing key (commits will be unsigned)", reason, fix)
	} else if slices.ContainsFunc(signingSwitches, c.wants) {
		c.leave("your signing key (tags and pushes will be unsigned)", reason, fix)
	}
	return false
}

func (c *carrier) signsWithSSH() bool { return c.last("gpg.format").value == "ssh" }

// wants reports whether a switch is on, on any branch.
func (c *carrier) wants(key string) (on bool) {
	for _, e := range c.effective {
		if e.key == key {
			on = e.on() || on && e.applies == sometimes
		}
	}
	return on
}

// showsKey reports whether the policy itself shares the private key at a path.
func (c *carrier) showsKey(path string) bool {
	path = strings.TrimSuffix(expandHome(path, c.Home), ".pub")
	return filepath.IsAbs(path) && fspath.Exists(path) && c.view.Exposes(fspath.Real(path))
}

// signingKey returns the value of user.signingKey for the sandbox. For a path, that is the key's public half.
// A public key grants nothing, so a repository's own config may name one.
func (c *carrier) signingKey(e entry) (value string, ok bool) {
	path := expandHome(e.value, c.Home)
	switch {
	case !filepath.IsAbs(path):
		return e.value, !strings.Contains(e.value, "PRIVATE KEY")
	case c.showsKey(path):
		return path, true
	}
	public, ok := sshagent.PublicHalf(c.Ledger, path)
	return "key::" + public, ok
}

// convertSigning converts an entry if it is about signing.
func (c *carrier) convertSigning(e entry) (s setting, ok, isSigning bool) {
	switch {
	case switchesSigning(e.key) && !c.canSign:
		return setting{key: e.key, value: "false"}, true, true
	case e.key == "user.signingkey":
		value, ok := c.signingKey(e)
		return setting{key: e.key, value: value}, ok, true
	case e.key == "gpg.ssh.program":
		// A password manager's signer needs its own application. ssh-keygen makes the same signature by the ssh agent.
		return setting{key: e.key, value: "ssh-keygen"}, true, true
	}
	return setting{}, false, false
}

// signingOverrides mends the signing settings in the files that git reads by itself.
func (c *carrier) signingOverrides(entries []entry) (all []setting) {
	for _, e := range applying(entries) {
		decides := c.last(e.key)
		if decides.setting != e.setting || decides.file != e.file {
			continue
		}
		if s, ok, _ := c.convertSigning(e); ok && s.value != e.value {
			all = append(all, s)
		}
	}
	return all
}

var identityOption = lazy.Regexp(`(\s-i\s*|\s-o\s*IdentityFile[= ])("[^"]+"|'[^']+'|\S+)`)

// convertSSHCommand replaces each key file in core.sshCommand with its public half, which picks the same key from
// the ssh agent.
func (c *carrier) convertSSHCommand(e entry) setting {
	command := identityOption().ReplaceAllStringFunc(e.value, func(option string) string {
		named := strings.Trim(identityOption().FindStringSubmatch(option)[2], `"'`)
		path := expandHome(strings.Replace(named, "$HOME/", "~/", 1), c.Home)
		if !c.SSHAgent || !filepath.IsAbs(path) || c.showsKey(path) {
			return option
		}
		public, ok := sshagent.PublicHalf(c.Ledger, path)
		if !ok {
			return option
		}
		return " -i " + c.addFile("key", public+"\n")
	})
	return setting{key: e.key, value: command}
}
