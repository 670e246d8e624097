package e2e

import "testing"

func TestUntilEndsAWaitForNeeds(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.teamFile(
		"[agents.goal]\ncommand = ['true']\nsubstrate = 'builtin'\n",
		"[agents.slow]\ncommand = ['sleep', '1000']\nsubstrate = 'builtin'\n",
		"[agents.later]\ncommand = ['touch', 'later']\nsubstrate = 'builtin'\nneeds = ['slow']\n",
	)
	r := w.try("up", "--wait", "--until", "goal", "--timeout", "1m", "--out", w.path("out"))
	w.fails(r, 0, "later: skipped: the team was done")
	w.contains(w.file("../out/junit.xml"), `failures="0"`, `<skipped message="skipped: the team was done`)
	if w.has("later") {
		t.Error("an agent started without what it needs")
	}
}
