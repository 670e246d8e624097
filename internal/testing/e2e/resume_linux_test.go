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

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/testenv"
)

// lineRunner runs each line that it reads, and says when it has.
var lineRunner = []string{"--", "sh", "-c", `while read -r line; do sh -ec "$line"; echo "exit $?"; done`}

func (w *world) undo(args ...string) run.Undone {
	w.Helper()
	return decode[run.Undone](w, w.belay(append([]string{"undo", "--json"}, args...)...))
}

func (w *world) reply(name, text string, flags ...string) run.TurnResult {
	w.Helper()
	return decode[run.TurnResult](w, w.belay(append([]string{"send", name, "--wait", "--json", text}, flags...)...))
}

func (w *world) wantPrinted(script, want string) {
	w.Helper()
	if got := strings.Join(strings.Fields(w.sh(script)), " "); got != want {
		w.Errorf("%s printed %q, want %q", script, got, want)
	}
}

func TestACloneIsResumedAndUndoneAcrossItsRuns(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	host := server.Listener.Addr().String()
	w := newWorld(t)
	w.repository()
	policy := w.write("p.toml", fmt.Sprintf("[network]\nallow = [%q]\n", host))
	w.spawn("a", []string{"--clone", "--policy", policy, "--check", "touch checked"}, lineRunner)
	w.reply("a", "echo 2 >>api/code; git commit -qam second; echo draft >draft")
	first := w.status("a").Work
	w.belay("stop", "a")

	const more = "git checkout -qb other; git rm -q web/page; git commit -qm third; echo 1 >vendor/lib/in; curl -s "
	second := w.reply("a", more+server.URL, "--id", "more")
	if st := w.status("a"); second.Turn != 2 || !second.Check.Passed || st.Generation != 2 ||
		st.State != lifecycle.Ended || st.Outcome != run.Done {
		t.Fatalf("the result is %+v, and then the agent is %+v", second, st)
	}
	if again := w.reply("a", more+server.URL, "--id", "more"); again.Turn != 2 || w.status("a").Generation != 2 {
		t.Errorf("the same send again led to %+v", again)
	}
	w.verdict(w.send("a", "other", "--id", "more"), run.NotTyped, "another text")
	diff := func(flags ...string) *run.Changes {
		return new(decode[run.Changes](w, w.belay(append([]string{"diff", "a", "--json"}, flags...)...)))
	}
	w.checkChanged(diff(), "api/code", "draft", "vendor/lib", "web/page")
	w.checkChanged(diff("--turn", "1"), "api/code", "draft")
	w.checkChanged(w.turnResult("a", "--turn", "1").Changes, "api/code", "draft")

	both := w.status("a").Work
	if both.Changed == nil || both.Changed.Files != 4 {
		t.Errorf("the work of both runs counts as %v", both.Changed)
	}
	if done := w.undo("a"); done.Turn != 2 || done.Total != 2 || !slices.Equal(done.Hosts, []string{host}) {
		t.Errorf("the undo is %#v", done)
	}
	w.wantPrinted("git rev-parse belay/a^{tree} belay/a^", first.Tree+" "+first.Head)
	if now := w.status("a").Work; now.HeadBranch != "belay/a" {
		t.Errorf("the work is %+v", now)
	}
	w.undo("a")
	w.wantPrinted("git rev-parse belay/a^{tree} belay/a^", both.Tree+" "+both.Head)
	w.undo("a", "--turn", "1")
	w.wantPrinted("git rev-list --count belay/a; git status --short", "1")
	w.checkChanged(diff())
	if third := w.reply("a", "cat api/code web/page; ls vendor/lib"); third.Turn != 3 || *third.Answer != "1\n1\nexit 0" {
		t.Errorf("turn %d found %q", third.Turn, *third.Answer)
	}
	w.fails(w.try("undo", "a", "--turn", "4"), 1, "its latest is 3")
	w.belay("verify", "a")
}

func TestUndoInTheUsersDirectory(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.repository()
	w.spawn("a", lineRunner)
	w.reply("a", "echo 2 >>api/code; echo 2 >>web/page; echo 1 >new")
	w.sh("echo mine >>web/page")
	undone := w.try("undo", "a")
	w.fails(undone, 1, "1 of the files")
	w.contains(undone.stdout, "restored  api/code", "removed   new", "kept      web/page", "while the agent worked")
	w.wantPrinted("cat api/code web/page; git status --short", "1 1 2 mine M web/page")

	w.verdict(w.send("a", "echo 1 >half; while :; do echo .; sleep 0.1; done"), run.Submitted)
	w.eventually("its work", func() bool { return w.has("half") })
	w.fails(w.try("undo", "a"), 1, "middle of a turn", "belay stop a")
	w.signal(w.status("a").KeeperPID, syscall.SIGKILL)
	w.waitFor("a", "ended")
	w.verdict(w.send("a", "more"), run.NotTyped, "has ended")
	if done := w.undo("a"); done.Turn != 2 || w.has("half") || len(done.Notes) != 1 {
		t.Errorf("the undo is %#v", done)
	}
	if done := w.undo("a"); !w.has("half") || len(done.Notes) > 0 {
		t.Errorf("the undo of the undo is %+v", done)
	}
	w.belay("verify", "a")
}

// takeTheOnlySlot adds the item hog, which runs until it is stopped.
func (w *world) takeTheOnlySlot() {
	w.Helper()
	w.belay("queue", "add", "hog", "--", "sleep", "1000")
	w.eventually("its start", func() bool { return w.status("hog").Generation > 0 })
}

// The agent's filter holds the undo up in the middle of its checkout, until the test lets it go.
func TestAFinishedItemWaitsForASlotAndItsUndoSurvivesAKill(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.repository()
	w.belay("queue", "limit", "1")
	w.belay(append([]string{"queue", "add", "a", "--prompt", "echo 2 >>api/code"}, lineRunner...)...)
	w.belay("queue", "wait")
	w.takeTheOnlySlot()
	const more = `echo 3 >>api/code; echo 'api/code filter=slow' >.git/info/attributes; ` +
		`git config filter.slow.smudge 'touch .git/held; until test -f .git/go; do sleep 0.05; done; cat'`
	w.contains(w.belay("send", "a", "--id", "more", more), "queued")
	replied := w.start(w.command("send", "a", "--id", "more", "--wait", more))
	w.belay("stop", "hog")
	if r := replied(); r.code != 0 || r.stdout != "exit 0\n" {
		t.Fatalf("the send ended with %+v", r)
	}
	w.wantPrinted("git show belay/a:api/code", "1 2 3")

	st, supervisor := w.waitFor("a", "ended"), w.overview().SupervisorPID
	undo := w.command("undo", "a")
	undone := w.start(undo)
	w.eventually("the checkout", func() bool { return fspath.Exists(st.Dir + "/.git/held") })
	w.must(undo.Process.Kill())
	undone()
	w.signal(supervisor, syscall.SIGKILL)
	w.must(os.WriteFile(st.Dir+"/.git/go", nil, 0o600))
	w.waitFor("a", "ended")
	w.wantPrinted("git show belay/a:api/code; cat "+st.Dir+"/api/code", "1 2 1 2")
	w.belay("verify", "a")
}

// An operator who is told that a prompt did not go in sends it again, so that is said only if nothing was typed.
func TestAQueuedSendSaysOnlyWhatIsKnownOfItsPrompt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.repository()
	w.belay("queue", "limit", "1")
	// From its second run on, it reads a prompt and gives no sign of that.
	const agent = `test -e ran && stty raw -echo && exec cat >got; touch ran; while read -r line; do echo ok; done`
	w.belay("queue", "add", "a", "--prompt", "first", "--", "sh", "-c", agent)
	w.belay("queue", "wait")
	w.takeTheOnlySlot()
	sendAndWait := func(id string) func() result {
		said := id + ".stderr"
		send := w.command("send", "a", "--id", id, "--wait", id).Args
		wait := w.start(w.program("/bin/sh", append([]string{"-c", `exec "$@" 2>"$0"`, said}, send...)...))
		w.eventually("the verdict queued", func() bool { return strings.Contains(w.file(said), "has a slot") })
		return func() result {
			r := wait()
			r.stderr = w.file(said)
			return r
		}
	}

	var late result
	w.eventually("a timeout that comes after the verdict", func() bool {
		late = w.try("send", "a", "--id", "late", "--wait", "--timeout", "3s", "late")
		return strings.Contains(late.stderr, "has a slot")
	})
	w.fails(late, 124, "was queued and is not withdrawn")
	w.fails(w.try("restart", "a"), 1, "queued with a prompt")
	if events := w.belay("events", "--json", "a"); strings.Contains(events, `"held"`) {
		t.Errorf("a restart that was refused has marked the run as stopped:\n%s", events)
	}
	w.belay("stop", "a")

	replied := sendAndWait("unwanted")
	w.verdict(w.send("a", "other", "--id", "unwanted"), run.NotTyped, "with other work")
	w.contains(w.belay("send", "a", "--id", "unwanted", "--raw", "unwanted"), "queued")
	w.belay("stop", "a")
	w.fails(replied(), 1, "did not get the prompt")

	w.belay("queue", "retry", "a")
	w.contains(w.belay("send", "a", "--id", "unwanted", "unwanted"), "queued")
	w.belay("stop", "a")

	replied = sendAndWait("typed")
	w.belay("stop", "hog")
	w.eventually("the typing", func() bool {
		got, _ := os.ReadFile(w.status("a").Dir + "/got")
		return strings.Contains(string(got), "typed")
	})
	w.signal(w.status("a").KeeperPID, syscall.SIGKILL)
	w.fails(replied(), 1, "may or may not have taken it")
}

func TestASendIsRefusedIfItsItemCannotStart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.repository()
	shell := t.TempDir() + "/sh"
	w.must(os.Symlink("/bin/sh", shell))
	const agent = `while read -r line; do echo "$line" >>got; echo ok; done`
	w.belay("queue", "add", "a", "--prompt", "first", "--", shell, "-c", agent)
	w.belay("queue", "wait")
	w.must(os.Remove(shell))
	var r result
	w.eventually("a failure that is quick enough for the send to wait for it", func() bool {
		r = w.try("send", "a", "--id", "more", "more")
		return r.code != 0
	})
	w.fails(r, 1, "a was not resumed")
	w.contains(r.stderr, shell)

	// One person retries the item, and another repeats the send.
	w.must(os.Symlink("/bin/sh", shell))
	w.belay("queue", "retry", "a")
	w.belay("queue", "wait")
	w.belay("send", "a", "--id", "more", "more")
	w.belay("queue", "wait")
	got, err := os.ReadFile(w.status("a").Dir + "/got")
	w.must(err)
	if string(got) != "first\nmore\n" {
		t.Errorf("the agent got %q, want each prompt once", got)
	}
}

// marksSent returns the marks in the whole request that began the turn whose prompt ends so.
func (w *world) marksSent(end string) string {
	w.Helper()
	for _, call := range slices.Backward(w.modelCalls()) {
		if call.Tools > 0 && !call.AfterTool && strings.HasSuffix(strings.TrimSpace(call.Tail), end) {
			return strings.Join(call.Marks, ", ")
		}
	}
	w.Fatalf("the model got no prompt that ends in %q: %+v", end, w.modelCalls())
	return ""
}

func TestRealCLIsResumeTheirConversationAndHearOfAnUndo(t *testing.T) {
	t.Parallel()
	for _, c := range realCLIs {
		withCLI(t, c, "resume", func(w *world) {
			w.write("project/gemini.toml", geminiPolicy)
			w.repository()
			w.spawn("dev", []string{"--clone"}, c.flags, []string{"--", c.name}, c.args)
			w.reply("dev", "MARK1 [run touch made1]")
			if c.name == "claude" || c.name == "codex" {
				w.undo("dev")
				w.belay("keys", "dev", "h", "m")
				w.waitText("dev", "[>›❯].hm")
				w.belay("keys", "dev", "Enter")
				w.eventually("the typed turn", func() bool { return w.status("dev").HasFinished(2) })
				w.contains(w.marksSent("hm"), "MARK1", "Note from belay")
			}
			w.belay("stop", "dev")
			w.undo("dev")

			const prompt = "MARK2 [run touch made2]"
			r := w.reply("dev", prompt)
			w.checkTurn(r, run.Done, prompt, "Tool finished.")
			if marks := w.marksSent(prompt); !strings.HasPrefix(marks, "MARK1") ||
				!strings.Contains(marks, "Note from belay, MARK2") {
				w.Errorf("the model got %s", marks)
			}
			if st := w.status("dev"); st.State != lifecycle.Ended || st.Outcome != run.Done || r.Generation != 2 {
				w.Errorf("afterwards it is %+v", st)
			}
			w.contains(w.sh("git ls-tree belay/dev"), "made2")
		})
	}
}
