package setup

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent/usertools"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/sandbox/sshagent"
)

// surveyGit proposes the remotes of the repository at dir, the logins for them, and the ssh agent.
func (f *finding) surveyGit(ctx context.Context, dir string) {
	user := git.Operator(f.Home)
	user.Ledger = f.Ledger
	info, err := os.Stat(f.Env["SSH_AUTH_SOCK"])
	user.SSHAgent = err == nil && info.Mode().Type() == fs.ModeSocket
	if user.SSHAgent {
		f.grant(Grant{Key: "sandbox.ssh_agent", Value: "true", whole: true, Why: "log in to allowed hosts, and sign commits"})
	}
	remotes, err := user.Remotes(dir)
	// Each remote's login is proposed below, or else a note says why the remotes are left out.
	user.HasLogin = func(*url.URL) bool { return remotes.HasHelper || err != nil }
	settings := user.Describe(dir)
	f.leave(slices.DeleteFunc(settings.LeftOut, func(l spec.LeftOut) bool { return l.Quiet })...)
	if len(settings.Carried) > 0 {
		f.note("every agent gets these git settings, with no grant: " + strings.Join(settings.Carried, ", "))
	}

	if err != nil {
		f.leave(spec.LeftOut{
			Kind: spec.LeftOutHost, Subject: "the remotes of this repository", Reason: err.Error(),
			Fix: "check git remote -v; then, while no agent runs here, touch .git/config and run belay setup again",
		})
	} else if len(remotes.URLs) == 0 {
		f.note("there is no git remote here. To let agents push, run belay setup again in a repository")
	}
	for _, u := range remotes.URLs {
		if strings.Contains(u.Scheme, "ssh") {
			f.addSite("ssh://"+f.sshTarget(ctx, u), remote)
			if !user.SSHAgent {
				f.note("agents get no ssh key. To let them use " + u.Hostname() + ", start ssh-agent and run belay setup again")
			}
		} else if s, ok := parseSite(u.String(), remote); ok {
			f.addSite(s.String(), remote)
			f.addGitLogin(s, u.User, remotes.HasHelper)
		}
	}
}

// sshTarget returns the host and port that ssh would connect to, which the user's config may change.
func (f *finding) sshTarget(ctx context.Context, u *url.URL) string {
	host, port := u.Hostname(), u.Port()
	config := filepath.Join(f.Home, ".ssh/config")
	if program := f.program("ssh"); program != "" && fspath.MayExist(config) && !f.sshIsPlanted() {
		out, _ := f.answer(ctx, question{program: program, args: []string{"-G", "-F", config, "--", host}})
		for line := range strings.Lines(out) {
			switch key, value, _ := strings.Cut(strings.TrimSpace(line), " "); key {
			case "hostname":
				host = value
			case "port":
				port = cmp.Or(port, value)
			}
		}
	}
	return net.JoinHostPort(host, cmp.Or(port, "22"))
}

// sshIsPlanted reports whether an agent could have written a file that ssh reads, and so name a program for it to run.
func (f *finding) sshIsPlanted() bool {
	_, leftOut := sshagent.Gather(sshagent.Operator{Home: f.Home, System: "/etc/ssh", Ledger: f.Ledger})
	return slices.ContainsFunc(leftOut, func(l spec.LeftOut) bool { return l.Reason == sshagent.Planted })
}

// addGitLogin proposes the login that the user's credential helper has for a remote. It does not ask the helper,
// which may open a window.
func (f *finding) addGitLogin(s site, user *url.Userinfo, hasHelper bool) {
	if _, hasPassword := user.Password(); hasPassword {
		f.note(fmt.Sprintf("the URL of a remote on %s has a password in it, which every agent here can read", s.Host))
		return
	}
	if !hasHelper || !strings.HasPrefix(s.Scheme, "http") {
		return
	}
	asked := *s.URL
	if name := user.Username(); name != "" && !usertools.LooksRandom(name) {
		asked.User = url.User(name)
	}
	f.logins = append(f.logins, login{
		name: usertools.SecretName("git", &url.URL{Host: s.Host, Path: ownerOf(s)}), args: []string{"git", asked.String()},
		source: "your git credential helper", site: s, pushes: true,
	})
}

// ownerOf returns the path that a login for a remote is kept to: that of the user or group which has the repository.
func ownerOf(s site) string {
	repository := path.Clean("/" + s.Path)
	if owner := path.Dir(repository); owner != "/" {
		return owner
	}
	return repository
}
