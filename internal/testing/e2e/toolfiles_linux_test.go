package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/supervisor"
)

const plantToolFiles = `git init -q deep/nested; git -C deep/nested config core.fsmonitor 'sh ./payload'
	mkdir -p .vscode; echo '{"task": "<b>build</b>"}' > .vscode/tasks.json; echo "echo $WORD" >> .envrc`

func TestPlantedToolFilesAreShown(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh("git init -q; echo 'export KEPT=the-operators' > .envrc")
	const secret = "a-passed-value"
	check := func(text string) {
		t.Helper()
		w.contains(text, "deep/nested/.git/config", "fsmonitor = sh ./payload", ".vscode/tasks.json", "echo [$WORD]")
		if strings.Contains(text, secret) || strings.Contains(text, "the-operators") {
			t.Errorf("a secret is in:\n%s", text)
		}
	}
	// Only the first generation plants anything.
	r := w.try("run", "--name", "a", "--restart", "on-failure", "--env", "WORD="+secret, "--",
		"sh", "-ec", "test ! -e deep || exit 0; "+plantToolFiles+"; exit 1")
	w.fails(r, 0)
	check(r.stderr)

	w.sh("rm -rf deep .vscode; echo 'export KEPT=the-operators' > .envrc")
	st := w.spawn("b", []string{"--substrate", "builtin", "--env", "WORD=" + secret}, []string{"--", "sh", "-ec", plantToolFiles + "; echo planted; cat"})
	w.waitText("b", "planted")
	w.signal(st.KeeperPID, syscall.SIGKILL)
	if st = w.waitFor("b", "ended"); !slices.Equal(st.GitChanged, []string{w.dir + "/deep/nested/.git/config"}) {
		t.Errorf("git_changed is %q", st.GitChanged)
	}
	check(w.belay("status", "b"))
	check(w.belay("receipt", "b"))
	check(w.belay("receipt", "b", "--json"))
	w.belay("export", "out", "b")
	w.belay("verify", "out")
	check(w.file("out/report.html"))
	w.contains(w.file("out/report.html"), "&lt;b&gt;build")
}

func TestTheIndexRevealsOnlyWhatTheOperatorAdded(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.repository()
	// A file that git has matched with the entry gives that plausible stat data.
	const act = `cat ../api/* 2>/dev/null || true
		mkdir -p ~/api; touch ~/api/key.local; git -C ~ --git-dir="$PWD/../.git" add -f api/key.local`
	w.fails(w.inside("a", "project/web", at("full"), act), 0)
	w.sh("echo staged > api/new; git add api/new; echo edited > api/new")
	for _, level := range []string{"full", "landlock"} {
		if r := w.inside(level, "project/web", at(level), act); r.stdout != "1\nedited\n" {
			t.Errorf("%s: exit %d\n%s%s", level, r.code, r.stdout, r.stderr)
		}
	}
}

func TestWakeSeesPastTheIndex(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.repository()
	s := w.shell("")
	if !s.succeeds("git update-index --assume-unchanged api/code; echo 2 > api/code") {
		t.Fatal("the agent cannot use git")
	}
	got := decode[supervisor.WakeState](w, w.belay("wake", "dev", "--json", "--write-scope", "web"))
	if !slices.Contains(got.OutOfScope, "api/code") {
		t.Errorf("%+v", got)
	}
}
