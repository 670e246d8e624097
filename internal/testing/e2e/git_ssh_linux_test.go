package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/user"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/testing/testenv"
)

// sshAgent starts a real ssh-agent with the key ~/.ssh/work, and names it in the world's variables.
func (w *world) sshAgent(name string) (stop func()) {
	socket := w.path(name)
	cmd := w.program(testenv.Program(w.TB, "ssh-agent"), "-D", "-a", socket)
	cmd.Dir = "/"
	w.must(cmd.Start())
	stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	w.Cleanup(stop)
	w.env = append(w.env, "SSH_AUTH_SOCK="+socket)
	w.eventually("ssh-agent to take the key", func() bool {
		return w.program("ssh-add", w.home+"/.ssh/work").Run() == nil
	})
	return stop
}

// signsWithSSH gives the user a key that signs each commit, and a repository.
func (w *world) signsWithSSH() {
	testenv.Program(w.TB, "git")
	testenv.Program(w.TB, "ssh-keygen")
	w.sh(`mkdir -m 700 ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/work; echo "* $(cat ~/.ssh/work.pub)" > ~/signers
		g() { git config --global "$@"; }
		g user.name N; g user.email n@example.org; g init.defaultBranch main; g commit.gpgSign true
		g gpg.format ssh; g user.signingKey '~/.ssh/work'; g gpg.ssh.allowedSignersFile '~/signers'
		git init -q; git commit -qm first --allow-empty`)
}

// gitServer makes a host with the repository r.git, and the config of an sshd that takes the key ~/.ssh/work.
func (w *world) gitServer() (s *server, config string) {
	testenv.Program(w.TB, sshd)
	s = &server{world: newWorld(w.TB)}
	s.sh("ssh-keygen -q -t ed25519 -N '' -f host; git init -q --bare r.git")
	return s, s.write("sshd_config", fmt.Sprintf(`HostKey %[1]s/host
AuthorizedKeysFile %[2]s/.ssh/work.pub
AuthenticationMethods publickey
StrictModes no
UsePAM no
PermitUserRC no
SetEnv HOME=%[1]s
ForceCommand cd %[1]s; exec sh -c "$SSH_ORIGINAL_COMMAND"
`, s.dir, w.home))
}

// forge puts a gitServer behind the operator's proxy. The proxy leads every address to it, so nothing leaves
// loopback. The user's ssh config calls it "forge".
func (w *world) forge() *server {
	s, config := w.gitServer()
	var logins sync.WaitGroup
	proxy := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, _ *http.Request) {
		logins.Add(1)
		defer logins.Done()
		if conn, _, err := http.NewResponseController(reply).Hijack(); err == nil {
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
			s.admit(conn.(*net.TCPConn), config)
		}
	}))
	w.Cleanup(func() {
		proxy.Close()
		logins.Wait()
	})
	me, err := user.Current()
	w.must(err)
	w.env = append(w.env, "HTTPS_PROXY="+proxy.URL)
	w.write("home/.ssh/config", "Host forge\n HostName 192.0.2.1\n Port 2222\n IdentitiesOnly yes\n IdentityFile ~/.ssh/work\n"+
		"Host *\n User "+me.Username+"\n BatchMode yes\n KexAlgorithms curve25519-sha256\n")
	// The user knows 192.0.2.2 by another key, and does not know 192.0.2.3.
	w.write("home/.ssh/known_hosts", "[192.0.2.1]:2222 "+s.file("host.pub"))
	w.sh(`echo "192.0.2.2 $(cat ~/.ssh/work.pub)" >> ~/.ssh/known_hosts; ssh-keygen -q -H -f ~/.ssh/known_hosts 2>&1`)
	return s
}

// sshUses lists what a run asked of the lent ssh agent, other than its keys.
func (w *world) sshUses(name string) (uses []string) {
	w.must(runlog.History(w.state.Agent(name), w.status(name).Generation, func(e run.Event) {
		if use, ok := e.(*run.SSHAgentUsed); ok && use.Use != "list" {
			uses = append(uses, strings.TrimSpace(fmt.Sprint(use.Use, " ", use.Refused == "", " ", use.Host)))
		}
	}))
	return slices.Compact(uses)
}

func TestGitPushesOverSSHAndSignsWithTheKeyOutside(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(t *testing.T, newWorld func(*testing.T) *world) {
		for _, level := range []string{"full", "landlock"} {
			t.Run(level, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t)
				if w.user != nil { // ssh wants a user with a name
					w.user.Uid, w.user.Gid = 65534, 65534
					w.own(w.root)
				}
				w.signsWithSSH()
				w.sshAgent("ssh-agent")
				forge := w.forge()
				w.sh("git remote add origin forge:r.git")
				policy := func(allow string) string { return at(level) + "ssh_agent = true\n[network]\nallow = [" + allow + "]\n" }
				const anyKey = "ssh -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null -o IdentitiesOnly=no"
				r := w.inside("a", "project", policy("'192.0.2.1:2222', '192.0.2.2:22'"), `
					git commit -qm second --allow-empty; git verify-commit HEAD; git push -qu origin main
					refused() { if "$@"; then echo "did $*"; fi; }
					refused cat `+w.home+`/.ssh/work; refused grep -r 'PRIVATE KEY' ~
					refused env SSH_AUTH_SOCK=`+w.path("ssh-agent")+` ssh-add -l
					refused ssh-add -D; ssh-add -L > ~/key.pub; refused ssh-keygen -Y sign -n file -f ~/key.pub ~/key.pub
					refused ssh 192.0.2.4 true`)
				w.fails(r, 0, "192.0.2.4:22", "not on the allow-list")
				if got := strings.Join(w.sshUses("a"), ", "); r.stdout != "" || got != "sign true, login true 192.0.2.1:2222, other false, sign false" {
					t.Errorf("%sthe trace has: %s", r.stdout, got)
				}
				w.contains(forge.sh("git -C r.git cat-file commit main"), "BEGIN SSH SIGNATURE", "second")
				w.contains(w.sh("git config branch.main.remote; ssh-add -l"), "origin", "ED25519")
				w.contains(w.belay("receipt", "a")+w.belay("events", "a"), "lent, for git", "ssh agent: login")

				// The agent may trust any server, but it gets a login only for one that the operator would trust.
				r = w.inside("b", "project", policy("'192.0.2.2:22', '192.0.2.3:22'"),
					"! "+anyKey+" 192.0.2.2 true; "+anyKey+" 192.0.2.3 true")
				if got := strings.Join(w.sshUses("b"), ", "); r.code != 0 || got != "login false, login true 192.0.2.3:22" {
					t.Errorf("exit %d, and the trace has: %s\n%s", r.code, got, r.stderr)
				}
			})
		}
	})
}

func TestGitSaysWhenItCannotSignAndARestartTakesANewSSHAgent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.signsWithSSH()
	w.fails(w.inside("unlent", "project", "", `git commit -qm x --allow-empty; test -z "$SSH_AUTH_SOCK"`), 0, "commits will be unsigned")

	const commit = `git commit -qm x --allow-empty; git log -1 --format=%G? > out.$BELAY_GENERATION; exec sleep 600`
	signature := func(generation int) string {
		name := fmt.Sprint("out.", generation)
		w.eventually("a commit", func() bool { return w.file(name) != "" })
		return strings.TrimSpace(w.file(name))
	}
	w.fails(w.try("spawn", "a", "--policy", w.write("a.toml", "[sandbox]\nssh_agent = true\n"), "--", "sh", "-c", commit),
		0, "no usable SSH_AUTH_SOCK")
	got := signature(1)
	stop := w.sshAgent("first-session")
	w.belay("restart", "a")
	got += signature(2)
	stop()
	w.fails(w.try("exec", "a", "--", "git", "commit", "-qm", "x", "--allow-empty"), 128)
	w.contains(w.belay("why", "a"), "your ssh agent cannot be reached")
	w.sshAgent("second-session")
	w.belay("restart", "a")
	if got += signature(3); got != "NGG" {
		t.Errorf("the signatures are %s", got)
	}
}

func TestGitDoesAnOrdinaryDaysWork(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "git-lfs")
	for _, level := range []string{"full", "landlock"} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.env = append(w.env, "GIT_CONFIG_NOSYSTEM=1") // Debian's package sets up LFS there
			w.write("home/.gitconfig", "[user]\nname = N\nemail = n@example.org\n[core]\nautocrlf = input\nhooksPath = ~/hooks\n"+
				"[protocol \"file\"]\nallow = always\n")
			w.must(os.Chmod(w.write("home/hooks/pre-commit", "#!/bin/sh\necho the hook ran\n"), 0o755))
			w.sh(`git lfs install --skip-repo; git init -q ../lib; git -C ../lib commit -qm lib --allow-empty
				git init -q ../first; cd ../first; git lfs track '*.bin'; git submodule -q add ../lib lib; git add .
				git commit -qm first; git branch topic; git clone -q --bare . ../origin; cd ..; git clone -q origin project`)
			r := w.inside("a", "project", at(level)+"write = ['.', '../origin']\nread = ['../lib']\n", `
				git switch -q topic; git submodule -q update --init; test -e lib/.git
				seq 100000 > art.bin; printf 'a\r\n' > text; git add .; git switch -qc new; git commit -qm second
				git push -qu origin new; git pull -q; git branch -m newer; git remote add up ../x; git remote get-url up`)
			w.fails(r, 0, "the hook ran")
			got := w.sh("git cat-file blob HEAD:art.bin; git cat-file blob HEAD:text; git config --get-regexp '^branch.(topic|new)' | sort")
			w.contains(got, "oid sha256:", "\na\n", "branch.newer.merge refs/heads/new\nbranch.newer.remote origin\nbranch.topic.merge")
			if level == "full" {
				w.contains(w.belay("why", "a"), "remote.up.url", ".git/config", ".git/hooks")
				w.contains(r.stderr, "saving ")
				w.sh("! git remote get-url up")
				if changed := w.status("a").GitChanged; slices.Contains(changed, w.dir+"/.git/config") {
					t.Errorf("tracking a branch is reported as a risk: %v", changed)
				}
			}
		})
	}
}

func TestGitsConfigUnderWriteWorksOrIsRefused(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "git")
	w := newWorld(t)
	w.sh("git init -q")
	w.fails(w.inside("alone", "project", at("full")+"write = ['.git/config']", "true"), 125, "git replaces that file")
	w.fails(w.inside("a", "project", at("full")+"write = ['.', '.git/config']", "git config a.b c; ! touch .git/hooks/x"), 0)
	w.contains(w.sh("git config a.b")+strings.Join(w.missing("a"), " "), "c\n", "git")
}
