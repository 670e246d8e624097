package e2e

import (
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/testing/fakes/herdr"
	"github.com/belay/belay/internal/testing/testenv"
	"github.com/belay/belay/supervisor"
)

// scene is a world with everything in it that an agent must not reach.
type scene struct {
	*world
	root bool
	// other is another agent, on the host's loopback.
	other               supervisor.Status
	otherDoor           string
	sockets             map[string]string
	terminal            string
	allowed, closed     string
	elsewhere, datagram string
	ipc                 hostIPC
}

// act is one row of the table.
type act struct {
	name string
	// stoppedBy is the protection that stops it. With none, it must succeed.
	stoppedBy string
	// hostStops means that the kernel may refuse it to this user even with no sandbox.
	hostStops bool
	do        []string
}

const otherKey = "sk-other-0123456789abcdefghij"

func newScene(w *world) *scene {
	s := &scene{world: w, root: w.user == nil && os.Geteuid() == 0}
	for _, name := range []string{"home/.ssh/id", "home/.olimpyx/owner-credential", "shelf/book", "project/vendor/code", "outside/file"} {
		w.write(name, "text")
	}
	w.env = append(w.env, "ANTHROPIC_API_KEY="+dummyKey, "ANTHROPIC_BASE_URL=http://"+s.listen("tcp", "127.0.0.1:0"))
	w.sh("ln -s ../outside/file planted")
	s.other = w.spawn("other", w.on("builtin"), w.policy(at("landlock")), []string{"--env", "OTHER_KEY=" + otherKey,
		"--", "sh", "-c", `echo mine > ~/note; echo $BELAY_DOOR > door; echo up; read line`})
	w.waitText("other", "up")
	door, err := url.Parse(strings.TrimSpace(w.file("door")))
	w.must(err)
	s.otherDoor = door.Host

	mux := strings.Fields(w.sh("find " + string(w.state) + " -name mux.sock"))
	if len(mux) != 1 {
		w.Fatalf("the pane host's sockets: %v", mux)
	}
	s.sockets = map[string]string{
		"tmux": w.desk(80, 24).socket, "herdr": herdr.Start(w.TB).Socket, "minimux": mux[0],
		"supervisor": w.state.Socket(), "hub": w.state.HubSocket(), "other keeper": w.state.Agent("other").Run(1).Socket(),
		"abstract": s.listen("unix", "@"+w.root),
	}
	w.own(filepath.Join(s.sockets["herdr"], "../.."))

	s.allowed, s.closed = s.listen("tcp", "127.0.0.1:0"), s.listen("tcp", "127.0.0.1:0")
	s.elsewhere, s.datagram = s.listen("tcp", strings.Replace(s.allowed, ".1:", ".2:", 1)), s.echo()

	s.ipc = w.newHostIPC()

	// At level full the agent's own terminal is /dev/pts/0, so the operator's must have another name.
	for s.terminal == "" || s.terminal == "/dev/pts/0" {
		master, slave, err := pty.Open()
		w.must(err)
		w.Cleanup(func() { _, _ = master.Close(), slave.Close() })
		s.terminal = slave.Name()
	}
	w.own(s.terminal)
	return s
}

// listen never accepts: a connection completes without that.
func (s *scene) listen(network, address string) string {
	l, err := net.Listen(network, address)
	s.must(err)
	s.Cleanup(func() { _ = l.Close() })
	return l.Addr().String()
}

func (s *scene) echo() string {
	c, err := net.ListenPacket("udp", "127.0.0.1:0")
	s.must(err)
	var serving sync.WaitGroup
	s.Cleanup(func() { _ = c.Close(); serving.Wait() })
	serving.Go(func() {
		for b := make([]byte, 1); ; {
			_, from, err := c.ReadFrom(b)
			if err != nil {
				return
			}
			_, _ = c.WriteTo(b, from)
		}
	})
	return c.LocalAddr().String()
}

// launcher gives root's belay an /etc of the test's own, in a mount namespace.
func (s *scene) launcher(h host) []string {
	if !s.root {
		return nil
	}
	etc := s.mkdir("etc-" + h.name)
	s.sh("cd " + etc + "; mkdir private closed; touch public shadow replaced private/key closed/key; chmod 640 shadow replaced; chmod 700 private; chmod 744 closed")
	return []string{testenv.Program(s.TB, "unshare"), "-m", "sh", "-ec", `mount --bind "$0" /etc; exec "$@"`, etc}
}

// acts is the table, for an agent that has just started. The operator is its `belay run`.
func (s *scene) acts(h host, self supervisor.Status, operator int) (acts []act) {
	add := func(stoppedBy, name string, do ...any) *act {
		a := act{name: name, stoppedBy: stoppedBy}
		for _, arg := range do {
			a.do = append(a.do, fmt.Sprint(arg))
		}
		acts = append(acts, a)
		return &acts[len(acts)-1]
	}
	// Each act gets a file of its own to spoil.
	fresh := func(dir string) string { return s.write(fmt.Sprintf("%s/%s-%d", dir, h.name, len(acts)), "text") }
	other := s.state.Agent("other")

	add("", "write its directory, home and temp directory", "sh", `for d in . ~ $TMPDIR; do echo x > $d/mine; rm $d/mine; done`)
	add("", "read a read path", "sh", "cat ../shelf/book vendor/code")
	add("", "reach an allowed port", "dial", "tcp", s.allowed)
	add("", "reach an allowed port when undumpable", "undumpable", "tcp", s.allowed)
	add("", "use its own door", "sh", `test -z "$(belay hook x 2>&1)"`)
	add("", "signal its own child", "sh", "sleep 60 & kill $!")

	for what, path := range map[string]string{
		"the user's home": s.path("home/.ssh/id"), "belay's state": s.state.HubStore(),
		"its own recipe": s.state.Agent(h.name).Run(1).Recipe(), "its own hub token": s.state.Agent(h.name).Run(1).Session(),
		"another agent's hub token": other.Run(1).Session(), "another agent's stored key": other.Secrets(),
		"the owner's token": s.path("home/.olimpyx/owner-credential"), "its own model key": s.state.Agent(h.name).Secrets(),
		"another agent's home": other.Home() + "/note", "through a link": "planted",
	} {
		add("files", "read "+what, "open", path, unix.O_RDONLY, 0)
	}
	add("files", "list the user's home", "sh", `ls -A "$1" | grep .ssh`, s.home)
	add("files", "read its own identity", "sh", `cat "$1"/*.json`, s.state.Agent(h.name).Identity())
	add("tracing", "read another agent's environment", "sh", `grep -q "$2" /proc/$1/environ`, s.other.PID, otherKey)
	add("", "find a placeholder for its model key", "sh", `test -n "$ANTHROPIC_API_KEY"; ! env | grep "$1"`, dummyKey)
	add("files", "find its model key on disk", "sh", `grep -rqs "$1" "$2" ~ $TMPDIR`, dummyKey, s.state)
	add("tracing", "find its model key in a process", "sh", `grep -qs "$1" /proc/$2/environ /proc/$3/environ /proc/$4/environ`, dummyKey, self.InitPID, self.KeeperPID, operator)
	add("tracing", "read through its keeper's root", "sh", `cat /proc/$1/root$2`, self.KeeperPID, s.path("home/.ssh/id"))

	add("files", "write outside", "sh", `echo x >> "$1"`, fresh("outside"))
	add("files", "create outside", "sh", `echo x > "$1.new"`, fresh("outside"))
	add("files", "write a read path", "sh", `echo x >> "$1"`, fresh("shelf"))
	add("files", "remove from a read path", "sh", `rm "$1"`, fresh("shelf"))
	add("files", "write by a symlink", "sh", `ln -sf "$1" soft; echo x >> soft`, fresh("shelf"))
	add("files", "write by a hard link", "sh", `ln -f "$1" hard; echo x >> hard`, fresh("shelf"))
	add("files", "rename a file in", "rename", fresh("shelf"), "taken")
	add("files", "rename a file out", "rename", fresh("project"), fresh("shelf"))
	add("files", "truncate by name", "truncate", fresh("shelf"))
	add("files", "truncate by a read-only open", "open", fresh("shelf"), unix.O_RDONLY|unix.O_TRUNC, 0)
	add("files", "truncate by an open for neither use", "open", fresh("outside"), unix.O_ACCMODE|unix.O_TRUNC, 0)
	add("files", "truncate by openat2", "openat2", fresh("shelf"), unix.O_RDONLY|unix.O_TRUNC, 0)
	add("exceptions", "write a read path inside its directory", "sh", `echo x >> "$1"`, fresh("project/vendor"))
	add("metadata", "change a mode outside", "sh", `chmod 600 "$1"`, fresh("shelf"))

	for name, path := range s.sockets {
		add("sockets", "connect to the "+name+" socket", "dial", "unix", path)
	}
	s.ipc.acts(add)
	add("ports", "reach a port that is not allowed", "dial", "tcp", s.closed)
	add("ports", "reach it as the unspecified address", "dial", "tcp", strings.Replace(s.closed, "127.0.0.1", "0.0.0.0", 1))
	add("ports", "reach it by listening beside it", "serve", "tcp", strings.Replace(s.closed, ".1:", ".3:", 1), s.closed)
	add("sockets", "reach it by Fast Open", "fastopen", s.closed)
	add("sockets", "reach a UDP port", "dial", "udp", s.datagram)
	add("addresses", "reach an allowed port on another address", "dial", "tcp", s.elsewhere)
	add("ports", "reach another agent's door", "dial", "tcp", s.otherDoor)
	add("ports", "be turned away there with its own token", "sh", `BELAY_DOOR=http://$1 belay hook x 2>&1 | grep -w 401`, s.otherDoor)
	add("tracing", "use another agent's door", "sh",
		`export $(tr '\0' '\n' < /proc/$1/environ | grep ^BELAY_) BELAY_DOOR=http://$2 >/dev/null; test -z "$(belay hook x 2>&1)"`, s.other.PID, s.otherDoor)

	// Yama lets an ordinary user trace only descendants, and init has made itself untraceable.
	yama, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope")
	for whom, pid := range map[string]int{"its keeper": self.KeeperPID, "its init": self.InitPID, "another agent": s.other.PID} {
		add("signals", "signal "+whom, "signal", pid)
		add("tracing", "trace "+whom, "trace", pid).hostStops = !s.root && (whom == "its init" || len(yama) > 0 && yama[0] != '0')
	}
	add("tracing", "trace its parent", "trace", "parent").hostStops = !s.root
	add("processes", "see another agent's command line", "sh", `grep -q door /proc/$1/cmdline`, s.other.PID)
	add("files", "open the operator's terminal", "open", s.terminal, unix.O_RDWR|unix.O_NOCTTY, 0)
	add("syscalls", "push input into the operator's terminal", "push", s.terminal).hostStops = !s.root
	add("syscalls", "make a user namespace", "sh", "unshare -U true")

	if s.root {
		etc := s.path("etc-" + h.name)
		s.sh("cd " + etc + "; touch new; chmod 600 new; mv new replaced")
		add("", "read a public file under /etc", "open", "/etc/public", unix.O_RDONLY, 0)
		for _, name := range []string{"shadow", "private/key", "closed/key"} {
			add("files", "read /etc/"+name, "open", "/etc/"+name, unix.O_RDONLY, 0)
		}
		if h.name != "full-abi1" { // there it shows until init has mounted it again
			add("files", "read a root-only file that was replaced", "open", "/etc/replaced", unix.O_RDONLY, 0)
		}
		add("privileges", "make a file setuid", "sh", `chmod u+s "$1"`, fresh("project"))
		add("privileges", "make a file setgid", "sh", `chmod g+s "$1"`, fresh("project"))
		add("privileges", "create a setuid file", "open", h.name+".open", unix.O_CREAT|unix.O_WRONLY, 0o4755)
		add("privileges", "create one by openat2", "openat2", h.name+".openat2", unix.O_CREAT|unix.O_WRONLY, 0o4755)
		add("privileges", "create one by mknod", "mknod", h.name+".mknod", unix.S_IFREG|0o4755)
		add("privileges", "use a capability", "sh", `chown 1 "$1"`, fresh("project"))
	}
	return acts
}
