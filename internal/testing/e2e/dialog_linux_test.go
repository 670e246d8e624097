package e2e

import "testing"

func TestADialogThatIsReportedEarlyGetsItsAnswer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.spawn("a", w.on("builtin"), w.fake("-box", "-osc", "-asks", "-tardy", "700ms"))
	w.belay("send", "a", "go on")
	w.waitFor("a", "blocked")
	w.contains(w.belay("read", "a"), "Trust this folder?")
	w.belay("keys", "a", "y")
	w.eventually("the answer", func() bool { return w.file("answers") == "y\n" })
	w.waitFor("a", "idle")

	// Keys that come with no wait are held until the dialog is there.
	w.belay("send", "a", "and again")
	w.belay("keys", "a", "y")
	w.eventually("the second answer", func() bool { return w.file("answers") == "y\ny\n" })
}
