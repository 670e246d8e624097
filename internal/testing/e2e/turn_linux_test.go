package e2e

import (
	"testing"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
)

// The silence is longer than any that belay would take for the end of a turn, and than the team's --settle.
const silentWorker = `#!/bin/sh
while printf '> '; read -r prompt; do echo Pondering; sleep 5; echo done > result; done
`

func TestSilentWorkIsWaitedFor(t *testing.T) {
	t.Parallel()
	for name, wait := range map[string]func(*world){
		"run": func(w *world) { w.belay("run", "--prompt", "go", "--", "./agent") },
		"in a shell": func(w *world) {
			w.belay("run", "--prompt", "trap exit TERM; sleep 1000 & sleep 5; echo done > result", "--", "bash", "--norc")
		},
		"up": func(w *world) {
			w.teamFile("[agents.a]\ncommand = [\"./agent\"]\nprompt = \"go\"\n")
			w.belay("up", "--wait", "--settle", "1s")
		},
		"MCP": func(w *world) {
			c := w.operatorMCP()
			c.call("spawn", `{"name": "a", "command": ["./agent"], "prompt": "go"}`)
			c.call("wait", `{"name": "a", "timeout": "2m"}`, `"outcome":"done"`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.write("project/agent", silentWorker)
			wait(w)
			if !w.has("result") {
				t.Error("the turn was taken to be over before the work was done")
			}
		})
	}
}

func TestAProgramThatAlwaysReadsIsDoneAtItsPrompt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("project/busy", "")
	w.spawn("a", w.on("builtin"), []string{"--prompt", "go"}, w.fake("-box", "-hold", "busy"))
	if st := w.waitFor("a", "idle,unknown"); st.State != lifecycle.Unknown || st.Outcome != "" {
		t.Fatalf("in its silent turn it is %s, with the outcome %q", st.State, st.Outcome)
	}
	w.sh("rm busy")
	if st := w.waitFor("a", "idle"); st.Outcome != run.Done {
		t.Errorf("back at its prompt it has the outcome %q", st.Outcome)
	}
}

func TestAProgramThatOnlyReadsNeedsNoPrompt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.belay("run", "--timeout", "1m", "--prompt", "go", "--", "sh", "-c", `printf '> '; cat`)
}
