package e2e

import (
	"testing"

	"github.com/belay/belay/internal/model/run"
)

func TestRealCLIsWithoutNamespaces(t *testing.T) {
	t.Parallel()
	for _, c := range realCLIs {
		withCLI(t, c, "landlock", func(w *world) {
			w.write("project/gemini.toml", geminiPolicy)
			w.spawn("dev", w.on("builtin"), w.policy(at("landlock")), c.flags, []string{"--", c.name}, c.args)
			w.waitFor("dev", "idle")
			w.prompt("dev", "Short [slow 2] [run touch made-by-tool]")
			if w.waitFor("dev", "idle"); !w.has("made-by-tool") {
				w.Error("it is idle, and its shell tool has written nothing")
			}
			var r run.TurnResult
			w.eventually("the turn's result", func() bool {
				r = decode[run.TurnResult](w, w.belay("result", "dev", "--json"))
				return r.Closed
			})
			w.checkChanged(r.Changes, "made-by-tool")
		})
	}
}
