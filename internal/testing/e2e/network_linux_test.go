package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/testenv"
)

// greetThenEcho is a server that speaks first, and answers once the client has finished.
func greetThenEcho(c net.Conn, greeting string) {
	defer c.Close()
	fmt.Fprintln(c, greeting)
	said, _ := io.ReadAll(c)
	_, _ = c.Write(said)
}

// everyHost sets an operator's proxy that plays each host itself: it gives the target's name, and then echoes.
func (w *world) everyHost() *site {
	proxy := w.site(func(rw http.ResponseWriter, r *http.Request) {
		if c, _, err := http.NewResponseController(rw).Hijack(); err == nil {
			_, _ = io.WriteString(c, "HTTP/1.1 200 OK\r\n\r\n")
			greetThenEcho(c, r.Host)
		}
	})
	w.env = append(w.env, "HTTPS_PROXY=http://"+proxy.address)
	return proxy
}

func TestAProgramNeedsNoProxySetting(t *testing.T) {
	python := testenv.Program(t, "/usr/bin/python3")
	if t.Parallel(); !isolated(t) {
		return
	}
	w := newWorld(t)
	if os.Geteuid() == 0 {
		w.user = &syscall.Credential{Uid: ordinaryUID, Gid: ordinaryUID}
		w.own(w.root)
	}
	proxy := w.everyHost()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	w.must(err)
	defer l.Close()
	go func() {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			greetThenEcho(c, "host")
		}
	}()
	script, err := os.ReadFile("testdata/transparent.py")
	w.must(err)
	w.write("project/transparent.py", string(script))
	policy := fmt.Sprintf("[network]\nallow = ['git.test:22', '*.wild.test', '192.0.2.5:5432', %q]\n", l.Addr())
	r := w.inside("a", "project", at("full")+policy, fmt.Sprint(python, " transparent.py ", l.Addr().(*net.TCPAddr).Port))
	if r.stdout != "done\n" {
		t.Fatalf("exit %d\n%s%s", r.code, r.stdout, r.stderr)
	}
	slices.Sort(proxy.asked)
	proxy.asked = slices.Compact(proxy.asked)
	w.checkAsked(proxy, "CONNECT 192.0.2.5:5432", "CONNECT a.b.wild.test:443", "CONNECT git.test:22")
	w.contains(w.belay("policy", "suggest", "a"), `"unlisted.test",`, `"git.test:443",`, `"192.0.2.6:5432",`)
}

func TestAHostThatAllowsNoRedirectorSaysSo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	listed, other := w.site(greet), w.site(greet)
	h := host{name: "a", level: "full", refuses: "getfd"}
	got := w.probe(h, h.policy("", fmt.Sprintf("allow = [%q]", listed.address)), nil, func(run.Status, int) map[string][]string {
		return map[string][]string{"listed": {"dial", "tcp", listed.address}, "other": {"dial", "tcp", other.address}}
	})
	if missing := w.missing("a"); got["listed"] != "" || got["other"] == "" || !slices.Contains(missing, "no-proxy") {
		t.Errorf("the calls gave %q, and %v is missing", got, missing)
	}
}

// Many hosts have a link there, to a file that the sandbox lacks, and replace it on each new network.
func TestTheSandboxKeepsItsOwnResolvConf(t *testing.T) {
	if t.Parallel(); os.Geteuid() != 0 {
		testenv.Missing(t, "root")
	}
	w := newWorld(t)
	etc := w.mkdir("etc")
	w.sh("cd " + etc + "; ln -s ../run/absent/resolv.conf .; touch shadow; chmod 600 shadow")
	const script = `cat /etc/resolv.conf; touch started; until [ -e replaced ]; do sleep 0.02; done
		until grep 198.18 /etc/resolv.conf; do sleep 0.02; done 2>/dev/null`
	wait := w.start(w.program(testenv.Program(t, "unshare"), "-m", "sh", "-ec", `mount --bind "$0" /etc; exec "$@"`, etc,
		"belay", "run", "--", "sh", "-c", script))
	w.eventually("the agent to start", func() bool { return w.has("started") })
	w.sh("echo nameserver 192.0.2.1 > new; mv new " + etc + "/resolv.conf; touch replaced")
	if r := wait(); r.stdout != strings.Repeat("nameserver 198.18.0.53\n", 2) {
		t.Errorf("%+v", r)
	}
}

// callerScript connects to each target that it is sent: directly at level full, and below that through the proxy.
const callerScript = `while read -r id to; do
	got=$(
		if [ "$HOME" = /home/agent ]; then
			exec 3<>/dev/tcp/${to/://} && head -1 <&3
		else
			door=${BELAY_DOOR#http://}; exec 3<>/dev/tcp/${door/://}
			printf 'CONNECT %s HTTP/1.1\r\nProxy-Authorization: Basic %s\r\n\r\n' $to $(printf belay:$BELAY_TOKEN | base64) >&3
			head -3 <&3 | grep -x $to
		fi 2>/dev/null)
	echo "$id ${got:-refused}" >> calls
done`

func (w *world) spawnCaller(name string, flags ...string) {
	w.spawn(name, w.on("builtin"), flags, []string{"--", "bash", "-c", callerScript})
}

// call has such an agent connect, and returns what waits for the outcome.
func (w *world) call(name, target string) (expect func(reached bool)) {
	id := strconv.FormatInt(time.Now().UnixNano(), 36)
	w.waitFor(name, "idle")
	w.belay("send", name, id+" "+target)
	return func(reached bool) {
		w.Helper()
		w.eventually("the call to "+target, func() bool { return strings.Contains(w.file("calls"), id) })
		if got := strings.Contains(w.file("calls"), id+" "+target); got != reached {
			w.Fatalf("%s reached %s: %v, want %v", name, target, got, reached)
		}
	}
}

func TestAllowLastsAndLaundersNothing(t *testing.T) {
	eachLevelAlone(t, func(w *world, level string) {
		w.everyHost()
		text := at(level) + "[network]\nallow = [\n  'old.test', # keep me\n]\n"
		file := w.write("project/p.toml", text)
		w.spawnCaller("a", "--policy", file)
		w.spawnCaller("b", "--policy", file)
		w.call("a", "now.test:22")(false)
		w.belay("allow", "a", "now.test:22")
		w.call("a", "now.test:22")(true)
		w.call("b", "now.test:22")(false)

		// The file is in their directory, so this edit may be an agent's.
		text = strings.Replace(text, "allow = [", "allow = [ 'planted.test',", 1)
		w.write("project/p.toml", text)
		w.fails(w.try("allow", "a", "kept.test:22", "--always"), 0, file, "not applied", "planted.test")
		if want := strings.Replace(text, "keep me\n", "keep me\n  \"kept.test:22\",\n", 1); w.file("p.toml") != want {
			w.Errorf("the file is now:\n%s", w.file("p.toml"))
		}
		w.call("b", "kept.test:22")(true)
		w.must(syscall.Kill(w.overview().SupervisorPID, syscall.SIGKILL))
		w.belay("restart", "a", "--grace", "0")
		w.call("a", "now.test:22")(true)
		w.call("a", "kept.test:22")(true)
		w.call("a", "planted.test:443")(false)
		w.contains(w.belay("receipt", "a"), "now.test:22")
		if level == "full" {
			w.contains(w.belay("exec", "a", "--", "bash", "-c", "head -1 </dev/tcp/now.test/22"), "now.test:22")
		}

		w.belay("stop", "a", "--grace", "0")
		w.belay("stop", "b", "--grace", "0")
		w.fails(w.try("allow", "a", "late.test"), 1, "has ended", "--always")
		w.belay("allow", "a", "late.test", "--always")
		r := w.try("run", "--policy", file, "--", "true")
		if w.fails(r, 125, "planted.test"); strings.Contains(r.stderr, "kept.test") || strings.Contains(r.stderr, "late.test") {
			w.Errorf("consent is asked for the operator's own rule:\n%s", r.stderr)
		}

		// An agent can reach neither the supervisor nor the command.
		script := fmt.Sprintf("BELAY_STATE=%s belay allow c own.test --always", w.state)
		if r := w.inside("c", "project", at(level), script); r.code == 0 || len(events[*run.Allowed](w, "c")) > 0 {
			w.Errorf("an agent allowed itself a host:\n%s", r.stderr)
		}
	})
}

func TestAllowNeedsNoPolicyFileAndOpensALoopbackPortAtOnce(t *testing.T) {
	testenv.Program(t, "curl")
	if t.Parallel(); !isolated(t) {
		return
	}
	w := newWorld(t)
	w.everyHost()
	host := w.site(greet)
	w.spawnCaller("a")
	w.fails(w.try("allow", "a", "5432"), 2, "5432")
	w.fails(w.try("allow", "a", "pkg.test:22", "--always"), 0, w.path("home/.config/belay/policy.toml"))
	w.call("a", "pkg.test:22")(true)
	w.spawnCaller("later")
	w.call("later", "pkg.test:22")(true)

	for _, level := range []string{"full", "landlock"} {
		script := fmt.Sprintf("curl -s %[1]s || echo shut; read go; curl -sS %[1]s/now; read go", host.address)
		w.spawn(level, w.on("builtin"), w.policy(at(level)), []string{"--", "sh", "-c", script})
		w.waitText(level, "shut")
		w.belay("allow", level, host.address)
		w.belay("keys", level, "Enter")
		w.waitText(level, "hello /now")
		w.belay("stop", level, "--grace", "0")
	}
}

func TestAskWaitsOnlyWhileTopIsWatching(t *testing.T) {
	eachLevelAlone(t, func(w *world, level string) {
		w.everyHost()
		file := w.write("p.toml", at(level)+"[network]\nask = true\n")
		w.spawnCaller("a", "--policy", file)
		w.call("a", "alone.test:22")(false)
		if asked := events[*run.Asked](w, "a"); len(asked) > 0 {
			w.Errorf("it asked with nobody there: %v", asked)
		}
		d := w.desk(100, 30)
		d.press("belay top", "Enter")
		d.sees("alone.test:22")
		answer := func(target, key string, reached bool) {
			expect := w.call("a", target)
			d.sees("a wants to reach " + target)
			w.contains(w.belay("status", "a"), "belay allow a "+target)
			w.eventually("the answer", func() bool { // a key counts only once the question could be read
				d.press(key)
				return len(w.status("a").Asking) == 0
			})
			expect(reached)
		}
		answer("once.test:22", "y", true)
		answer("always.test:22", "Y", true)
		answer("never.test:22", "n", false)
		w.call("a", "never.test:22")(false)
		answer("left.test:22", "q", false)
		var answers []string
		for _, e := range events[*run.Answered](w, "a") {
			answers = append(answers, string(e.Answer))
		}
		w.contains(strings.Join(answers, " "), "allowed allowed refused unattended")
		if text := w.sh("cat " + file); !strings.Contains(text, "always.test:22") || strings.Contains(text, "once.test") {
			w.Errorf("the policy is:\n%s", text)
		}
	})
}

// BenchmarkTransparentDownload has curl fetch 1 GB from this process, in turn directly and from inside a sandbox.
func BenchmarkTransparentDownload(b *testing.B) {
	const size, rounds = 1 << 30, 7
	curl := testenv.Program(b, "curl")
	block := make([]byte, 1<<20)
	serve := http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Content-Length", strconv.Itoa(size))
		for range size / len(block) {
			_, _ = rw.Write(block)
		}
	})
	for name, start := range map[string]func(http.Handler) *httptest.Server{"http": httptest.NewServer, "https": httptest.NewTLSServer} {
		b.Run(name, func(b *testing.B) {
			w := newWorld(b)
			server := start(serve)
			defer server.Close()
			// An allowed loopback port takes the same path as a name, and needs no name server outside.
			policy := at("full") + fmt.Sprintf("[network]\nallow = [%q]\n", server.Listener.Addr())
			fetch := curl + " -fsSk --noproxy '*' -o /dev/null -w '%{speed_download}' " + server.URL
			var direct, inside []float64
			for range rounds {
				direct = append(direct, decode[float64](w, w.sh(fetch)))
				inside = append(inside, decode[float64](w, w.inside("a", "project", policy, fetch).stdout))
			}
			slices.Sort(direct)
			slices.Sort(inside)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(inside[rounds/2]/1e6, "MB/s")
			b.ReportMetric(inside[rounds/2]/direct[rounds/2], "x-direct")
		})
	}
}
