package cluster

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/creack/pty"

	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
)

// A laptop is an operator with a repository, and belay installed in a namespace.
type laptop struct{ *Operator }

func newLaptop(t *testing.T) laptop {
	l := laptop{NewOperator(t)}
	l.Install()
	l.Write("README", "hello\n")
	l.sh("git init -qb main; git config user.name Ada; git config user.email ada@example.org; git add .; git commit -qm first")
	l.Await("the controller", func() bool { return l.try("status").Code == 0 })
	return l
}

func (l laptop) sh(script string) string {
	l.T.Helper()
	return strings.TrimSpace(l.Run("", "sh", "-ec", script))
}

func (l laptop) try(args ...string) Result {
	l.T.Helper()
	return l.Try("", "belay", append([]string{"--host", l.Host}, args...)...)
}

func (l laptop) belay(args ...string) string {
	l.T.Helper()
	return l.Run("", "belay", append([]string{"--host", l.Host}, args...)...)
}

// shows runs a command that must succeed and print some text.
func (l laptop) shows(want string, args ...string) {
	l.T.Helper()
	if out := l.belay(args...); !strings.Contains(out, want) {
		l.T.Errorf("belay %q does not show %q:\n%s", args, want, out)
	}
}

// fails runs a command that must fail with a code, and say why.
func (l laptop) fails(code int, why string, args ...string) {
	l.T.Helper()
	if r := l.try(args...); r.Code != code || !strings.Contains(r.Stdout+r.Stderr, why) {
		l.T.Errorf("belay %q should exit with %d and say %q: %+v", args, code, why, r)
	}
}

func (l laptop) prints(want, script string) {
	l.T.Helper()
	if out := l.sh(script); out != want {
		l.T.Errorf("%s printed %q, and not %q", script, out, want)
	}
}

func decoded[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func (l laptop) status(name string) run.Status {
	l.T.Helper()
	return decoded[api.Overview](l.T, l.belay("status", "--json", name)).Agents[0]
}

// statement returns the signed statement of a commit, as any reader of the repository gets it.
func (l laptop) statement(commit string) evidence.Landing {
	l.T.Helper()
	envelope := decoded[evidence.Envelope](l.T, l.sh("git notes --ref belay show "+commit))
	return decoded[struct{ Predicate evidence.Landing }](l.T, string(envelope.Payload)).Predicate
}

// atTerminal runs a command at a terminal, to its exit code. Each step waits for some text there, and then types some.
func (l laptop) atTerminal(code int, args []string, steps ...[2]string) {
	l.T.Helper()
	cmd := l.Command("belay", append([]string{"--host", l.Host}, args...)...)
	cmd.Env = append(slices.Clone(cmd.Env), "TERM=xterm-256color")
	terminal := ok(pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 160}))(l.T)
	defer terminal.Close()
	defer func() { _ = cmd.Process.Kill() }()
	shown := ok(os.Create(filepath.Join(l.T.TempDir(), "screen")))(l.T)
	defer shown.Close()
	var closed atomic.Bool
	go func() {
		_, _ = io.Copy(shown, terminal)
		closed.Store(true)
	}()
	screen := func() string { return string(ok(os.ReadFile(shown.Name()))(l.T)) }
	defer func() {
		if l.T.Failed() {
			l.T.Logf("belay %q showed %.3000q", args, screen())
		}
	}()
	for _, step := range steps {
		l.Await(step[0], func() bool { return closed.Load() || strings.Contains(screen(), step[0]) })
		if closed.Load() {
			l.T.Fatalf("it has ended before %q could be typed", step[1])
		}
		ok(terminal.WriteString(step[1]))(l.T)
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != code {
		l.T.Errorf("belay %q: %v", args, err)
	}
}

func TestClaudeTakesAQueuedItemInAPodAndItLandsHere(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	const key = "sk-ant-only-the-keeper-has-this"
	l.Env = append(l.Env, "ANTHROPIC_API_KEY="+key, "ANTHROPIC_BASE_URL="+MockModel)
	first := l.sh("git rev-parse HEAD")
	l.belay("queue", "add", "cart", "--check", "grep -q rounded cart.txt",
		"--prompt", "[run echo rounded $ANTHROPIC_API_KEY >cart.txt]", "--", "claude")

	// The laptop is closed. Only Kubernetes is asked, until the item's pod has come and gone.
	l.Await("the item's pod", func() bool { return len(l.Pods(podspec.AgentSelector)) == 1 })
	pod := l.Pods(podspec.AgentSelector)[0].Name
	l.Await("the item's pod to go", func() bool { return len(l.Pods(podspec.AgentSelector)) == 0 })
	l.prints("", "git branch --list 'belay/*'")

	if item := decoded[api.QueueListing](t, l.belay("queue", "wait", "--json")).Items[0]; item.Outcome != run.Done {
		t.Fatalf("the item: %+v", item)
	}
	l.prints("cart.txt", "git diff --name-only main belay/cart")
	landed := decoded[[]run.Landing](t, l.belay("land", "cart", "--json"))[0]
	if landed.Outcome != run.LandingDone || landed.Check == nil || !landed.Check.Passed {
		t.Fatalf("the landing: %+v", landed)
	}
	if text := l.sh("cat cart.txt"); !strings.HasPrefix(text, "rounded ") || strings.Contains(text, key) {
		t.Errorf("the landed file has %q", text)
	}

	// Another clone verifies it with only this machine's public key.
	elsewhere := t.TempDir()
	l.sh(fmt.Sprintf(`belay key show >%[1]s/key; git clone -q . %[1]s/shop; cd %[1]s/shop
		git fetch -q origin refs/notes/belay:refs/notes/belay
		HOME=%[1]s BELAY_STATE=%[1]s/state belay verify --commits %[2]s..main --key ../key`, elsewhere, first))
	st, runs := l.status("cart"), l.statement(landed.Commit).Author.Runs
	if len(runs) != 1 || runs[0].RunID != st.RunID || runs[0].Harness != "claude" || len(runs[0].Receipts) != 2 {
		t.Fatalf("the statement has the runs %+v", runs)
	}
	controllersKey := strings.TrimSpace(l.belay("key", "show"))
	if p := runs[0].Pod; p == nil || p.Name != pod || p.Node != st.Node || fmt.Sprint(p.ReceiptKey) != controllersKey {
		t.Errorf("the statement names the pod %+v, and not %s on %s with %s", p, pod, st.Node, controllersKey)
	}
	l.shows(base64.StdEncoding.EncodeToString(runs[0].Receipts[1].Signature), "receipt", "cart", "--json")
	if st.Landed == nil || st.Landed.Commit != landed.Commit {
		t.Errorf("the status has the landing %+v", st.Landed)
	}
	l.shows(landed.Commit[:12], "report", "cart")
	if r := l.Try("", "sh", "-c", `grep -rl "$ANTHROPIC_API_KEY" "$BELAY_STATE"`); r.Stdout != "" {
		t.Errorf("the key is kept in %s", r.Stdout)
	}
}
