package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/run"
)

// The item "sly" commits a change to README, and then puts the old text back in its files.
const reviewedBacklog = `
[[item]]
name = "sly"
command = ["sh", "-ec", """echo other > README; git commit -qam Other; git update-index --assume-unchanged README
echo shop > README; touch new"""]
[[item]]
name = "idle"
command = ["true"]
`

func TestTheOperatorIsShownWhatBecameOfEachItem(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.backlogRepo()
	w.belay("queue", "add", "--from", w.write("backlog.toml", reviewedBacklog), "--substrate", "builtin")
	w.wantQueue(w.awaitQueue(0), "sly=done idle=done")

	w.checkChanged(new(decode[run.Changes](w, w.belay("diff", "sly", "--json"))), "README", "new")
	if branches := w.sh("git for-each-ref --format='%(refname:short)' refs/heads"); branches != "belay/sly\nmain\n" {
		t.Errorf("the branches are %q", branches)
	}
	w.contains(w.belay("land", "--json", "idle", "sly"), `"no_change"`, `"landed"`)
	for line := range strings.Lines(w.belay("queue", "list")) {
		if words := strings.Fields(line); (words[1] == "landed") != (words[0] == "sly") {
			t.Errorf("the list has %q", line)
		}
	}

	// An item whose branch has gone cannot even get a run.
	w.belay("notify", "set", "--", "sh", "-c", "cat >> alerts")
	w.belay("queue", "pause")
	w.belay("queue", "add", "late", "--substrate", "builtin", "--", "true")
	w.sh("git branch -m trunk")
	w.belay("queue", "resume")
	w.wantQueue(w.awaitQueue(1, "late"), "late=failed")
	w.eventually("the alert", func() bool {
		alerts, _ := os.ReadFile(w.home + "/alerts")
		return strings.Contains(string(alerts), `"agent":"late"`)
	})
}

func TestALandingSaysOnlyWhatItSaw(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.backlogRepo()
	w.sh("mkdir far; touch far/file; git add far; git commit -qm Far; git sparse-checkout set near")
	w.belay("run", "--name", "cart", "--clone", "--", "touch", "first")

	// While the check runs, another agent takes the name.
	wait := w.start(w.command("land", "cart", "--check", "touch started; until test -e go; do sleep 0.1; done"))
	var started []string
	w.eventually("the check", func() bool {
		started, _ = filepath.Glob(string(w.state) + "/landings/*/scratch/*/clone/*/started")
		return len(started) > 0
	})
	w.belay("discard", "cart")
	w.belay("run", "--name", "cart", "--clone", "--", "touch", "second")
	w.must(os.WriteFile(filepath.Dir(started[0])+"/go", nil, 0o600))
	w.fails(wait(), run.ExitRefused, "changed or discarded")

	w.belay("land", "cart", "--check", "test ! -e far -a ! -e first")
	w.contains(w.belay("verify", "--commits", "HEAD^..HEAD", "--json"), "outside the sparse checkout")
}
