package e2e

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/model/lifecycle"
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

func TestRunIsStoppedBetweenItsGenerations(t *testing.T) {
	t.Parallel()
	for _, command := range [][]string{{"stop", "a"}, {"shutdown"}} {
		t.Run(command[0], func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			owner := w.command("run", "--name", "a", "--restart", "always", "--", "sh", "-c", "exit 3")
			wait := w.start(owner)
			var last int
			w.eventually("the run to be suspended in a back-off", func() bool {
				w.must(owner.Process.Signal(syscall.SIGCONT))
				if w.facts("a", max(3, last+1)).Ended == nil {
					return false
				}
				w.must(owner.Process.Signal(syscall.SIGSTOP))
				st := w.status("a")
				last = st.Generation
				return st.State == lifecycle.Ended
			})
			w.belay(command...)
			w.must(owner.Process.Signal(syscall.SIGCONT))
			if w.fails(wait(), 3); w.facts("a", last+1).Events > 0 || len(w.processes()) > 0 {
				t.Errorf("after generation %d it went on, or left %v", last, w.processes())
			}
		})
	}
}

func TestRunLosesNoOutputInSilence(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// The reader starts only after the timeout, by when the agent has long exited.
	got := w.sh(`belay run --timeout 3s -- sh -c 'head -c 100000 /dev/zero; touch done' | (until [ -e done ]; do sleep .1; done; sleep 3.5; wc -c)`)
	if got != "100000\n" {
		t.Errorf("a slow reader got %q bytes", got)
	}
	for _, flags := range []string{"", "--substrate builtin"} {
		w.fails(w.start(w.program("sh", "-c", "belay run "+flags+" -- echo hi >/dev/full"))(), 1, "no space left")
	}
	w.fails(w.try("run", "--prompt", "go", "--", "true"), 125, "the prompt for")
}

func TestRunLeavesTheTerminalToTheShellWhenSuspended(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	d := w.desk(90, 30)
	d.press("belay run --name a -- cat >taken", "Enter")
	w.eventually("the agent", func() bool { return w.facts("a", 1).Launched })
	d.press("one", "Enter")
	w.eventually("the first line", func() bool { return w.file("taken") == "one\n" })
	d.press("C-z")
	d.sees("Stopped")
	d.press("echo $((6*7))th", "Enter")
	d.sees("42th")
	d.press("fg", "Enter")
	d.press("two", "Enter", "C-d")
	w.eventually("the run to end", func() bool { return w.facts("a", 1).Ended != nil })
	if got := w.file("taken"); got != "one\ntwo\n" {
		t.Errorf("the agent read %q", got)
	}
}

func TestEachAgentHasItsCallersUmask(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh("umask 077; belay spawn a --substrate builtin -- sh -c 'umask >a; cat'; umask 002; belay spawn b --substrate builtin -- sh -c 'umask >b; cat'")
	w.eventually("each agent's own umask", func() bool { return w.file("a")+w.file("b") == "0077\n0002\n" })
}
