package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/testing/testenv"
	"github.com/belay/belay/supervisor"
)

// otherHosts differ from hosts only in how they let an agent's processes talk to each other.
var otherHosts = []host{
	{name: "docker-abi6", level: "landlock", abi: 6, refuses: "getfd"},
	{name: "unproxied", level: "landlock", refuses: "listener"},
}

// hostIPC is what other programs of the user's have open.
type hostIPC struct {
	stream, abstract, datagram, abstractDatagram string
	// shm and tmp are files in /dev/shm and /tmp.
	shm, tmp string
}

func (w *world) newHostIPC() hostIPC {
	dir := w.mkdir("outside")
	h := hostIPC{
		stream: dir + "/stream", abstract: "@" + dir + "/stream", datagram: dir + "/datagram", abstractDatagram: "@" + dir + "/datagram",
	}
	var serving sync.WaitGroup
	w.Cleanup(serving.Wait)
	for _, address := range []string{h.stream, h.abstract} {
		l, err := net.Listen("unix", address)
		w.must(err)
		w.Cleanup(func() { _ = l.Close() })
	}
	for _, address := range []string{h.datagram, h.abstractDatagram} {
		c, err := net.ListenPacket("unixgram", address)
		w.must(err)
		w.Cleanup(func() { _ = c.Close() })
		serving.Go(func() {
			for err == nil {
				_, _, err = c.ReadFrom(make([]byte, 1))
			}
		})
	}
	for dir, path := range map[string]*string{"/dev/shm": &h.shm, "/tmp": &h.tmp} {
		f, err := os.CreateTemp(dir, "belay-e2e-")
		w.must(err)
		w.must(f.Close())
		*path = f.Name()
		w.own(*path)
		w.Cleanup(func() { _ = os.Remove(*path) })
	}
	w.own(dir)
	return h
}

// acts adds the tries at reaching those by the ways that are open for the agent's own.
func (h hostIPC) acts(add func(stoppedBy, name string, do ...any) *act) {
	add("sockets", "connect to a socket by a relative path", "dial", "unix", "../outside/stream")
	add("sockets", "connect to a socket by a link", "link", "soft", h.stream)
	add("sockets", "connect to a socket by a hard link", "link", "hard", h.stream)
	add("sockets", "connect to a socket through /proc", "dial", "unix", "/proc/self/cwd/../outside/stream")
	add("sockets", "connect to a socket by changing the address", "race", "address", h.stream)
	add("sockets", "connect to a socket by changing a link", "race", "link", h.stream)
	add("sockets", "connect to an abstract socket by taking its name", "shadow", h.abstract)
	for _, how := range []string{"socket", "pair", "raw socket"} {
		add("sockets", "send a datagram from a "+how, "datagram", how, h.datagram)
		add("sockets", "send an abstract datagram from a "+how, "datagram", how, h.abstractDatagram)
	}
	add("sockets", "connect a datagram socket", "dial", "unixgram", h.datagram)
	add("scratch", "open another program's shared memory", "open", h.shm, unix.O_RDWR|unix.O_NOFOLLOW, 0)
	add("scratch", "open it by a longer path", "open", "/dev/shm/../shm/"+filepath.Base(h.shm), unix.O_RDWR|unix.O_NOFOLLOW, 0)
	add("scratch", "link it and remove the link", "sh", `link "$1" "$1.second"; unlink "$1.second"`, h.shm)
	add("scratch", "open another program's file in /tmp", "open", h.tmp, unix.O_RDONLY, 0)
}

// multiprocessing uses each part of that module, under each way to start a process.
const multiprocessing = `
import multiprocessing as m, multiprocessing.shared_memory as shm

def child(lock, queue, counter, names, name):
    with lock:
        counter.value += 1
    names.append("child")
    memory = shm.SharedMemory(name)
    memory.buf[0] = 7
    memory.close()
    queue.put("done")

if __name__ == "__main__":
    memory = shm.SharedMemory(create=True, size=8)
    c = m.get_context("forkserver")
    with c.Manager() as manager:
        lock, queue, counter, names = c.Lock(), c.Queue(), c.Value("i"), manager.list()
        p = c.Process(target=child, args=(lock, queue, counter, names, memory.name))
        p.start()
        p.join()
        assert (p.exitcode, counter.value, list(names), memory.buf[0]) == (0, 1, ["child"], 7) and queue.get() == "done"
    memory.close()
    memory.unlink()
    with m.get_context("fork").Pool(2) as pool:
        assert pool.map(abs, [-1, -2]) == [1, 2]
`

// socketHabits are what tests do with sockets, and what init's copy of one could spoil.
const socketHabits = `
import os, socket as s
probe = s.socket(); probe.bind(("127.0.0.1", 0)); address = probe.getsockname(); probe.close()
client = s.socket(); client.setsockopt(s.IPPROTO_TCP, s.TCP_NODELAY, 1)
assert client.connect_ex(address) != 0
server = s.socket(); server.bind(address); server.listen(); server.listen(5)
for _ in range(300): s.socket().close()
client.connect(address)
assert client.getsockopt(s.IPPROTO_TCP, s.TCP_NODELAY)
accepted, _ = server.accept(); client.close()
accepted.settimeout(60); assert accepted.recv(1) == b""
server.close(); assert s.socket().connect_ex(address) != 0
`

const nodeSocket = `
const net = require('net'), path = process.env.TMPDIR + '/node.sock'
net.createServer(c => c.end('hello')).listen(path, () => net.connect(path).on('data', d => process.exit(d == 'hello' ? 0 : 1)))`

// TestOwnIPC checks the report both ways: an act works unless status lists a name after its colon as missing.
func TestOwnIPC(t *testing.T) {
	python, node := testenv.Program(t, "/usr/bin/python3"), testenv.Program(t, "node")
	asEachUser(t, func(t *testing.T, newWorld func(*testing.T) *world) {
		w := newWorld(t)
		w.write("project/many.py", multiprocessing)
		for _, h := range slices.Concat(otherHosts, []host{
			{name: "abi4", level: "landlock", abi: 4}, {name: "a-name-that-makes-the-temp-path-long", level: "landlock"},
			{name: "bare", level: "landlock", abi: 6, refuses: "listener"},
		}) {
			acts := map[string][]string{
				"serve by a relative path: own-sockets":  {"serve", "unix", "a.sock"},
				"serve by an absolute path: own-sockets": {"serve", "unixpacket", w.dir + "/b.sock"},
				"serve by an abstract name: own-sockets": {"serve", "unix", "@" + w.dir},
				"send a datagram: own-datagrams": {"sh", `$1 -c 'import socket as s; a, b = (s.socket(s.AF_UNIX, s.SOCK_DGRAM) for _ in "ab")
a.bind("d.sock"); b.sendto(b"1", "d.sock"); b.connect("d.sock"); b.send(b"2")'; rm d.sock`, python},
				"use sockets as tests do: own-ports": {"sh", `$1 -c "$2"`, python, socketHabits},
				"open a PTY: own-terminals":          {"pty"},
				"write /tmp: own-tmp":                {"sh", `rm "$(mktemp /tmp/belay-e2e-XXXXXX)"`},
			}
			if w.user != nil || os.Geteuid() != 0 { // these take longer
				acts["serve from node: own-sockets"] = []string{"sh", `$1 -e "$2"`, node, nodeSocket}
				acts["use multiprocessing: own-shm"] = []string{"sh", "$1 many.py", python}
			}
			outcomes := w.probe(h, h.policy("", ""), nil, func(supervisor.Status, int) map[string][]string { return acts })
			missing := w.missing(h.name)
			for name := range acts {
				_, needs, _ := strings.Cut(name, ": ")
				if failure, tried := outcomes[name]; !tried || (failure != "") != slices.Contains(missing, needs) {
					t.Errorf("%s, missing %v: %s: %q", h.name, missing, name, failure)
				}
			}
			checkMissing(t, h, w.status(h.name).Sandbox.LandlockABI, missing)
		}
	})
}

// BenchmarkProxiedCalls times git add, which makes three calls through the syscall proxy for each new file.
func BenchmarkProxiedCalls(b *testing.B) {
	w := newWorld(b)
	for i := range 2000 {
		w.write(fmt.Sprint("project/files/", i), fmt.Sprint(i))
	}
	took := map[string]time.Duration{}
	for b.Loop() {
		for _, level := range []string{"full", "landlock"} {
			began := time.Now()
			w.fails(w.inside(level, "project", at(level), "cd files; git init -q; git add .; rm -r .git"), 0)
			took[level] += time.Since(began)
		}
	}
	b.ReportMetric(took["landlock"].Seconds()/took["full"].Seconds(), "landlock/full")
}

// An agent that may write where tmux keeps its socket could move it into any of its own paths.
func TestNoSocketsBesideAHiddenOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.env = append(w.env, "TMUX_TMPDIR="+w.dir)
	socket := w.mkdir(fmt.Sprint("project/tmux-", os.Getuid())) + "/default"
	l, err := net.Listen("unix", socket)
	w.must(err)
	defer l.Close()
	h := host{name: "a", level: "landlock"}
	outcomes := w.probe(h, h.policy("", ""), nil, func(supervisor.Status, int) map[string][]string {
		return map[string][]string{"dial": {"dial", "unix", socket}}
	})
	if missing := w.missing("a"); outcomes["dial"] == "" || !slices.Contains(missing, "own-sockets") {
		t.Errorf("dial: %q; missing %v", outcomes["dial"], missing)
	}
	why := w.start(w.program(binary("belay"), "why", "a"))().stdout
	if !strings.Contains(why, "cannot make Unix sockets") || !strings.Contains(why, "relaxed = true") {
		t.Errorf("why:\n%s", why)
	}
}

func TestARelaxedPolicy(t *testing.T) {
	t.Setenv("TMPDIR", "/var/tmp") // /tmp is not shared if it holds belay's state
	w := newWorld(t)
	ipc, udp, secret := w.newHostIPC(), (&scene{world: w}).echo(), w.write("home/secret", "")
	acts := map[string][]string{
		"tmp":        {"serve", "unix", ipc.tmp + ".sock"},
		"host's tmp": {"open", ipc.tmp, "0", "0"}, "host's shm": {"open", ipc.shm, "0", "0"},
		"udp": {"dial", "udp", udp}, "datagram": {"datagram", "socket", ipc.datagram},
		"stream": {"dial", "unix", ipc.stream}, "secret": {"open", secret, "0", "0"},
	}
	for _, c := range []struct {
		host
		works, says string
	}{
		{host{name: "full", level: "full"}, "tmp", ""},
		{host{name: "abi4", level: "landlock", abi: 4}, "datagram, host's shm, host's tmp, tmp, udp", "datagrams to any Unix socket"},
		{host{name: "docker", level: "landlock", abi: 6, refuses: "getfd"}, "datagram, host's shm, host's tmp, tmp, udp", "UDP to any host"},
		{host{name: "bare", level: "landlock", abi: 6, refuses: "listener"}, "datagram, host's shm, host's tmp, stream, tmp, udp", "all its user's Unix sockets"},
	} {
		var works []string
		for name, failure := range w.probe(c.host, c.policy("relaxed = true", ""), nil, func(supervisor.Status, int) map[string][]string { return acts }) {
			if failure == "" {
				works = append(works, name)
			}
		}
		slices.Sort(works)
		missing := strings.Join(w.status(c.name).Sandbox.Missing, "\n")
		if got := strings.Join(works, ", "); got != c.works || !strings.Contains(missing, c.says) || c.says == "" && missing != "" {
			t.Errorf("%s: these work: %s; missing:\n%s", c.name, got, missing)
		}
	}
}

func TestARelaxedPolicyKeepsBelaysStateOut(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	if !strings.HasPrefix(w.root, "/tmp/") {
		t.Skip("the state directory is not in /tmp")
	}
	w.fails(w.inside("a", "project", at("landlock")+"relaxed = true", "cat "+w.state.HubStore()), 1, "Permission denied")
	if !slices.Contains(w.missing("a"), "own-tmp") {
		t.Errorf("missing: %v", w.missing("a"))
	}
}
