package e2e

import (
	"strings"
	"testing"
)

// With telemetry off, claude puts a long paste in a tag. It also normalises text.
func TestRealClaudeAcknowledgesWhatItWrapsOrNormalises(t *testing.T) {
	t.Parallel()
	withCLI(t, claude, "no-telemetry", func(w *world) {
		w.spawn("dev", w.on("builtin"), []string{"--env", "DISABLE_TELEMETRY=1", "--", "claude"}, claude.args)
		for _, text := range []string{
			"one\ntwo\nthree\nfour\nfive",
			strings.Repeat("word ", 300) + "end",
			"cafe\u0301, zero\u200bwidth, soft\u00adhyphen, inner\ufeffmark",
			"a\n\tb \n<pasted_content id=\"1\">\nc\u200e\u2028d\n</pasted_content id=\"1\">",
		} {
			w.promptUntilAcknowledged("dev", text)
		}
	})
}
