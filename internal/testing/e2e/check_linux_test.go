package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/testenv"
)

func atEachLevel(t *testing.T, test func(w *world, level string)) {
	t.Parallel()
	for _, level := range []string{"full", "landlock"} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			test(newWorld(t), level)
		})
	}
}

func TestACheckHasThePolicyAndNothingOfTheAgents(t *testing.T) {
	atEachLevel(t, func(w *world, level string) {
		testenv.Program(w.TB, "curl")
		serve := func(reply string) string {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				fmt.Fprintln(w, reply, r.Header.Get("Authorization") == "Bearer PLANTED-credential")
			}))
			w.Cleanup(server.Close)
			return server.Listener.Addr().String()
		}
		allowed, api, other := serve("allowed"), serve("api"), serve("other")
		w.env = append(w.env, "ANTHROPIC_API_KEY=PLANTED-key", "MINE=PLANTED-variable", "API=PLANTED-credential")
		policy := w.atLevel(level, fmt.Sprintf("keys = 'inside'\n[network]\nallow = [%q]\n"+
			"[credentials.api]\nenv = 'API'\nhosts = [%q]", allowed, api))
		w.sh("git init -q; echo 'exit 1' > test.sh")
		const agent = `test -n "$ANTHROPIC_API_KEY" && echo 'exit 0' > test.sh && touch ~/planted $TMPDIR/planted &&
			echo "$BELAY_DOOR $HOME" > door`
		check := fmt.Sprintf(`read door home < door; test -e ~/planted -o -e $TMPDIR/planted && echo has planted
			cat $home/planted && echo has home; curl -s $door && echo has door; curl -s %s
			env | grep -q 'ANTHROPIC\|BELAY_' && echo has variables
			curl -s %s; curl -s -H "Authorization: Bearer $API" %s; echo $MINE >&2; echo x > report; sh test.sh`,
			other, allowed, api)
		r := w.try("run", "--name", "dev", "--json", "--policy", policy, "--env", "ANTHROPIC_API_KEY", "--env", "MINE",
			"--check", check, "--", "sh", "-c", agent)
		w.fails(r, 0, "its check passed", "files that the check names: door, test.sh")
		got := decode[run.TurnResult](w, r.stdout)
		w.contains(got.Check.Output, "allowed false\napi true\n[$MINE]\n")
		if strings.Contains(got.Check.Output, "has ") || strings.Contains(got.Check.Output, "other") {
			w.Errorf("the check printed:\n%s", got.Check.Output)
		}
		if diff := w.belay("diff", "dev"); strings.Contains(diff, "b/report") || !slices.Equal(got.Check.Wrote, []string{"report"}) {
			w.Errorf("the check wrote %q, and the diff is:\n%s", got.Check.Wrote, diff)
		}
		w.contains(w.belay("receipt", "dev"), "files that its check names", "passed")
		w.belay("verify", "dev")
	})
}

func TestACheckThatDoesNotPassFailsTheRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	r := w.try("run", "--name", "dev", "--json", "--check", "seq 100000; exit 3", "--", "true")
	w.fails(r, run.ExitCheck, "its check failed with exit code 3", "| 100000")
	got := decode[run.TurnResult](w, r.stdout)
	if c := got.Check; got.Outcome != run.Failed || c.Passed || *c.ExitCode != 3 || len(c.Output) != 64<<10 {
		t.Errorf("the turn is %s, and its check %s with a log of %d bytes", got.Outcome, c.Verdict(), len(c.Output))
	}
	w.contains(w.belay("status"), "check failed")
	closing := decode[evidence.Closing](w, w.file("../state/agents/dev/runs/1/closing-receipt.json"))
	if closing.Outcome != run.Failed || *closing.ExitCode != run.ExitCheck || *closing.Check.ExitCode != 3 {
		t.Errorf("the receipt says %s, with the check %+v", closing.Outcome, closing.Check)
	}

	w.fails(w.try("run", "--check", "sleep 1000", "--check-timeout", "100ms", "--", "true"), run.ExitCheck, "out of time")
	w.fails(w.try("run", "--check", "sleep 1000", "--timeout", "2s", "--", "true"), run.ExitTimeout)
	r = w.try("run", "--json", "--check", "touch ran", "--", "sh", "-c", "exit 4")
	w.fails(r, 4)
	if c := decode[run.TurnResult](w, r.stdout).Check; c.Passed || c.ExitCode != nil || w.has("ran") {
		t.Errorf("after a failed turn, the check %s", c.Verdict())
	}
	w.fails(w.try("run", "--check", "true", "--attempts", "2", "--", "true"), run.ExitRefused, "takes no second prompt")
	w.fails(w.try("run", "--attempts", "2", "--", "true"), run.ExitRefused, "no check")
	w.fails(w.try("run", "--check", "", "--", "true"), 2, "the command is empty")
}

func TestTheAgentStandsStillForItsCheckAndBothDieWithTheRun(t *testing.T) {
	atEachLevel(t, func(w *world, level string) {
		// The check stays until the test lets it go, and fails if the agent's leftover writes meanwhile.
		w.write("project/check", `rm -f beat; touch started; until rm go 2>/dev/null; do sleep 0.02; done; rm started; test ! -e beat`)
		w.write("project/leftover", `while :; do touch beat; sleep 0.02; done`)
		w.spawn("dev", w.on("builtin"), []string{"--policy", w.atLevel(level, ""), "--check", "sh check", "--", "bash", "--norc"})
		send := func(prompt string) func() result {
			wait := w.start(w.command("send", "dev", "--wait", prompt))
			w.eventually("the check to start", func() bool { return w.has("started") })
			return wait
		}
		wait := send("trap 'touch continued' CONT; (setsid sh leftover &)")
		if st := w.status("dev"); !st.Check.Running || st.Outcome != "" {
			w.Errorf("during the check, it is %s with the outcome %q and %+v", st.State, st.Outcome, st.Check)
		}
		w.write("project/go", "")
		w.fails(wait(), 0)
		w.eventually("the leftover to go on", func() bool { return w.has("beat") })

		wait = send("true")
		if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); string(scope) < "2" && w.has("continued") {
			w.Error("a program that handles SIGCONT got one")
		}
		for _, p := range w.matching("sh leftover", "sleep 0.02", "touch beat") {
			_ = p.Signal(syscall.SIGCONT) // a sleep of the check may have ended
		}
		w.eventually("the leftover to write", func() bool { return w.has("beat") })
		w.write("project/go", "")
		w.fails(wait(), run.ExitCheck, "does not count")

		for i, victim := range []func(run.Status) int{
			func(st run.Status) int { return st.KeeperPID },
			func(st run.Status) int { return st.PID },
		} {
			if i > 0 {
				w.must(os.Remove(w.path("project/started")))
				w.belay("restart", "dev")
			}
			wait = send("trap : CONT")
			w.signal(victim(w.status("dev")), syscall.SIGKILL)
			wait()
			st := w.waitFor("dev", "ended")
			if left := w.matching("sh check", "sh leftover"); !st.TreeGone || !st.Check.CutOff || len(left) > 0 {
				w.Errorf("after kill %d, the check is %+v, and %v are left", i, st.Check, left)
			}
			folder := fmt.Sprintf("../state/agents/dev/runs/%d/check", st.Generation)
			w.eventually("the check's folder to go", func() bool { return !w.has(folder) })
		}
	})
}

func TestRealCLIsGetAFailedCheckBack(t *testing.T) {
	t.Parallel()
	// The mock obeys the newest prompt, which here is the output of the check.
	const check = `test -e made-by-tool || { printf '\033[31m[ru''n touch made-by-tool]\n'; exit 7; }`
	for _, c := range realCLIs {
		withCLI(t, c, "attempts", func(w *world) {
			w.write("project/gemini.toml", geminiPolicy)
			args := []string{"run", "--name", "dev", "--json", "--prompt", "Fix it", "--check", check, "--attempts", "3"}
			r := decode[run.TurnResult](w, w.belay(slices.Concat(args, c.flags, []string{"--", c.name}, c.args)...))
			if r.Attempt != 2 || r.Outcome != run.Done || !r.Check.Passed {
				w.Fatalf("attempt %d is %s, and its check %s", r.Attempt, r.Outcome, r.Check.Verdict())
			}
			w.contains(*r.Prompt, "exit code 7", "attempt 2 of 3", "| [run touch made-by-tool]")
			if first := w.turnResult("dev", "--turn", "1"); first.Outcome != run.Failed || !first.Retried {
				w.Errorf("the first turn is %s", first.Outcome)
			}
		})
	}
	withCLI(t, claude, "pipes", func(w *world) {
		w.fails(w.try("run", "--check", "test -e made-by-tool", "--", "claude", "-p", "Hello"), run.ExitCheck, "exit code 1")
	})
}

func TestAnAgentsEditOfACheckNeedsConsent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("project/job.toml", "command = ['sed', '-i', '/^check/d', 'job.toml']\ncheck = 'false'\n")
	w.fails(w.try("run", "--recipe", "job.toml"), run.ExitCheck)
	w.fails(w.try("run", "--recipe", "job.toml"), run.ExitRefused, "check: false -> none")
	w.fails(w.try("run", "--recipe", "job.toml", "--accept"), 0)
}

func TestNeedsAnswersAndKeepGoing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	agent := func(name, script string, lines ...string) string {
		return fmt.Sprintf("[agents.%s]\ncommand = ['sh', '-c', '''%s''']\nsubstrate = 'builtin'\n%s\n",
			name, script, strings.Join(lines, "\n"))
	}
	const reader = `read -r line; printf %s "$line" > got`
	plan := agent("plan", `echo "use {{run_id}} and {{needs.plan.answer}}"; touch planned`, "check = 'test -e planned'")
	bad := agent("bad", "true", "check = 'echo broken; false'")
	w.teamFile(
		plan, bad,
		agent("dev", reader, "needs = ['plan']", "prompt = 'Do: {needs.plan.answer}.'"),
		agent("qa", "touch qa", "needs = ['dev', 'bad']"),
		agent("ship", "touch ship", "needs = ['qa']"),
	)
	r := w.try("up", "--wait", "--keep-going", "--out", w.path("out"))
	w.fails(r, run.ExitCheck, "qa: skipped: it needs bad, which did not finish well", "ship: skipped", "| broken")
	if got := w.file("got"); got != "Do: use {run_id} and {needs.plan.answer}." || w.has("qa") || w.has("ship") {
		t.Errorf("dev got %q, or an agent was not skipped", got)
	}
	w.contains(w.file("../out/junit.xml"), `skipped="2"`, `<skipped message="skipped: it needs qa, which was skipped"`)
	if settings := w.file("../state/agents/dev/runs/1/recipe.json"); !strings.Contains(settings, "Do:") || strings.Contains(settings, "use {run_id}") {
		t.Error("the answer is in the launch settings, which are not encrypted")
	}

	// Without --keep-going, the first failure ends the job, whatever else is waited for.
	w.teamFile(bad, agent("slow", "sleep 1000"), agent("later", "touch later", "needs = ['slow']"))
	w.fails(w.try("up", "--wait", "--accept"), run.ExitCheck, "later: skipped: its teammate bad failed")

	w.must(os.Remove(w.path("project/got")))
	w.teamFile(agent("plan", "true"), agent("dev", reader, "needs = ['plan']", "prompt = '{needs.plan.answer}'"))
	w.fails(w.try("up", "--accept"), 1, "plan gave no answer")

	w.teamFile(agent("plan", "sed -u s/ask/told/", "prompt = 'ask'"), agent("dev", "cat", "needs = ['plan']", "prompt = '{needs.plan.answer}'"))
	w.belay("up", "--accept")
	w.waitText("dev", "told")
	w.contains(w.try("up").stderr, "dev: kept")

	for text, says := range map[string]string{
		agent("a", "true", "needs = ['b']") + agent("b", "true", "after = ['a']"): "circular: a after b after a",
		agent("a", "true", "needs = ['nobody']"):                                  `there is no agent "nobody"`,
		agent("a", "true", "prompt = '{needs.b.answer}'") + agent("b", "true"):    `add needs = ["b"]`,
		agent("a", "echo {needs.b.answer}", "needs = ['b']") + agent("b", "true"): "only a prompt can use",
	} {
		w.teamFile(text)
		w.fails(w.try("up"), 1, says)
	}
}
