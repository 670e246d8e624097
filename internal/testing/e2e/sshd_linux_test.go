package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/testing/testenv"
)

const sshd = "/usr/sbin/sshd"

// server is another world, behind a real sshd on loopback. A login lands in its home.
type server struct {
	*world
	// down refuses logins, and silent takes them and says nothing.
	down, silent atomic.Bool

	mu    sync.Mutex
	links []*net.TCPConn
}

// ssh gives the world an ssh that knows only the world's own keys and config.
func (w *world) ssh() {
	if _, err := os.Stat(w.path("ssh/config")); err == nil {
		return
	}
	testenv.Program(w.TB, sshd)
	w.write("ssh/config", "")
	w.write("ssh/bin/ssh", fmt.Sprintf("#!/bin/sh\nexec %s -F %s \"$@\"\n", testenv.Program(w.TB, "ssh"), w.path("ssh/config")))
	w.sh("cd ../ssh; ssh-keygen -q -t ed25519 -N '' -f user; ssh-keygen -q -t ed25519 -N '' -f host; echo \"* $(cat host.pub)\" > known")
	w.env[0] = strings.Replace(w.env[0], "PATH=", "PATH="+w.path("ssh/bin")+":", 1)
}

// server makes a host that the world's ssh knows by a name, with belay on its PATH.
func (w *world) server(name string) *server {
	w.ssh()
	s := &server{world: newWorld(w.TB)}
	s.mkdir("home/shop")
	s.dir = s.path("home/shop")
	s.write("path", binaries+":/usr/bin:/bin")
	login := s.write("login", fmt.Sprintf(`cd %s; echo 'a login script talks'; printf 'and ends no line'
echo "$SSH_ORIGINAL_COMMAND" >> ../commands
exec env -i HOME="$PWD" PATH="$(cat ../path)" BELAY_STATE=%s BELAY_HOST=elsewhere '%s' sh -c "$SSH_ORIGINAL_COMMAND"`, s.home, s.state, s.env[3]))
	config := s.write("sshd_config", fmt.Sprintf(`HostKey %s
AuthorizedKeysFile %s
AuthenticationMethods publickey
StrictModes no
UsePAM no
PermitUserRC no
DisableForwarding yes
SetEnv HOME=%s
ForceCommand exec sh %s
`, w.path("ssh/host"), w.path("ssh/user.pub"), s.home, login))
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	w.must(err)
	known, err := os.ReadFile(w.path("ssh/config"))
	w.must(err)
	w.write("ssh/config", fmt.Sprintf(`%sHost %s
	HostName 127.0.0.1
	Port %d
	IdentityFile %s
	IdentityAgent none
	UserKnownHostsFile %s
	KexAlgorithms curve25519-sha256
	RequestTTY force
`, known, name, l.Addr().(*net.TCPAddr).Port, w.path("ssh/user"), w.path("ssh/known")))
	var logins sync.WaitGroup
	logins.Go(func() {
		for {
			c, err := l.AcceptTCP()
			if err != nil {
				return
			}
			s.mu.Lock()
			s.links = append(s.links, c)
			s.mu.Unlock()
			if s.down.Load() {
				_ = c.Close()
			} else if !s.silent.Load() {
				logins.Go(func() { s.admit(c, config) })
			}
		}
	})
	w.Cleanup(func() {
		_ = l.Close()
		s.drop()
		logins.Wait()
	})
	return s
}

// admit gives a connection an sshd of its own, as inetd does.
func (s *server) admit(c *net.TCPConn, config string) {
	defer c.Close()
	f, err := c.File()
	if err != nil {
		return
	}
	defer f.Close()
	cmd := exec.Command(sshd, "-i", "-f", config, "-E", s.path("sshd.log"))
	if os.Geteuid() == 0 { // root's wants /run/sshd
		cmd = exec.Command("unshare", append([]string{"-m", "sh", "-ec", `mount -t tmpfs none /run; mkdir -m 755 /run/sshd; exec "$@"`, "sh"}, cmd.Args...)...)
	}
	cmd.Stdin, cmd.Stdout = f, f
	_ = cmd.Run()
}

// drop cuts every connection.
func (s *server) drop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.links {
		_, _, _ = c.CloseRead(), c.CloseWrite(), c.Close()
	}
	s.links = nil
}
