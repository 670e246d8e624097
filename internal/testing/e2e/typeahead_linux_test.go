package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/testenv"
)

// answerFirst answers the fake agent's dialog, and checks that nothing reached it before.
func (w *world) answerFirst(name string) {
	w.Helper()
	w.waitFor(name, "blocked")
	w.belay("keys", name, "y")
	w.eventually("the answer", func() bool { return strings.Contains(w.file("answers"), "y") })
	if got := w.file("answers"); got != "y\n" {
		w.Errorf("the dialog got %q", got)
	}
}

func TestNoEnterIsLeftForALaterDialog(t *testing.T) {
	eachProfile(t, func(t *testing.T, w *world, flags []string) {
		frozen := w.write("project/frozen", "")
		w.spawn("a", flags, w.fake("-box", "-freeze", "enter", "-asks"))
		wait := w.start(w.command("send", "a", "once"))
		w.waitText("a", "box> once")
		// This waits behind the first for longer than a retry of Enter takes to fall due.
		w.verdict(w.send("a", "behind", "--timeout", "2s"), run.NotTyped)
		w.must(os.Remove(frozen))
		w.fails(wait(), 0) // the box gave way to a dialog that the prompt caused
		w.answerFirst("a")
		w.checkPrompts("once")
		w.checkProofs("a")
	})
}

func TestAnUnreadEnterIsWithdrawn(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	frozen := w.write("project/frozen", "")
	w.spawn("a", w.known(""), w.fake("-box", "-freeze", "after"))
	w.verdict(w.send("a", "text", "--timeout", "3s"), run.NotSubmitted, "read the prompt", "Enter was withdrawn")
	w.must(os.Remove(frozen))
	w.answerFirst("a")
	w.checkPrompts()
}

func TestNothingIsTypedAheadOfAProgram(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(t *testing.T, newWorld func(*testing.T) *world) {
		w := newWorld(t)
		hold := w.write("project/hold", "")
		w.spawn("a", []string{"--", "sh", "-c", `while [ -e hold ]; do sleep .1; done; printf 'Delete it all? [y/N] '; exec cat >got`})
		w.verdict(w.send("a", "yes", "--timeout", "1s"), run.NotTyped, "not reading")
		wait := w.start(w.command("send", "a", "yes", "--timeout", "3s"))
		w.must(os.Remove(hold))
		w.fails(wait(), 1)
		w.waitFor("a", "blocked")
		w.belay("keys", "a", "n", "Enter")
		w.verdict(w.send("a", "later"), run.Submitted)
		w.eventually("only the answer and the later prompt", func() bool { return w.file("got") == "n\nlater\n" })
		w.checkProofs("a")
	})
}

func TestALineDoesNotAnswerTheOneBefore(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.spawn("a", []string{"--", "sh"})
	w.verdict(w.send("a", "touch one\nsleep .3; printf 'Sure? [y/N] '; read -r a; echo $a >answer\nyes please"), run.NotSubmitted, "2 of 3 lines", "question")
	w.belay("keys", "a", "n", "Enter")
	w.eventually("the answer", func() bool { return w.file("answer") == "n\n" && w.has("one") })

	// A prompt's own words are no question, even when they come back, and a slow line is waited for.
	const text = "Go on? [y/N]\n\n1) a\nChoice:\nthe end\n"
	w.verdict(w.send("a", "sleep 1.2; tee got\n"+text), run.Submitted)
	w.eventually("every line", func() bool { return w.file("got") == text })
}

func TestAnEnterThatSubmitsNothing(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"newline", "above", "beside"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.spawn("a", w.fake("-box", "-early", fault))
			w.verdict(w.send("a", "first", "--timeout", "3s"), run.NotSubmitted, "box> first")
			w.waitFor("a", "idle")
			w.verdict(w.send("a", "second", "--timeout", "500ms"), run.NotTyped, "may hold text")
		})
	}
}

func TestNothingIsTypedOntoAnEditedDraft(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.spawn("a", []string{"--", testenv.Program(t, "bash"), "--norc"})
	for _, keys := range []string{"a b c d Left Left X", "C-u"} { // that clears only up to the cursor
		w.belay(append([]string{"keys", "a"}, strings.Fields(keys)...)...)
		w.waitFor("a", "idle")
		w.verdict(w.send("a", "touch glued", "--timeout", "1500ms"), run.NotTyped, "may hold text")
	}
	w.belay("keys", "a", "C-e", "C-u")
	w.verdict(w.send("a", "touch clean"), run.Submitted)
	w.eventually("the command", func() bool { return w.has("clean") })
}

func TestAPasteThatTimesOutIsClosed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	frozen := w.write("project/frozen", "")
	w.spawn("a", w.known(""), w.fake("-box", "-freeze", "in"))
	w.verdict(w.send("a", paragraphs(200<<10), "--timeout", "2s"), run.NotSubmitted, "did not read")
	w.verdict(w.send("a", "too soon", "--timeout", "500ms"), run.NotTyped, "not reading")
	w.must(os.Remove(frozen))
	w.waitText("a", `pasted \d+ bytes`)
	w.belay("keys", "a", "C-u")
	w.verdict(w.send("a", "next"), run.Submitted)
	w.checkPrompts("next")
}

func TestEachWayOfWaitingForInputIsSeen(t *testing.T) {
	t.Parallel()
	python := testenv.Program(t, "python3")
	for name, wait := range map[string]string{
		"select":       "select.select([0], [], [])",
		"poll":         "p = select.poll(); p.register(0, select.POLLIN); p.poll()",
		"nested epoll": "e = select.epoll(); e.register(os.open('/dev/tty', 0), select.EPOLLIN); f = select.epoll(); f.register(e); f.poll()",
		"never":        "\nwhile not select.select([0], [], [], 0)[0]: select.select([os.pipe()[0]], [], [], .2)",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			command := []string{"--", python, "-c", "import os, select\n" + wait + "\nprint('got', input()); input()"}
			if name == "never" {
				w.spawn("plain", command)
				w.verdict(w.send("plain", "hello", "--timeout", "1s"), run.NotTyped, "not reading")
				w.write("home/.config/belay/harnesses/generic.toml", "version = 1\ngeneric = true\n[input]\npolls = true")
			}
			w.spawn("a", command)
			w.verdict(w.send("a", "hello"), run.Submitted)
			w.waitText("a", "got hello")
		})
	}
}
