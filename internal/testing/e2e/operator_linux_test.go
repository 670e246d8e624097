package e2e

import (
	"strings"
	"testing"

	"github.com/belay/belay/adapters"
)

func TestAResultIsUnreadUntilTheOperatorLooks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("project/agent", strings.Replace(reporter, "echo working", `echo "answer to $prompt"; echo "$prompt" >> notes`, 1))
	w.commitAll()
	w.sh("git checkout -qb topic")
	w.belay("notify", "set", "--on", "done", "--", "sh", "-c", "cat >> alerts")
	w.spawn("dev", w.on("builtin"), []string{"--", "./agent"})
	unread := func(want int) {
		t.Helper()
		w.eventually("the unread turn to change", func() bool { return w.status("dev").UnreadTurn == want })
	}
	w.belay("send", "dev", "first-secret")
	unread(1)
	w.belay("result", "dev")
	w.belay("send", "dev", "--wait", "second")
	w.eventually("two alerts", func() bool { return strings.TrimSpace(w.file("../state/agents/dev/runs/1/alerted-turn")) == "2" })
	w.killSupervisor()
	if got := w.status("dev").UnreadTurn; got != 0 {
		t.Errorf("turn %d is unread again", got)
	}

	w.belay("send", "dev", "third")
	d := w.desk(80, 24)
	d.press("belay top", "Enter")
	d.shows(`^\* +dev +idle \(done\) .* topic +\+3 -0`, true)
	d.press("o")
	d.sees("answer to third")
	unread(0)
	d.press("c")
	d.sees("+third")
	d.press("q")
	w.belay("send", "dev", "fourth")
	d.sees("1 unread")
	d.press("a")
	d.shows("NAME", false)
	d.sees("answer to fourth")
	d.press("C-]")
	unread(0)

	w.eventually("four alerts", func() bool { return strings.Contains(w.file("../home/alerts"), "turn 4 is done") })
	if alerts := w.file("../home/alerts"); strings.Count(alerts, "\n") != 4 || strings.Contains(alerts, "secret") {
		t.Errorf("the alerts are:\n%s", alerts)
	}
}

func TestScrollbackAndRemovingSeveral(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	want := w.sh("seq 500")
	for _, substrate := range []string{"builtin", "tmux"} {
		w.spawn(substrate, w.on(substrate), []string{"--", "sh", "-c", "seq 500; sleep 1000"})
		w.waitText(substrate, "^500$")
		if got := w.belay("read", substrate, "--scrollback"); got != want {
			t.Errorf("on %s the scrollback is %q", substrate, got)
		}
	}
	w.belay("stop", "tmux")
	if got := decode[adapters.Screen](w, w.belay("read", "tmux", "--scrollback", "--json")); got.Text()+"\n" != want {
		t.Errorf("after its end the scrollback is %q", got.Lines)
	}

	w.belay("run", "--name", "a", "--", "true")
	w.belay("run", "--name", "b", "--", "true")
	w.fails(w.try("rm", "builtin", "missing", "a", "a"), 1, "cannot remove builtin", `no agent named "missing"`)
	w.fails(w.try("rm", "--ended", "b"), 2, "or --ended")
	if r := w.try("rm", "--ended"); r.stderr != "removed b\nremoved tmux\n" || r.code != 0 {
		t.Errorf("rm --ended gave %+v", r)
	}
	if left := w.overview().Agents; len(left) != 1 {
		t.Errorf("%d agents are left", len(left))
	}
}

func TestOwnerTaskWait(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.spawn("dev", w.on("builtin"), []string{"--", "sleep", "1000"})
	for _, c := range []struct {
		verb, flag string
		code       int
	}{{"complete", "--result", 0}, {"fail", "--result", 1}, {"decline", "--reason", 123}} {
		id := w.owner("task", "create", "dev", "Audit")
		w.fails(w.try("owner", "task", "wait", id, "--timeout", "200ms"), 124, "timed out")
		wait := w.start(w.command("owner", "task", "wait", id))
		w.belay("exec", "dev", "--", "olimpyx", "task", c.verb, id, c.flag, "what I found")
		r := wait()
		w.fails(r, c.code)
		w.contains(r.stdout, "what I found")
	}
	w.fails(w.try("owner", "task", "wait", "tsk_0"), 1)
}
