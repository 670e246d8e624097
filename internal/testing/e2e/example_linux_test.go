package e2e

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/testenv"
)

func (w *world) exampleTeam() {
	testenv.Program(w.TB, "git")
	w.must(os.CopyFS(w.dir, os.DirFS("../../../examples/team")))
	w.sh("git config --global user.name N; git config --global user.email n@example.org; git init -q; git add .; git commit -qm Start")
}

// verdicts returns the failure of each test case in the JUnit file of ../out, which must verify.
func (w *world) verdicts() map[string]string {
	w.Helper()
	w.belay("verify", "../out")
	var file struct {
		Cases []struct {
			Name    string `xml:"name,attr"`
			Failure struct {
				Message string `xml:"message,attr"`
				Text    string `xml:",chardata"`
			} `xml:"failure"`
		} `xml:"testsuite>testcase"`
	}
	w.must(xml.Unmarshal([]byte(w.file("../out/junit.xml")), &file))
	all := map[string]string{}
	for _, c := range file.Cases {
		all[c.Name] = c.Failure.Message + c.Failure.Text
	}
	return all
}

func TestExampleTeam(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.exampleTeam()
	w.belay("up")
	w.waitText("pm", `\* done: accepted belay/dev:greetings/Ada.txt`)
	w.waitText("qa", `\* QA cannot write here`)

	w.signal(w.status("dev").PID, syscall.SIGKILL)
	w.eventually("dev's next generation", func() bool {
		st := w.status("dev")
		return st.Generation == 2 && st.Uptake == run.Proven
	})
	w.belay("control", "pm", "ask", "Grace")
	w.waitText("pm", `\* done: accepted belay/dev:greetings/Grace.txt`)
	w.up("pm:keep:1 dev:keep:2 qa:keep:1")
	w.belay("down")

	if got := w.sh("git log --format=%s belay/dev; git log --format=%s; git status --porcelain"); got != "Greet Grace\nGreet Ada\nStart\nStart\n" || w.has("qa-was-here") {
		t.Errorf("the repository has:\n%s", got)
	}
	w.contains(w.belay("receipt", "qa", "--json"), `"role": "A/QA-1"`, `"reports_to": "A/EXEC-PM"`, `"may_qa_accept": true`, `"write_scope": []`)
	w.contains(w.belay("receipt", "dev", "--json"), `"branch": "belay/dev"`, `"may_implement": true`)
	w.contains(w.belay("report"), "A/EXEC-PM", "A/DEV-1", "A/QA-1", "killed", "Grace.txt")

	w.belay("export", "../out")
	w.contains(w.belay("verify", "../out"), "dev, run 1: intact", "dev, run 2: intact", "pm, run 1: intact", "qa, run 1: intact")
	w.write("out/runs/dev/2/artifacts/greetings/Grace.txt", "Hello, Mallory\n")
	w.fails(w.try("verify", "../out"), 1, "Grace.txt")
}

func TestExampleTeamInCI(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.exampleTeam()
	// The PM leaves once QA has answered, so that no length of quiet decides the test.
	w.sh(`sed -i 's/\(echo "\* done: .*"\)/\1; exit/' skills/shop/recipes/member.sh`)
	w.belay("up", "--wait", "--until", "pm", "--substrate", "builtin", "--out", "../out", "--events", "../events")
	if left := w.processes(); len(left) > 0 {
		t.Errorf("still running: %v", left)
	}
	if v := w.verdicts(); len(v) != 3 || v["pm"]+v["dev"]+v["qa"] != "" {
		t.Errorf("verdicts: %q", v)
	}
	if ended := w.checkStream(w.file("../events")); ended != 3 {
		t.Errorf("the events have %d ends", ended)
	}
	w.contains(w.file("../out/runs/dev/1/artifacts/greetings/Ada.txt"), "Hello, Ada")
	if casts, _ := filepath.Glob(w.path("out/runs/*/1/recording/*.cast")); len(casts) != 3 {
		t.Errorf("recordings: %q", casts)
	}
}

func TestUpWaitEnds(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		other  string
		flags  []string
		signal syscall.Signal
		code   int
		// says is in the verdict on the agent b.
		says string
	}{
		"at rest":     {other: `command = ["true"]`, flags: []string{"--settle", "100ms"}},
		"failure":     {other: `command = ["sh", "-c", "read -r _; echo oops; exit 7"]` + "\nprompt = 'go'", code: 7, says: "oops"},
		"early crash": {other: `command = ["sh", "-c", "test -e once || { touch once; exit 1; }"]` + "\nrestart = 'on-failure'", flags: []string{"--until", "b"}},
		"dialog":      {other: `command = ["sh", "-c", "printf '\\033]7501;state=blocked\\007Proceed? [y/N] '; read -r _"]`, code: 121, says: "Proceed?"},
		"silence":     {other: `command = ["sleep", "3600"]`, flags: []string{"--settle", "1ms", "--timeout", "4s"}, code: 124, says: "not done after 4s"},
		"TERM":        {other: `command = ["sleep", "3600"]`, signal: syscall.SIGTERM, code: 143, says: "signal"},
		"KILL":        {other: `command = ["sleep", "3600"]` + "\nrestart = 'always'", signal: syscall.SIGKILL, code: -1},
		"bad file":    {other: `comand = []`, code: 125},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.teamFile(w.seat("a", "prompt = 'hello'"), "[agents.b]\n", c.other)
			cmd := w.command(append([]string{"up", "--wait", "--substrate", "builtin", "--out", "../out", "--events", "../events"}, c.flags...)...)
			wait := w.start(cmd)
			if c.signal != 0 {
				w.eventually("the launches", func() bool { return strings.Count(w.file("../events"), `"launched"`) == 2 })
				w.signal(cmd.Process.Pid, c.signal)
			}
			w.fails(wait(), c.code)
			if w.checkNothingRuns(); c.signal == syscall.SIGKILL {
				if st := w.status("b"); st.EndReason != lifecycle.Stopped || st.Generation != 1 {
					t.Errorf("got %+v", st)
				}
				return
			}
			v := w.verdicts()
			if w.contains(v["b"], c.says); (v["b"]+v["team file"] == "") != (c.code == 0) {
				t.Errorf("verdicts: %q", v)
			}
			if c.code != 0 && strings.Contains(w.file("../out/report.html"), "0 problems") {
				t.Error("the page has no problem")
			}
			if c.code == 124 || c.signal != 0 {
				w.contains(w.belay("receipt", "b"), "PROBLEM", c.says)
			}
		})
	}
}
