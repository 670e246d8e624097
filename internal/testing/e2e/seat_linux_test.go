package e2e

import (
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/supervisor"
)

// spawnSpec starts an agent through the Go client.
func (w *world) spawnSpec(t *testing.T, s supervisor.Spec) *supervisor.Client {
	c, err := supervisor.NewClient(supervisor.Options{StateDir: string(w.state), Executable: binary("belay")})
	w.must(err)
	t.Cleanup(func() { _ = c.Close() })
	s.Dir, s.Substrate = w.dir, "builtin"
	st, err := c.Spawn(t.Context(), s, false)
	if w.must(err); !st.State.Booted() {
		t.Fatalf("%+v", st)
	}
	return c
}

func TestUptakeAndTheRuntimesValues(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.spawnSpec(t, supervisor.Spec{
		Name: "a", Command: []string{"sh", "-c", `echo "$0" > values; cat >> prompt`, spec.Runtime("generation") + "{generation}" + spec.Runtime("state_dir")},
		Seat: spec.Seat{Role: "B/DEV-1", Instructions: "Keep to src."}, Prompt: "Run " + spec.Runtime("run_id"),
	})
	st := w.status("a")
	w.eventually("the prompt", func() bool { return strings.HasSuffix(w.file("prompt"), "Run "+st.RunID+"\n") })
	w.contains(w.file("prompt")+w.file("values"), "B/DEV-1", "Keep to src.", "belay uptake ", "1{generation}/home/agent")
	if st = w.status("a"); st.Uptake != run.Unproven {
		t.Errorf("an agent that returned nothing is %q", st.Uptake)
	}

	w.spawnSpec(t, supervisor.Spec{Name: "b", Seat: spec.Seat{Instructions: "Obey."}, Command: []string{"sh", "-c", `while read -r line; do
		case $line in *"belay uptake "*) belay uptake wrong 2> refusal; until [ -e go ]; do sleep 0.05; done; belay uptake "${line##* }";; esac; done`}})
	w.eventually("the refusal", func() bool { return strings.Contains(w.file("refusal"), "not the nonce") })
	if st = w.status("b"); st.Uptake != run.Unproven {
		t.Errorf("after a wrong nonce it is %q", st.Uptake)
	}
	w.write("project/go", "")
	w.eventually("the proof", func() bool { return w.status("b").Uptake == run.Proven })
}

func TestControlTakesDeclaredActionsOnly(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	c := w.spawnSpec(t, supervisor.Spec{
		Name: "a", Command: []string{"sh", "-c", `trap 'echo signal >> got' USR1; while :; do read -r line && echo "$line" >> got; case $line in *busy) while sleep 0.05; do echo .; done;; esac; done`},
		Actions: map[string]spec.Action{"review": {Prompt: "Review {input}"}, "reload": {Signal: "USR1"}, "yes": {Keys: []string{"y", "Enter"}}},
	})
	w.fails(w.try("control", "a", "deploy"), 1, `does not declare the action "deploy"`, "reload, review, yes")
	w.fails(w.try("control", "a", "review"), 1, "needs an input")
	w.fails(w.try("control", "a", "reload", "now"), 1, "takes no input")
	w.fails(w.try("control", "a", "review", "x\x1b[201~"), 1, "control character")
	w.belay("control", "a", "review", "$(id); {input}")
	w.belay("control", "a", "yes")
	w.eventually("the keys", func() bool { return strings.HasSuffix(w.file("got"), "y\n") })
	w.belay("control", "a", "reload")
	w.eventually("all three", func() bool { return w.file("got") == "Review $(id); {input}\ny\nsignal\n" })

	w.belay("control", "a", "review", "busy")
	results := make(chan string, 17)
	var calls sync.WaitGroup
	for range cap(results) {
		calls.Go(func() {
			done, _ := c.Control(t.Context(), supervisor.Action{Target: supervisor.Target{Name: "a"}, Action: "review", Input: "more", Timeout: time.Hour})
			results <- done.Reason
		})
	}
	w.contains(<-results, "16 actions are already waiting")
	w.belay("stop", "a", "--grace", "0")
	calls.Wait()
}

func TestEverySubstrateIsRecorded(t *testing.T) {
	t.Parallel()
	for _, substrate := range []string{"tmux", "builtin", "plain"} {
		w := newWorld(t)
		w.belay(append(append([]string{"run", "--name", "a", "--env", "K=s3cr3t-value"}, w.on(substrate)...), "--", "sh", "-c", `printf '\346\227\245 said\n%s s3c' "$K"`)...)
		cast, err := os.ReadFile(w.state.Agent("a").Run(1).Recording())
		w.must(err)
		w.contains(string(cast), `{"version":2,"width":120`, `日 said`, `\r\n`, `[$K]`, `"s3c"`)
	}
}
