package e2e

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/daemon/notify"
	"github.com/belay/belay/internal/model/run"
)

func TestEveryViewGivesATurnTheSameOutcome(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	_, key := w.pricedModel()
	agent := w.write("project/agent", strings.Replace(reporter, "\tfail)", `	ask) report blocked; sleep 1000 & wait;;
	spend) curl -s -H "x-api-key: $ANTHROPIC_API_KEY" -d {} "$ANTHROPIC_BASE_URL/v1/messages"; sleep 1000 & wait;;
	fail)`, 1))
	// Each agent is named after its prompt. top shows it in one way while it lives, and in another once it has ended.
	cases := []struct {
		name        string
		flags       []string
		want        run.Outcome
		alert       notify.Kind
		live, ended string
	}{
		{"go", nil, run.Done, notify.Done, `\* +go +idle \(done\)`, ` +go +stopped`},
		{"fail", nil, run.Failed, notify.Failed, `! +fail +idle \(api_error\)`, `! +fail +failed`},
		{"unfit", []string{"--check", "false"}, run.Failed, notify.Failed, `! +unfit +idle \(.*failed`, `! +unfit +.*failed`},
		{"ask", nil, run.Blocked, notify.Blocked, `! +ask +blocked`, `! +ask +blocked`},
		{"hang", nil, run.Interrupted, notify.Stopped, `\* +hang +idle \(interrupted\)`, `! +hang +interrupted`},
		{"spend", append(key, "--max-tokens", "100"), run.Failed, notify.Stopped, `! +spend +BUDGET_EXHAUSTED`, `! +spend +BUDGET_EXHAUSTED`},
	}
	w.belay("notify", "set", "--on", "done,failed,blocked,stopped", "--", "sh", "-c", "cat >> alerts")
	for _, c := range cases {
		w.spawn(c.name, w.on("builtin"), c.flags, []string{"--prompt", c.name, "--", agent})
	}
	w.inTurn("hang")
	w.belay("keys", "hang", "C-c")
	alerts := func(name string) (all []notify.Alert) {
		for line := range strings.Lines(w.file("../home/alerts")) {
			if a := decode[notify.Alert](w, line); a.Agent == name {
				all = append(all, a)
			}
		}
		return all
	}

	d := w.desk(100, 30)
	d.press("belay top", "Enter")
	for _, c := range cases {
		d.shows("^"+c.live, true)
		if st, r := w.status(c.name), w.turnResult(c.name); st.Outcome != c.want || r.Outcome != c.want {
			t.Errorf("%s is %s in its status and %s in its result, want %s", c.name, st.Outcome, r.Outcome, c.want)
		}
		w.eventually("an alert about "+c.name, func() bool { return c.alert == notify.Stopped || alerts(c.name) != nil })
	}

	for _, c := range cases {
		w.belay("stop", c.name)
	}
	d.press("z")
	w.belay("export", "../out")
	junit, report := w.verdicts(), w.belay("report")
	standing := map[run.Outcome]string{
		run.Done: "Done", run.Failed: "Failed", run.Blocked: "Waiting for a person", run.Interrupted: "Stopped early",
	}
	for _, c := range cases {
		d.shows("^"+c.ended, true)
		exported := decode[run.TurnResult](w, w.file("../out/runs/"+c.name+"/1/result.json"))
		for view, got := range map[string]run.Outcome{
			"status": w.status(c.name).Outcome, "result": w.turnResult(c.name).Outcome, "export": exported.Outcome,
			"receipt": w.closingReceipt(c.name).Outcome,
		} {
			if got != c.want {
				t.Errorf("once it has ended, %s is %s in its %s, want %s", c.name, got, view, c.want)
			}
		}
		w.contains(report, "## "+c.name+"\n\n**"+standing[c.want])
		if (junit[c.name] == "") != (c.want == run.Done) {
			t.Errorf("the JUnit case of %s has the failure %q", c.name, junit[c.name])
		}
		w.eventually("an alert about "+c.name, func() bool { return alerts(c.name) != nil })
		for i, a := range alerts(c.name) {
			if a.Outcome != c.want || i == 0 && a.Event != c.alert || i > 0 && a.Event != notify.Stopped {
				t.Errorf("alert %d about %s is %+v", i, c.name, a)
			}
		}
	}
	w.contains(junit["unfit check"], "failed with exit code 1")
}
