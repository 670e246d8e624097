package e2e

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/lifecycle"
	"github.com/belay/belay/internal/state"
)

func TestRunWithPipes(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(t *testing.T, newWorld func(*testing.T) *world) {
		w := newWorld(t)
		for script, want := range map[string]result{
			"echo hi; exit 7":                {"hi\n", "", 7},
			"printf out; printf err >&2":     {"out", "err", 0},
			"echo out >/dev/stdout; cat":     {"out\n", "", 0},
			"kill -TERM $$":                  {"", "", 143},
			"kill 1 2>&-; sleep .1; echo on": {"on\n", "", 0},
			"(trap '' HUP; sleep 999 &); :":  {"", "", 0},
			"grep SigIgn /proc/self/status":  {"SigIgn:\t0000000000000000\n", "", 0},
			"ls /proc/self/fd | tr -d '\\n'": {"0123", "", 0},
		} {
			if got := w.try("run", "--", "sh", "-c", script); got != want {
				t.Errorf("%s gave %+v, want %+v", script, got, want)
			}
			if left := w.processes(); len(left) > 0 {
				t.Errorf("a lone run returned before these were gone: %v", left)
			}
		}
		w.checkOver(w.embeddedHub())
	})
}

func TestRunInAPipeline(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	data := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	w.write("project/data", string(data))
	w.sh("cat data | belay run -- cat | belay run -- cat | cmp - data")
	if got := w.sh("belay run -- yes | head -2; seq 3 | belay run -- tac; belay run -- head -c 200000 data | (sleep 3; wc -c)"); got != "y\ny\n3\n2\n1\n200000\n" {
		t.Errorf("got %q", got)
	}
}

func TestRunIsStoppedByASignal(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	cmd, wait := w.foreground("a", w.fake("-stubborn", "-ignore-term"))
	w.eventually("the descendants", func() bool { return len(w.tree()) == 7 })
	if st := w.status("a"); st.Substrate != "plain" || st.Tier != 0 || st.Governed {
		t.Errorf("the run is %+v", st)
	}
	if got := w.belay("send", "a", "hello"); got != "sent\n" {
		t.Errorf("the verdict on plain is %q", got)
	}
	w.fails(w.try("read", "a"), 1, "no screen")
	w.eventually("the prompt", func() bool { return slices.Equal(w.prompts(), []string{"hello"}) })
	w.must(cmd.Process.Signal(syscall.SIGTERM))
	w.eventually("the TERM", func() bool { return w.has("term") })
	w.must(cmd.Process.Signal(syscall.SIGINT))
	w.fails(wait(), 143)
	if w.checkOver(w.embeddedHub()); w.facts("a", 1).EndReason != lifecycle.Stopped {
		t.Errorf("it ended as %s", w.facts("a", 1).EndReason)
	}
}

func TestRunInAPane(t *testing.T) {
	t.Parallel()
	for _, substrate := range []string{"tmux", "builtin"} {
		t.Run(substrate, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			run := func(args ...[]string) result {
				return w.try(slices.Concat([]string{"run"}, w.on(substrate), slices.Concat(args...))...)
			}
			if got := run([]string{"--", "sh", "-c", "stty size; echo 日本; exit 4"}); got != (result{"40 120\n日本\n", "", 4}) {
				t.Errorf("got %+v", got)
			}
			r := run(w.known("acks = true"), []string{"--prompt-file", w.write("prompt", "\ufeffone\r\ntwo\r\n")}, w.fake("-box", "-hooks"))
			w.fails(r, 0)
			w.contains(r.stdout, "took 7 bytes")
			w.checkPrompts("one\ntwo")
			r = run([]string{"--prompt", "go"}, w.fake("-box", "-dialog", "0s"))
			w.fails(r, 121, "blocked")
			w.contains(r.stdout, "Trust this folder?")
			if w.checkOver(w.embeddedHub()); w.has("answers") {
				t.Errorf("belay typed %q at the dialog", w.file("answers"))
			}
		})
	}
}

func TestRunRestarts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	if got := w.try("run", "--restart", "on-failure", "--", "sh", "-c", `echo $BELAY_GENERATION; [ $BELAY_GENERATION = 3 ]`); got != (result{"1\n2\n3\n", "", 0}) {
		t.Errorf("got %+v", got)
	}
}

func TestStateAtAnyPath(t *testing.T) {
	t.Parallel()
	for _, substrate := range []string{"tmux", "builtin"} {
		t.Run(substrate, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.must(os.Symlink(w.mkdir("real"), w.path("link")))
			w.state = state.Dir(w.path("link/it's #{a} 100%?;/" + strings.Repeat("long", 50) + "/state"))
			w.spawn("a", w.on(substrate), w.fake())
			w.belay("send", "a", "hello")
			w.checkPrompts("hello")
			if info, err := os.Stat(string(w.state)); err != nil || info.Mode().Perm() != 0o700 {
				t.Errorf("the state directory is %v: %v", info, err)
			}
		})
	}
}

func TestAgentsOutliveTheExecutable(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh("cp " + binary("belay") + " ../belay; ../belay spawn a --substrate builtin -- cat; rm ../belay")
	w.killSupervisor()
	w.eventually("a keeper to start a supervisor", func() bool { return len(w.matching(supervisorCommand)) == 1 })
	w.belay("restart", "a")
}

func TestDemo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.contains(w.belay("demo"), "noted in notes.txt", "with 0 of its 5 processes left", "ms after the kill", "0 processes and 0 open sessions")
	if left := w.sh("ls .."); left != "home\nproject\n" || len(w.processes()) > 0 {
		t.Errorf("the demo left %q and %v", left, w.processes())
	}
}
