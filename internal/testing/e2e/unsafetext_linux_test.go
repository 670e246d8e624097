package e2e

import (
	"strings"
	"testing"
)

func TestAnAgentCannotReorderWhatBelayShows(t *testing.T) {
	t.Parallel()
	const reversed = "x\u202ey"
	w := newWorld(t)
	w.write("project/agent.sh", `echo "said $1"; printf '\033]0;%s\007' "$1"; echo > "$1.txt"
		olimpyx message --room general --body "$1" > answer
		belay memory remember "$1" --project "$1"
		exit 3`)
	r := w.try("run", "--name", "a", "--substrate", "builtin", "--artifact", "*.txt", "--out", w.path("out"),
		"--", "sh", "agent.sh", reversed)
	w.fails(r, 3)

	shown := map[string]string{"olimpyx": w.file("answer")}
	for _, command := range []string{
		"read a", "status a", "status --json", "receipt a", "receipt a --json", "report", "report --html",
		"events --json", "replay a", "owner read", "owner read --json", "memory list --agent a",
	} {
		shown[command] = w.belay(strings.Fields(command)...)
	}
	for _, name := range []string{"junit.xml", "report.html", "manifest.json", "runs/a/1/closing-receipt.json"} {
		shown[name] = w.file("../out/" + name)
	}
	for where, text := range shown {
		if text == "" || strings.Contains(text, "\u202e") {
			t.Errorf("%s shows %+.2000q", where, text)
		}
	}
	w.contains(shown["read a"], "said xy")
	w.contains(shown["memory list --agent a"], "project xy")
	w.contains(shown["runs/a/1/closing-receipt.json"], `x\u202ey.txt`)
	w.belay("verify", w.path("out"))
}
