package e2e

import (
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/run"
)

func TestAnExportHasTheResultAndAPatchThatApplies(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("project/text", "one\n")
	w.write("project/old", "gone\n")
	w.sh("head -c 3000 /dev/urandom > picture")
	w.commitAll()
	w.sh("git clone -q . ../copy")
	const work = `echo two >> text; rm old; head -c 99 /dev/urandom >> picture; printf '\0\377' > 'nëw bin'
		ln -s text link; chmod -x text; echo "# The answer"`
	printed := w.belay("run", "--name", "dev", "--json", "--out", "../out", "--", "sh", "-c", work)
	if got := w.file("../out/result.json"); got != printed {
		t.Errorf("result.json is:\n%s\nand --json printed:\n%s", got, printed)
	}
	if got := w.file("../out/answer.md"); got != "# The answer" || got != w.file("../out/runs/dev/1/answer.md") {
		t.Errorf("answer.md is %q", got)
	}
	w.sh("cd ../copy; git apply ../out/changes.patch; diff -r --no-dereference -x .git . ../project; test ! -x text")
	if r := w.try("verify", "../out"); r.code != 0 || strings.Contains(r.stdout+r.stderr, "answer.md") {
		t.Errorf("verify gave %+v", r)
	}
	for _, name := range []string{"result.json", "answer.md", "runs/dev/1/changes.patch"} {
		w.sh("rm -rf ../edited; cp -r ../out ../edited; echo >> ../edited/" + name)
		if r := w.try("verify", "../edited"); r.code == 0 || !strings.Contains(r.stdout+r.stderr, name) {
			t.Errorf("with %s edited, verify gave %+v", name, r)
		}
	}

	// Nothing of an earlier result passes for that of a refused run, and a file of the user's stays.
	w.fails(w.try("run", "--out", "../out", "--", "no-such-program"), 125)
	refused := decode[run.TurnResult](w, w.file("../out/result.json"))
	if refused.Outcome != run.Failed || w.has("../out/answer.md") || w.has("../out/changes.patch") {
		t.Errorf("the export of a refused run has %+v, and:\n%s", refused, w.sh("ls ../out"))
	}
	w.sh("belay run --out ../out -- printf 'mine\\n\\n' > ../out/answer.md")
	if got := w.file("../out/answer.md"); got != "mine\n\n" {
		t.Errorf("the user's answer.md is %q", got)
	}

	w.write("project/private.toml", "export.private = true")
	w.teamFile("[agents.open]\ncommand = ['echo', 'public']\n",
		"[agents.closed]\ncommand = ['sh', '-c', 'echo $((1234 * 1234))-secret']\npolicy = 'private.toml'\n")
	w.belay("up", "--wait", "--out", "../team")
	w.belay("verify", "../team")
	w.contains(w.file("../team/runs/open/1/answer.md"), "public")
	w.contains(w.file("../team/runs/closed/1/result.json"), `"withheld": true`)
	if found := w.filesHolding(w.path("team"), "1522756"); len(found) > 0 || w.has("../team/result.json") {
		t.Errorf("a team's export has a result at its top, or the private answer in %q", found)
	}
}
