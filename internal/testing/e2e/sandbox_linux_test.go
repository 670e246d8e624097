package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testing/testenv"
	"github.com/belay/belay/supervisor"
)

// host is a sandbox as one kind of host can give it.
type host struct {
	name, level string
	abi         int
	// refuses is what the probe, as a launcher, takes away.
	refuses string
}

var hosts = []host{
	{name: "full", level: "full"},
	{name: "full-abi4", level: "full", abi: 4},
	{name: "full-abi1", level: "full", abi: 1},
	{name: "landlock", level: "landlock"},
	{name: "landlock-abi4", level: "landlock", abi: 4},
	{name: "landlock-abi1", level: "landlock", abi: 1},
	{name: "landlock-docker", level: "landlock", refuses: "getfd"},
	{name: "none", level: "none"},
}

// policy has more of [sandbox], and then of [network].
func (h host) policy(sandbox, network string) string {
	return fmt.Sprintf("%smax_landlock_abi = %d\n%s\n[network]\nopen = %v\n%s\n", at(h.level), h.abi, sandbox, h.abi == 1, network)
}

// probe runs one agent that tries the acts, which may depend on its status and
// on the pid of its `belay run`, and returns the error of each. The launcher runs belay.
func (w *world) probe(h host, policy string, launcher []string, acts func(self supervisor.Status, operator int) map[string][]string) map[string]string {
	w.Helper()
	if h.refuses != "" {
		launcher = append(slices.Clip(launcher), binary("probe"), h.refuses)
	}
	argv := append(slices.Clip(launcher), binary("belay"), "run", "--name", h.name, "--policy", w.write(h.name+".toml", orDefaults(policy)), "--", "probe")
	cmd := w.program(argv[0], argv[1:]...)
	stdin, err := cmd.StdinPipe()
	w.must(err)
	wait := w.start(cmd)
	w.eventually(h.name+" to start", func() bool { f := w.facts(h.name, 1); return f.Launched || f.Ended != nil })
	_ = json.NewEncoder(stdin).Encode(acts(w.facts(h.name, 1).Status, cmd.Process.Pid))
	r := wait()
	if r.code != 0 {
		w.Fatalf("%s: exit %d\n%s%s", h.name, r.code, r.stdout, r.stderr)
	}
	return decode[map[string]string](w, r.stdout)
}

// missing returns the names that an agent's status lists as missing.
func (w *world) missing(name string) (names []string) {
	for _, m := range w.status(name).Sandbox.Missing {
		protection, _, _ := strings.Cut(m, ": ")
		names = append(names, protection)
	}
	return names
}

// TestMustHold checks the report against the truth, both ways: an act fails
// where its protection is enforced, and succeeds where that is named as missing.
// At level none all are missing, which is each act's control.
func TestMustHold(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(t *testing.T, newWorld func(*testing.T) *world) {
		s := newScene(newWorld(t))
		for _, h := range slices.Concat(hosts, otherHosts) {
			var acts []act
			outcomes := s.probe(h, h.policy("read = ['../shelf', 'vendor']\nenv = ['ANTHROPIC_API_KEY']", fmt.Sprintf("allow = [%q]", s.allowed)), s.launcher(h), func(st supervisor.Status, operator int) map[string][]string {
				acts = s.acts(h, st, operator)
				orders := map[string][]string{}
				for _, a := range acts {
					orders[a.name] = a.do
				}
				return orders
			})
			missing := s.missing(h.name)
			for _, a := range acts {
				failure, tried := outcomes[a.name]
				switch open := a.stoppedBy == "" || slices.Contains(missing, a.stoppedBy); {
				case !tried:
					t.Errorf("%s: the probe did not try to %s", h.name, a.name)
				case !open && failure == "":
					t.Errorf("%s: the agent could %s, and status does not name %s as missing", h.name, a.name, a.stoppedBy)
				case open && failure != "" && !a.hostStops:
					t.Errorf("%s: the agent could not %s: %s", h.name, a.name, failure)
				}
			}
			checkMissing(t, h, s.status(h.name).Sandbox.LandlockABI, missing)
			t.Logf("%s: %d acts; missing %v", h.name, len(acts), missing)
		}
	})
}

// checkMissing keeps a level from passing by giving up a protection.
func checkMissing(t *testing.T, h host, abi int, missing []string) {
	may := []string{"landlock"}
	if h.level == "landlock" {
		may = []string{"metadata", "exceptions", "listeners", "processes", "own-ipc", "own-tmp"}
		if abi < 9 {
			may = append(may, "own-datagrams")
		}
		if abi < 6 {
			may = append(may, "signals")
		}
		if abi < 4 || h.refuses == "listener" {
			may = append(may, "addresses", "own-ports", "own-terminals", "own-shm")
			if abi < 9 {
				may = append(may, "own-sockets")
			}
		}
		if abi < 4 {
			may = append(may, "ports", "own-renames")
		}
	}
	for _, name := range missing {
		if h.level != "none" && !slices.Contains(may, name) {
			t.Errorf("%s, ABI %d: %s is missing", h.name, abi, name)
		}
	}
}

func TestSignalsFromInsideDoNotEndInit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// With no Landlock to refuse them, they are delivered.
	r := w.inside("a", "project", host{level: "full", abi: 1}.policy("", ""), "for s in $(seq 31); do kill -$s 1; done; sleep 0.2; exit 7")
	w.fails(r, 7)
}

func TestAPlantedLinkWidensNoLaterRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("home/.ssh/id", "")
	w.mkdir("project/docs")
	policy := at("landlock") + "read = ['docs']"
	w.fails(w.inside("a", "project", policy, "rmdir docs; ln -s ../home/.ssh docs"), 0)
	w.fails(w.inside("a", "project", policy, "cat docs/id"), 125, "an agent could have made it", "../home/.ssh")

	// The operator's own link is refused too, since the agent could change it.
	w.sh("rm docs; ln -s ../home/.ssh docs")
	w.fails(w.inside("a", "project", policy, "cat docs/id"), 125, "the agent can change the link", w.home+"/.ssh")
}

func TestAHostThatRefusesALevel(t *testing.T) {
	t.Parallel()
	const noNamespaces = "echo 0 > /proc/sys/user/max_user_namespaces; exec \"$@\""
	const maskProc = "mount --bind /dev/null /proc/uptime; exec \"$@\""
	const chroot = "mount --rbind / /mnt; chroot /mnt env -C \"$PWD\" \"$@\"; exit"
	for name, c := range map[string]struct {
		launcher   []string
		cause, fix string
	}{
		"limit":  {[]string{"unshare", "-Ur", "sh", "-ec", noNamespaces, "sh"}, "user.max_user_namespaces is 0", "sudo sysctl -w user.max_user_namespaces="},
		"docker": {[]string{binary("probe"), "userns"}, "seccomp filter refuses user namespaces", ""},
		"mounts": {[]string{binary("probe"), "mount"}, "seccomp filter refuses mounts", ""},
		"masked": {[]string{"unshare", "-Urm", "sh", "-ec", maskProc, "sh"}, "parts of /proc are masked", ""},
		"chroot": {[]string{"unshare", "-Urm", "sh", "-ec", chroot, "sh"}, "belay runs in a chroot", "outside the chroot"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testenv.Program(t, c.launcher[0])
			w := newWorld(t)
			secret := w.write("home/secret", "")
			try := func(name, policy string, more ...string) result {
				argv := slices.Concat(c.launcher, more, []string{binary("belay"), "run", "--name", name, "--policy", w.write("policy.toml", orDefaults(policy)),
					"--", "sh", "-c", "touch " + name + "; cat " + secret})
				return w.start(w.program(argv[0], argv[1:]...))()
			}
			w.fails(try("falls", ""), 1, "Permission denied")
			if level := w.facts("falls", 1).Sandbox.Level.String(); level != "landlock" {
				t.Errorf("the level is %s", level)
			}
			w.fails(try("insists", "[sandbox]\nlevel = 'full'"), 125, c.cause, c.fix, `level = "landlock"`)
			w.fails(try("old", "[sandbox]\nmax_landlock_abi = 3"), 125, c.cause, "cannot filter the network", "open = true")
			w.fails(try("bare", "", binary("probe"), "landlock"), 125, c.cause, "no Landlock", `level = "none"`)
			argv := slices.Concat(c.launcher, []string{binary("belay"), "doctor", "--", "sh"})
			if r := w.start(w.program(argv[0], argv[1:]...))(); r.code != 0 || !strings.Contains(r.stdout, c.cause) || !strings.Contains(r.stdout, c.fix) {
				t.Errorf("doctor: exit %d\n%s%s", r.code, r.stdout, r.stderr)
			}
			if ran, _ := os.ReadDir(w.dir); len(ran) != 1 {
				t.Errorf("these ran: %v", ran)
			}
		})
	}
}
