package e2e

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/fakes/herdr"
	"github.com/belay/belay/internal/testing/testenv"
)

var allCLIs = flag.Bool("all-clis", false, "also test the real gemini, opencode and pi")

const (
	// clisVariable names a directory with the CLIs, and with the node that they
	// need. They are never taken from PATH, where they would be the developer's own.
	clisVariable = "BELAY_TEST_CLIS"
	// isolatedVariable is set in a test that runs in a network namespace of its own.
	isolatedVariable = "BELAY_TEST_ISOLATED"
	dummyKey         = "sk-dummy-for-the-mock-model-and-no-other"
)

// realCLI is how to point a coding agent at the mock model. %s is the mock's URL.
type realCLI struct {
	name  string
	extra bool
	env   []string
	// flags are belay's, and args the program's.
	flags, args []string
	// asks is set if, with these arguments, it asks before it removes a directory.
	asks bool
}

var (
	anthropicEnv = []string{"ANTHROPIC_API_KEY=" + dummyKey, "ANTHROPIC_BASE_URL=%s"}
	openAIEnv    = []string{"OPENAI_API_KEY=" + dummyKey, "OPENAI_BASE_URL=%s/v1"}
	geminiEnv    = []string{"GEMINI_API_KEY=" + dummyKey, "GOOGLE_GEMINI_BASE_URL=%s"}
)

var (
	claude   = realCLI{name: "claude", env: anthropicEnv, args: []string{"--permission-mode", "manual", "--allowedTools", "Bash(touch made*)", "Bash(sh look)"}, asks: true}
	codex    = realCLI{name: "codex", env: openAIEnv, args: []string{"-a", "on-request"}, asks: true}
	gemini   = realCLI{name: "gemini", extra: true, env: geminiEnv, args: []string{"--policy", "gemini.toml"}, asks: true}
	opencode = realCLI{name: "opencode", extra: true, env: anthropicEnv, flags: []string{"--env", `OPENCODE_PERMISSION={"bash":{"rm *":"ask"}}`}, asks: true}
	pi       = realCLI{name: "pi", extra: true, env: openAIEnv}

	realCLIs = []realCLI{claude, codex, gemini, opencode, pi}
)

const geminiPolicy = `[[rule]]
toolName = "run_shell_command"
commandPrefix = "touch"
decision = "allow"
priority = 100
`

// isolated reports whether the test is in a network namespace of its own. If
// not, it runs the test again in one, and the caller is to return.
func isolated(t testing.TB) bool {
	if os.Getenv(isolatedVariable) != "" {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
		lo, _ := unix.NewIfreq("lo")
		if lo.SetUint16(unix.IFF_UP); err != nil || unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo) != nil {
			t.Fatal("cannot bring the loopback up")
		}
		return true
	}
	pattern := "^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
	cmd := exec.Command(os.Args[0], "-test.run", pattern, fmt.Sprint("-all-clis=", *allCLIs))
	b, isBenchmark := t.(*testing.B)
	if isBenchmark {
		cmd = exec.Command(os.Args[0], "-test.run", "^$", "-test.bench", pattern, "-test.benchtime", "1x")
	}
	cmd.Env = []string{
		isolatedVariable + "=1", binariesVariable + "=" + binaries, "CI=true",
		"PATH=" + os.Getenv("PATH"), clisVariable + "=" + os.Getenv(clisVariable),
		rustVariable + "=" + os.Getenv(rustVariable), herdr.Variable + "=" + os.Getenv(herdr.Variable),
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNET}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: unix.CLONE_NEWNET | unix.CLONE_NEWUSER, AmbientCaps: []uintptr{unix.CAP_NET_ADMIN},
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
		}
	}
	if out, err := cmd.CombinedOutput(); cmd.Process == nil {
		testenv.Missing(t, "a network namespace: "+err.Error())
	} else if err != nil {
		t.Errorf("%v\n%s", err, out)
	} else if isBenchmark {
		reportAgain(b, string(out))
	}
	return false
}

// withCLI runs a test in a network namespace, in a world whose environment
// leads the CLI to a mock model. If it fails, each agent's state and trace are logged.
func withCLI(t *testing.T, c realCLI, variant string, test func(w *world)) {
	t.Run(c.name+"/"+variant, func(t *testing.T) {
		if testing.Short() {
			t.Skip("too slow for -short")
		}
		if c.extra && !*allCLIs {
			t.Skip("needs -all-clis")
		}
		c.need(t)
		if t.Parallel(); !isolated(t) {
			return
		}
		w := c.newWorld(t)
		defer func() {
			if !w.Failed() {
				return
			}
			agents, _ := w.state.Agents()
			for _, agent := range agents {
				name := agent.Name()
				w.Log(w.try("status", name, "--explain").stdout, w.try("read", name).stdout)
				w.Log(w.try("inspect", name, "trace").stdout)
			}
		}()
		test(w)
	})
}

func (c realCLI) need(t testing.TB) {
	holds := func(dir string) bool { _, err := os.Stat(filepath.Join(dir, c.name)); return err == nil }
	if !slices.ContainsFunc(filepath.SplitList(os.Getenv(clisVariable)), holds) {
		testenv.Missing(t, c.name+" in $"+clisVariable)
	}
}

// newWorld is for an isolated test, which has its process to itself.
func (c realCLI) newWorld(t testing.TB) *world {
	_ = os.Setenv("PATH", os.Getenv(clisVariable)+":"+filepath.Dir(testenv.Program(t, "go"))+":/usr/local/bin:/usr/bin:/bin")
	w := newWorld(t)
	url := w.mockModel()
	for _, entry := range c.env {
		w.env = append(w.env, strings.ReplaceAll(entry, "%s", url))
	}
	return w
}

func (w *world) mockModel() (url string) {
	script, err := filepath.Abs("testdata/mock-model.js")
	w.must(err)
	cmd := exec.Command(testenv.Program(w.TB, "node"), script, "--port", "0", "--log", "mock.log")
	cmd.Dir, cmd.Env = w.TempDir(), []string{}
	w.mockLog = filepath.Join(cmd.Dir, "mock.log")
	out, err := cmd.StdoutPipe()
	w.must(err)
	w.must(cmd.Start())
	w.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	line, err := bufio.NewReader(out).ReadString('\n')
	w.must(err)
	return strings.TrimSpace(strings.TrimPrefix(line, "listening on "))
}

// modelCall is a line of the mock's log.
type modelCall struct {
	Route, Key string
	Tools, Len int
	AfterTool  bool
	Head, Tail string
	Marks      []string
	Usage      run.Usage
}

func (w *world) modelCalls() (calls []modelCall) {
	log, _ := os.ReadFile(w.mockLog)
	for line := range strings.Lines(string(log)) {
		calls = append(calls, decode[modelCall](w, line))
	}
	return calls
}

// turns returns the model calls that began a turn with a prompt that starts so.
func (w *world) turns(start string) []modelCall {
	return slices.DeleteFunc(w.modelCalls(), func(call modelCall) bool {
		return call.Tools == 0 || call.AfterTool || !strings.Contains(call.Head, start)
	})
}

func TestRealCLIs(t *testing.T) {
	t.Parallel()
	for _, c := range realCLIs {
		for _, substrate := range []string{"tmux", "builtin"} {
			withCLI(t, c, substrate, func(w *world) { w.converse(c, substrate) })
		}
	}
}

// prompt sends text to a real CLI, and returns the verdict, which proves that it went in. While the CLI is loading or
// the machine is busy, its hook can come too late to make that verdict an acknowledgement.
func (w *world) prompt(name, text string) run.Verdict {
	w.Helper()
	r := w.send(name, text)
	if r.Verdict != run.Submitted {
		w.verdict(r, run.Acknowledged)
	}
	return r.Verdict
}

// promptUntilAcknowledged repeats a prompt whose hook came late. Only the hook shows which text the CLI took.
func (w *world) promptUntilAcknowledged(name, text string) {
	w.Helper()
	for range 5 {
		if w.prompt(name, text) == run.Acknowledged {
			return
		}
	}
	w.Fatalf("%s never acknowledged %.80q", name, text)
}

// converse takes a CLI through two prompts, a dialog, a restart and a kill.
func (w *world) converse(c realCLI, substrate string) {
	w.write("project/gemini.toml", geminiPolicy)
	w.spawn("dev", w.on(substrate), c.flags, []string{"--", c.name}, c.args)
	st := w.waitFor("dev", "idle")
	if st.Harness != c.name || st.Sandbox.Level.String() != "full" || st.Inferred {
		w.Fatalf("the run is %+v", st)
	}

	atRest := len(events[*run.Observed](w, "dev"))
	w.prompt("dev", "Short [slow 2] [run touch made-by-tool]")
	if w.waitFor("dev", "idle"); !w.has("made-by-tool") {
		w.Fatal("it is idle, and its shell tool has written nothing")
	}
	working := func(e *run.Observed) bool { return e.State == lifecycle.Working }
	if !slices.ContainsFunc(events[*run.Observed](w, "dev")[atRest:], working) {
		w.Error("it was not seen to work in its turn")
	}

	long := paragraphs(20 << 10)
	verdict := w.prompt("dev", long)
	w.waitText("dev", "Mock reply")
	w.waitFor("dev", "idle")
	if short, got := w.turns("Short"), w.turns("Line 0 "); len(short) != 1 || len(got) != 1 || got[0].Len < len(long) || got[0].Len > len(long)+200 {
		w.Errorf("the model got %+v and %+v, want each once and %d characters", short, got, len(long))
	}

	if substrate == "builtin" {
		w.checkRealTurns()
	}

	if verdict != run.Acknowledged {
		w.promptUntilAcknowledged("dev", paragraphs(20<<10))
		w.waitFor("dev", "idle")
	}

	if c.asks {
		w.mkdir("project/doomed")
		w.prompt("dev", "Ask [run rm -rf doomed]")
		if st := w.waitFor("dev", "blocked"); st.Detail != "permission" {
			w.Errorf("the dialog is %q", st.Detail)
		}
		w.checkTurn(w.turnResult("dev"), run.Blocked, "Ask [run rm -rf doomed]", "-")
		w.verdict(w.send("dev", "please do", "--timeout", "1s"), run.NotTyped, "dialog")
		if !w.has("doomed") {
			w.Error("the send approved the command")
		}
		w.belay("keys", "dev", "Enter")
		w.eventually("the approved command", func() bool { return !w.has("doomed") })
		w.waitFor("dev", "idle")
	}
	w.checkProofs("dev")

	// A restart goes on with the conversation.
	w.belay("restart", "dev")
	st = w.waitFor("dev", "idle")
	w.waitText("dev", "Mock reply|Tool finished")
	// It has a new door and new placeholders by now.
	w.prompt("dev", "Again")
	w.waitText("dev", `Mock reply \(5 chars`)

	tree, err := proc.Descendants(st.KeeperPID)
	w.must(err)
	w.signal(st.PID, syscall.SIGKILL)
	w.waitFor("dev", "ended")
	if w.checkOver(w.embeddedHub()); len(tree) < 2 || slices.ContainsFunc(tree, func(p proc.Process) bool { return p.Alive() }) {
		w.Errorf("not all of %v is gone", tree)
	}
}
