package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/testenv"
	"github.com/belay/belay/supervisor"
)

// send sends a text as it is, and checks that the exit code agrees with the verdict.
func (w *world) send(name, text string, flags ...string) supervisor.Result {
	w.Helper()
	args := append([]string{"send", name, "--json"}, flags...)
	cmd := w.command(append(args, "--", text)...)
	if len(text) > 100<<10 || strings.Contains(text, "\x00") {
		cmd = w.command(append(args, "--stdin")...)
		cmd.Stdin = strings.NewReader(text)
	}
	r := w.start(cmd)()
	if r.stdout == "" {
		w.Fatalf("no verdict: %s", r.stderr)
	}
	result := decode[supervisor.Result](w, r.stdout)
	if result.Verdict.OK() != (r.code == 0) {
		w.Errorf("the verdict is %s, and the exit code %d", result.Verdict, r.code)
	}
	return result
}

func (w *world) verdict(r supervisor.Result, want run.Verdict, says ...string) {
	w.Helper()
	if r.Verdict != want {
		w.Fatalf("the verdict is %+v, want %s", r, want)
	}
	w.contains(r.Reason+"\n"+strings.Join(r.Screen, "\n"), says...)
}

// checkProofs applies the Sentinel Coordination Protocol's validator to each proof in the traces.
func (w *world) checkProofs(name string) {
	w.Helper()
	valid := map[string][]string{
		"delivery":     {"DELIVERED_ACKED", "DELIVERED_NO_ACK"},
		"send_refusal": {"PANE_STILL_THINKING", "PANE_BLOCKED_ON_PERMISSION", "INPUT_BAR_ONLY"},
	}
	deliveries := events[*run.Delivered](w, name)
	for _, d := range deliveries {
		p := d.Proof
		if p == nil && d.Verdict == run.NotTyped {
			continue
		}
		if p == nil || p.Locator == "" || p.Method == "" || p.Sender == "" || p.Timestamp.IsZero() || p.Hash != d.SHA256 ||
			p.Submitted != (p.RecordKind == "delivery") || p.Submitted != d.Verdict.OK() || !slices.Contains(valid[p.RecordKind], p.Observed) {
			w.Errorf("%s has the proof %+v", d.Verdict, p)
		}
	}
	if len(deliveries) == 0 {
		w.Error("the trace has no delivery")
	}
}

func paragraphs(size int) string {
	var b strings.Builder
	for i := 0; b.Len() < size; i++ {
		fmt.Fprintf(&b, "Line %d of a long prompt, with some words to fill it.\n", i)
	}
	return b.String() + "The end."
}

var screenSubstrates = []string{"tmux", "builtin", "herdr", "minimux"}

func TestTextStaysText(t *testing.T) {
	t.Parallel()
	texts := []string{
		"a;", ";", `a\;`, "--help", "Enter", "#{pane_id}", "$(id)", "one\n\ntwo\n\nthree", "dos\r\nlines", "日本語 🙂", "tab\there",
		"Continue? [y/N]", strings.Repeat("x", 5000), paragraphs(200 << 10),
	}
	for _, substrate := range screenSubstrates {
		t.Run(substrate, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			if substrate == "tmux" {
				w.env = append(w.env, "LC_ALL=C") // the others have no locale at all
			}
			w.spawn("a", w.on(substrate), w.fake("-box"))
			var want []string
			for _, text := range texts {
				r := w.send("a", text)
				text = strings.ReplaceAll(text, "\r\n", "\n")
				if w.verdict(r, run.Submitted); r.SHA256 != fmt.Sprintf("%x", sha256.Sum256([]byte(text))) {
					t.Errorf("the digest of %.20q is %s", text, r.SHA256)
				}
				want = append(want, text)
			}
			w.checkPrompts(want...)
			w.checkProofs("a")
		})
	}
}

func TestTextThatIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.spawn("box", w.known(""), w.fake("-box"))
	for text, reason := range map[string]string{
		"a\x1b[201~b": "U+001B", "a\x03": "U+0003", "a\rb": "U+000D", "a\x00": "U+0000", "a\u009b2J": "U+009B", " \n": "empty",
		"!rm x": "leading !", "/quit": "leading ! or /", strings.Repeat("x", 1<<20+1): "1 MB", "\xff": "UTF-8",
	} {
		w.verdict(w.send("box", text), run.NotTyped, reason)
	}
	w.spawn("lines", w.fake())
	w.verdict(w.send("lines", strings.Repeat("x", 4096)), run.NotTyped, "canonical", "4095")
	w.checkPrompts()
	w.verdict(w.send("lines", strings.Repeat("x", 4095)), run.Submitted)
	w.verdict(w.send("box", "!a\x07", "--raw"), run.Submitted)
	w.checkPrompts(strings.Repeat("x", 4095), "!a\x07")
}

func TestGenericPrograms(t *testing.T) {
	t.Parallel()
	for _, substrate := range []string{"tmux", "builtin"} {
		for program, c := range map[string]struct {
			args         []string
			text, answer string
		}{
			"bash":    {[]string{"--norc"}, "for i in 1 2; do\necho $((i*21))\ndone", "^42$"},
			"sh":      {nil, "echo $((6*7))", "42$"},
			"python3": {[]string{"-q"}, "print(6*7)", "^42$"},
		} {
			t.Run(substrate+"/"+program, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t)
				testenv.Program(t, program)
				w.spawn("a", w.on(substrate), []string{"--", program}, c.args)
				w.verdict(w.send("a", c.text), run.Submitted)
				w.waitText("a", c.answer)
				w.verdict(w.send("a", map[bool]string{true: "exit()", false: "exit"}[program == "python3"]), run.Submitted)
				w.waitFor("a", "ended")
			})
		}
	}
}

func TestBracketsOnlyIfAskedFor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.spawn("a", w.fake("-box", "-no-paste"))
	w.spawn("b", w.fake())
	w.verdict(w.send("a", "raw"), run.Submitted)
	w.verdict(w.send("b", paragraphs(20<<10)), run.Submitted)
	w.eventually("every line", func() bool { return strings.Join(w.prompts(), "\n") == "raw\n"+paragraphs(20<<10) })
}

func TestATabArrivesOrIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.spawn("keys", w.fake("-box", "-no-paste"))
	w.spawn("lines", w.fake())
	w.verdict(w.send("keys", "a\n\tb"), run.NotTyped, "tab on line 2")
	w.verdict(w.send("keys", "a\n\tb", "--raw"), run.Submitted)
	w.verdict(w.send("lines", "c\td"), run.Submitted)
	w.eventually("both", func() bool { return slices.Equal(w.prompts(), []string{"a\n\tb", "c\td"}) })
}

// eachProfile runs a test on the fake agent as a generic program, and as a known harness.
func eachProfile(t *testing.T, test func(t *testing.T, w *world, flags []string)) {
	t.Parallel()
	for _, substrate := range []string{"tmux", "builtin"} {
		for _, known := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/known=%t", substrate, known), func(t *testing.T) {
				t.Parallel()
				w := newWorld(t)
				flags := w.on(substrate)
				if known {
					flags = append(flags, w.known("")...)
				}
				test(t, w, flags)
			})
		}
	}
}

func TestEnterIsRetriedAndNeverDoubles(t *testing.T) {
	eachProfile(t, func(_ *testing.T, w *world, flags []string) {
		w.spawn("slow", flags, w.fake("-box", "-deaf", "300ms"))
		w.verdict(w.send("slow", "once"), run.Submitted)

		w.spawn("deaf", flags, w.fake("-box", "-deaf", "1h"))
		w.verdict(w.send("deaf", "never", "--timeout", "5s"), run.NotSubmitted, "still in", "box> never")
		w.verdict(w.send("deaf", "glued", "--timeout", "1s"), run.NotTyped, "box> never")
		w.checkPrompts("once")
		w.checkProofs("deaf")
	})
}

func TestNothingIsTypedOntoADraft(t *testing.T) {
	eachProfile(t, func(_ *testing.T, w *world, flags []string) {
		w.spawn("a", flags, w.fake("-box"))
		w.belay("keys", "a", "a", "b", "c")
		w.verdict(w.send("a", "xyz", "--timeout", "2s"), run.NotTyped, "box> abc")
		w.belay("keys", "a", "C-u")
		w.verdict(w.send("a", "xyz"), run.Submitted)
		w.checkPrompts("xyz")
		w.checkProofs("a")
	})
}

func TestAPersonsDraftAndCopyMode(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	st := w.spawn("a", w.on("tmux"), w.fake())
	tmux := func(command string) {
		w.sh(fmt.Sprintf("tmux -S %s/tmux.sock "+command, w.state.Substrate("tmux"), st.Pane))
	}
	tmux("send-keys -t '%s' abc")
	w.waitText("a", "abc")
	w.verdict(w.send("a", "xyz", "--timeout", "1s"), run.NotTyped, "ready> abc")
	tmux("send-keys -t '%s' Enter")
	tmux("copy-mode -t '%s'")
	w.verdict(w.send("a", "xyz"), run.Submitted)
	w.eventually("both prompts", func() bool { return slices.Equal(w.prompts(), []string{"abc", "xyz"}) })
}

func TestParagraphsInANarrowPane(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	st := w.spawn("a", w.on("tmux"), []string{"--", "bash", "--norc"})
	w.sh(fmt.Sprintf("tmux -S %s/tmux.sock resize-window -x 40 -y 10 -t '%s'", w.state.Substrate("tmux"), st.Pane))
	text := strings.Repeat(strings.Repeat("several words ", 8)+"\n\n", 3)
	w.verdict(w.send("a", "cat >>got <<END\n"+text+"END"), run.Submitted)
	w.eventually("the text, once", func() bool { return w.file("got") == text })
}

func TestNothingIsTypedAtADialog(t *testing.T) {
	eachProfile(t, func(t *testing.T, w *world, flags []string) {
		w.spawn("a", flags, w.fake("-box", "-dialog", "3s"))
		w.waitFor("a", "blocked")
		if b := w.bootReceipt("a"); b.State != lifecycle.Blocked {
			t.Errorf("at a late dialog the receipt says %s", b.State)
		}
		w.verdict(w.send("a", "yes do it", "--timeout", "1s"), run.NotTyped, "dialog", "Trust this folder?")
		if w.has("answers") {
			t.Fatalf("belay typed %q at the dialog", w.file("answers"))
		}
		w.belay("keys", "a", "y")
		w.verdict(w.send("a", "now"), run.Submitted)
		w.checkPrompts("now")
		w.checkProofs("a")
	})
}

func TestAScreenThatNoRuleKnows(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	if st := w.spawn("menu", w.known(""), w.fake("-box", "-menu")); st.State != lifecycle.Unknown {
		t.Errorf("a theme picker is %s", st.State)
	}
	w.verdict(w.send("menu", "hello", "--timeout", "1s"), run.NotTyped, "Pick a theme")
	w.spawn("generic", w.fake("-box", "-menu"))
	w.waitFor("generic", "blocked")
	w.verdict(w.send("generic", "hello", "--timeout", "1s"), run.NotTyped, "dialog", "Pick a theme")

	hold := w.write("project/hold", "")
	w.spawn("a", w.known(""), w.fake("-box", "-hold", "hold", "-spinner", "Pondering"))
	w.send("a", "think", "--timeout", "2s")
	w.fails(w.try("wait", "a", "--until", "idle", "--timeout", "3s"), 1, "unknown", "Pondering")
	w.must(os.Remove(hold))
	if st := w.waitFor("a", "idle"); st.Inferred || w.has("answers") {
		t.Errorf("the run is %+v, and the menu got %q", st, w.file("answers"))
	}
}

func TestTheHarnessAcknowledges(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	hold := w.write("project/hold", "")
	w.spawn("a", w.known("acks = true"), w.fake("-box", "-hooks", "-osc", "-hold", "hold"))
	w.verdict(w.send("a", "one\ntwo"), run.Acknowledged)
	if st := w.status("a"); st.State != lifecycle.Working {
		t.Errorf("right after a prompt it is %s", st.State)
	}
	w.contains(w.belay("status", "a", "--explain"), "decided by\tosc7501", "hook", "screen")
	w.verdict(w.send("a", "too soon", "--timeout", "500ms"), run.NotTyped, "working")
	w.must(os.Remove(hold))
	w.waitFor("a", "idle")
	w.eventually("the conversation", func() bool { return w.facts("a", 1).Conversation != "" })
	if w.belay("restart", "a"); !w.has("quit") || w.file("resumed") != "conversation-1\n" {
		t.Errorf("quit by its own command: %t; resumed: %q", w.has("quit"), w.file("resumed"))
	}

	w.spawn("liar", w.known("acks = true"), w.fake("-box", "-hooks", "-garble"))
	w.verdict(w.send("liar", "whole text"), run.NotSubmitted, "different text")
	w.checkProofs("a")
	w.checkProofs("liar")
}

func TestSendsAreOrderedAndArriveOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	hold := w.write("project/hold", "")
	w.spawn("a", w.known(""), w.fake("-box", "-hold", "hold"))
	w.verdict(w.send("a", "first", "--id", "1"), run.Submitted)

	// These wait behind the turn, and their supervisor dies under them.
	second := w.start(w.command("send", "a", "second", "--id", "2"))
	again := w.start(w.command("send", "a", "second", "--id", "2"))
	w.verdict(w.send("a", "impatient", "--timeout", "1s"), run.NotTyped)
	w.killSupervisor()
	w.must(os.Remove(hold))
	w.fails(second(), 0)
	w.fails(again(), 0)

	var burst []func() result
	for i := range 8 {
		burst = append(burst, w.start(w.command("send", "a", fmt.Sprint("burst ", i))))
		if i%3 == 2 {
			w.killSupervisor()
		}
	}
	for _, wait := range burst {
		w.fails(wait(), 0)
	}
	w.verdict(w.send("a", "other", "--id", "2"), run.NotTyped, "already used")
	for _, between := range [][]string{{"status"}, {"stop", "a"}, {"restart", "a"}} {
		w.belay(between...)
		if r := w.send("a", "second", "--id", "2"); !r.Repeated || r.Verdict != run.Submitted {
			t.Errorf("after %v a repeat gave %+v", between, r)
		}
	}

	got := w.prompts()
	var order []string
	for _, e := range events[*run.Sending](w, "a") {
		i := slices.IndexFunc(got, func(p string) bool { return fmt.Sprintf("%x", sha256.Sum256([]byte(p))) == e.SHA256 })
		order = append(order, got[i])
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(got))); len(got) != 10 || len(distinct) != 10 || !slices.Equal(order, got) || got[1] != "second" {
		t.Errorf("the agent took %q, and the trace has %q", got, order)
	}
}

func TestABootPrompt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	text := paragraphs(200 << 10)
	st := w.spawn("a", w.on("tmux"), []string{"--prompt-file", w.write("prompt", text)}, w.fake("-box"))
	w.verdict(*st.Prompt, run.Submitted)
	w.checkPrompts(text)
}

func TestTheBuiltinHostJournals(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	st := w.spawn("a", w.on("builtin"), []string{"--", "sh", "-c", "echo last words; cat"})
	w.waitText("a", "last words")
	w.killTogether(w.belayProcesses)
	recording, err := os.ReadFile(w.state.Agent("a").Run(st.Generation).Recording())
	w.must(err)
	w.contains(string(recording), "last words")
	w.contains(w.belay("read", "a"), "last words")
}
