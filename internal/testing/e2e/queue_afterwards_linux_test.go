package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/run"
)

func TestFurtherWorkLandsAfterASquash(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.repository()
	w.sh("mkdir node_modules; touch node_modules/tool; echo node_modules >>.git/info/exclude")
	w.belay(append([]string{"spawn", "a", "--clone"}, lineRunner...)...)
	for _, text := range []string{"first", "second"} {
		w.reply("a", "echo "+text+" >api/code")
		w.contains(w.belay("land", "a", "--squash"), "landed a on")
		w.wantPrinted("cat api/code", text)
	}

	w.reply("a", "echo third >api/code")
	lacking := w.try("land", "a", "--check", "node_modules/tool")
	w.fails(lacking, run.ExitCheck, "no node_modules")
	if strings.Contains(lacking.stderr, "--hand-back") {
		t.Errorf("the agent cannot mend that: %s", lacking.stderr)
	}
}

func TestAWaitingItemTakesAPriceThatIsAddedLater(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.backlogRepo()
	_, key := w.pricedModel()
	w.belay("queue", "limit", "1", "--max-cost", "5")
	for _, name := range []string{"a", "b"} {
		w.belay(slices.Concat([]string{"queue", "add", name}, key, []string{"--", "sh", "-c", callNamed + "model m"})...)
	}
	w.wantQueue(w.awaitQueue(1), "a=done b=")
	w.write(pricesFile, "[m]\n"+centPrice)
	w.belay("queue", "resume")
	w.wantQueue(w.awaitQueue(0), "a=done b=done")
	w.contains(w.belay("queue", "list"), "unknown", "$0.0197")
}
