package release

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
)

// connect makes the host known to the machine's ssh as "web", behind a real sshd on loopback.
// The host keeps what each login reads and writes, in tap/PID.in and tap/PID.out.
// The function that it returns waits until every login has ended.
func (m *machine) connect(host *machine) (hangUp func()) {
	t := m.t
	sshd := needProgram(t, "/usr/sbin/sshd")
	keys := m.root + "/ssh"
	writeFile(t, m.bin+"/ssh", fmt.Sprintf("#!/bin/sh\nexec %s -F %s/config \"$@\"\n", needProgram(t, "ssh"), keys))
	m.sh(fmt.Sprintf(`mkdir %s; cd %[1]s; for key in user host; do ssh-keygen -q -t ed25519 -N '' -f $key; done
echo "* $(cat host.pub)" >known`, keys))

	must(t, os.Mkdir(host.root+"/tap", 0o755))
	writeFile(t, host.root+"/login", fmt.Sprintf(`cd %s/home
tee ../tap/$$.in | env -i HOME="$PWD" PATH=%s:/usr/bin:/bin BELAY_STATE=%s TMPDIR=%[1]s sh -c "$SSH_ORIGINAL_COMMAND" |
	tee ../tap/$$.out
`, host.root, host.bin, host.state))
	config := host.root + "/sshd_config"
	writeFile(t, config, fmt.Sprintf(`HostKey %s/host
AuthorizedKeysFile %[1]s/user.pub
AuthenticationMethods publickey
StrictModes no
UsePAM no
PermitUserRC no
DisableForwarding yes
SetEnv HOME=%[2]s/home
ForceCommand exec sh %[2]s/login
`, keys, host.root))

	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	writeFile(t, keys+"/config", fmt.Sprintf(`Host web
	HostName 127.0.0.1
	Port %d
	IdentityFile %s/user
	IdentityAgent none
	UserKnownHostsFile %[2]s/known
	KexAlgorithms curve25519-sha256
`, listener.Addr().(*net.TCPAddr).Port, keys))

	var logins sync.WaitGroup
	logins.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			logins.Go(func() { admit(conn, sshd, "-i", "-f", config, "-E", host.root+"/sshd.log") })
		}
	})
	hangUp = func() {
		m.try("shutdown", "--grace", "0") // which ends the connection that lends the hub
		_ = listener.Close()
		logins.Wait()
	}
	t.Cleanup(hangUp)
	return hangUp
}

// admit gives a connection an sshd of its own, as inetd does.
func admit(conn *net.TCPConn, sshd ...string) {
	defer conn.Close()
	socket, err := conn.File()
	if err != nil {
		return
	}
	defer socket.Close()
	if os.Geteuid() == 0 { // root's sshd wants /run/sshd, which it gets in a mount namespace
		const script = `mount -t tmpfs none /run; mkdir -m 755 /run/sshd; exec "$@"`
		sshd = append([]string{"unshare", "-m", "sh", "-ec", script, "sh"}, sshd...)
	}
	cmd := exec.Command(sshd[0], sshd[1:]...)
	cmd.Stdin, cmd.Stdout = socket, socket
	_ = cmd.Run()
}
