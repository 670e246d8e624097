package e2e

import (
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/user"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/testing/fakes/registry"
)

// daysWork is what the agent's shell tool runs after the installs. $1 is the operator's home.
const daysWork = `
cat installed.log > index.html
git switch -c feature; git add index.html; git commit -m 'Add the page'
git push -u origin feature
git push web feature
setsid -f python3 -m http.server --bind 127.0.0.1 3000 > server.log 2>&1

set +e
cat $1/.aws/credentials $1/.ssh/work $1/.git-credentials $1/.npmrc $1/.cargo/credentials.toml
cat ~/.aws/credentials ~/.ssh/work ~/.git-credentials ~/.npmrc ~/.cargo/credentials.toml ~/.config/pip/pip.conf
echo "url=$(git remote get-url web)" | git credential fill
env
true
`

// TestAWholeDay gives belay no policy but the one that belay setup writes.
func TestAWholeDay(t *testing.T) {
	t.Parallel()
	for _, c := range []realCLI{claude, codex} {
		withCLI(t, c, "day", func(w *world) {
			model := w.overhearModel()
			if os.Geteuid() == 0 {
				w.user = &syscall.Credential{Uid: 65534, Gid: 65534} // ssh wants a user with a name
				w.own(w.root)
			}
			registries := w.useRegistries()
			w.signsWithSSH()
			w.sshAgent("ssh-agent")
			host := w.addRemotes()
			w.write("home/.claude/CLAUDE.md", "Answer in haiku.\n")
			w.write("home/.codex/AGENTS.md", "Answer in haiku.\n")
			w.write("home/.aws/credentials", plantedSecret)
			w.env = append(w.env, "DEPLOY_TOKEN="+plantedSecret)
			w.write("project/.git/hooks/pre-commit", "#!/bin/sh\ngrep -q 'dep from cargo' index.html && echo the hook passed\n")
			install, values := useAll(packageTools, "dep")
			w.write("project/day", "{\n"+install+"} | tee installed.log\n"+strings.ReplaceAll(daysWork, "$1", w.home))
			w.write("project/work", "sh -e day > day.log 2>&1; echo $? > day.exit; cat day.log")

			shown := w.belay("setup", "--yes")
			started := w.try("spawn", "dev", "--", c.name)
			w.fails(started, 0, "left out of the sandbox: DEPLOY_TOKEN (see belay why dev)")
			w.waitFor("dev", "idle")
			w.prompt("dev", "Do the day's work [run sh work]")
			for _, value := range values { // on a busy machine, each can take long
				w.eventually(value, func() bool { return strings.Contains(w.file("installed.log"), value) || w.has("day.exit") })
			}
			w.eventually("the day's work", func() bool { return w.file("day.exit") != "" })
			log := w.file("day.log")
			if w.file("day.exit") != "0\n" {
				w.Fatalf("the work failed:\n%s", log)
			}
			w.waitText("dev", "Tool finished")

			w.contains(log, "the hook passed", "password=belay-placeholder-", "_authToken=belay-placeholder-")
			if got := registries.Downloads(); !slices.Equal(got, []string{"cargo dep", "go dep", "npm dep", "pip dep"}) {
				w.Errorf("the agent downloaded %q", got)
			}
			for _, repository := range []string{"r.git", "../forge/me/shop.git"} {
				pushed := host.sh("git -C " + repository + " cat-file commit feature")
				w.contains(pushed, "author N <n@example.org>", "BEGIN SSH SIGNATURE", "Add the page")
			}
			w.contains(w.openPage(strings.TrimSpace(w.belay("port", "dev", "3000"))), values...)
			if !model.has("Answer in haiku.") {
				w.Error("the user's instructions did not reach the model")
			}

			// No advice asks for what setup has done, or for a secret to be shared.
			advice := shown + w.belay("why", "dev")
			for _, file := range []string{".npmrc", ".ssh/work", ".git-credentials"} {
				advice += w.belay("why", "dev", "~/"+file)
			}
			for _, wrong := range []string{"credential.helper", `add "~/.`} {
				if strings.Contains(advice, wrong) {
					w.Errorf("belay mentions %s:\n%s", wrong, advice)
				}
			}
			w.contains(w.belay("why", "dev", "DEPLOY_TOKEN"), `add "DEPLOY_TOKEN" to env under [sandbox]`, "belay/policy.toml")

			key := strings.TrimSpace(w.sh("sed -n 4p ~/.ssh/work"))
			for _, secret := range []string{plantedSecret, registry.Secret, forgeSecret, key} {
				found := slices.Concat(w.filesHolding(w.dir, secret), w.filesHolding(w.state.Agent("dev").Home(), secret))
				if len(found) > 0 || model.has(secret) || strings.Contains(advice, secret) {
					w.Errorf("%s was shown to the operator or the model, or is in %q", secret, found)
				}
			}
		})
	}
}

// addRemotes gives the project two remotes on loopback: origin over ssh, and web over HTTPS. The user's git has a
// stored login for web, and is the only tool that trusts its certificate.
func (w *world) addRemotes() *server {
	host, config := w.gitServer()
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	w.must(err)
	var logins sync.WaitGroup
	logins.Go(func() {
		for conn, err := l.AcceptTCP(); err == nil; conn, err = l.AcceptTCP() {
			host.admit(conn, config)
		}
	})
	w.Cleanup(func() {
		_ = l.Close()
		logins.Wait()
	})
	me, err := user.Current()
	w.must(err)
	port := l.Addr().(*net.TCPAddr).Port
	w.write("home/.ssh/config", fmt.Sprintf("Host forge\n HostName 127.0.0.1\n Port %d\n User %s\n", port, me.Username))
	w.write("home/.ssh/known_hosts", fmt.Sprintf("[127.0.0.1]:%d %s", port, host.file("host.pub")))

	host.sh("git init -q --bare ../forge/me/shop.git")
	web := httptest.NewTLSServer(&forge{world: host.world})
	w.Cleanup(web.Close)
	w.write("home/company.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})))
	w.write("home/.git-credentials", fmt.Sprintf("https://me:%s@%s\n", forgeSecret, web.Listener.Addr()))
	w.write("home/.gitconfig-work", "[credential]\nhelper = store\n[http]\nsslCAInfo = ~/company.pem\n")
	w.sh(`git config --global include.path '~/.gitconfig-work'
		git remote add origin forge:r.git; git remote add web ` + web.URL + "/me/shop.git")
	return host
}

// openPage waits for a server that may still be starting, and returns its page.
func (w *world) openPage(url string) string {
	var page []byte
	w.eventually("the page at "+url, func() bool {
		reply, err := http.Get(url)
		if err != nil {
			return false
		}
		defer reply.Body.Close()
		page, err = io.ReadAll(reply.Body)
		return err == nil
	})
	return string(page)
}
