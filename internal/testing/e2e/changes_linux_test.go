package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/run"
)

func changedPaths(c *run.Changes) (paths []string) {
	for _, f := range c.Files {
		paths = append(paths, f.Path)
	}
	return paths
}

func (w *world) checkChanged(c *run.Changes, want ...string) {
	w.Helper()
	if c == nil || !slices.Equal(changedPaths(c), want) {
		w.Errorf("the changes are %+v, want %q", c, want)
	}
}

func TestARunsChangeIsAPatchAndIsInItsReceipt(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"full", "landlock"} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.repository()
			w.write("private", "outside the sandbox")
			w.sh("echo mine >dirty; echo stale >old.xml; cp -a . ../before")
			const act = `git checkout -qb fix; echo 2 >>api/code; git commit -qam fix; printf 'a\0b' >new.xml
				ln -s ../private link; git config core.fsmonitor 'touch ran' || true`
			policy := w.write("p.toml", at(level))
			w.belay("run", "--name", "a", "--policy", policy, "--artifact", "*.xml", "--", "sh", "-ec", act)
			want := []string{"api/code", "link", "new.xml"}
			w.checkChanged(decode[run.TurnResult](w, w.belay("result", "a", "--json")).Changes, want...)
			patch := w.belay("diff", "a")
			if strings.Contains(patch, "outside the sandbox") || w.has("ran") {
				t.Errorf("belay followed a link or obeyed the agent's config:\n%s", patch)
			}
			w.write("patch", patch)
			w.sh("cd ../before; git apply ../patch; diff -r --no-dereference -x .git . ../project")
			w.contains(w.belay("diff", "a", "--stat"),
				" api/code |   1 +\n", " new.xml  | Bin\n", "3 files changed, 2 insertions(+)")

			c := decode[evidence.Closing](w, w.belay("receipt", "a", "--closing", "--json"))
			w.checkChanged(c.Changes, want...)
			head := strings.TrimSpace(w.sh("git rev-parse HEAD"))
			if !slices.Equal(c.Commits, []string{head}) || c.Changes.HeadCommit != head || c.Head == head {
				t.Errorf("from %s the receipt has the commits %q, and ends at %s", c.Head, c.Commits, c.Changes.HeadCommit)
			}
			w.contains(w.belay("receipt", "a"), "3 files, +2 -0", "1 commit; ended on fix", "new.xml, old.xml (not touched")
			if st := w.status("a"); st.Branch != "fix" || *st.Changed != c.Changes.Total {
				t.Errorf("the status has %q and %v", st.Branch, st.Changed)
			}
			w.fails(w.try("diff", "a", "--turn", "2"), 1, "no snapshot of turn 2")
		})
	}
}

func TestACheckDoesNotVouchForWhatChangesAfterIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const act = `trap "echo bad >f; exit 0" TERM; read x; echo good >f; echo ok; while :; do read x; done`
	ran := w.try("run", "--name", "a", "--prompt", "go", "--check", "grep -q good f", "--", "sh", "-c", act)
	w.fails(ran, run.ExitCheck, "files changed after it had passed")
	if r := decode[run.TurnResult](w, w.belay("result", "a", "--json")); r.Outcome != run.Failed || r.Check.Passed {
		t.Errorf("the outcome is %s, and the check %s", r.Outcome, r.Check.Verdict())
	}
	w.contains(w.belay("diff", "a", "--json"), "changed after the last check: f")
}

func TestADiffLeavesOutHiddenFilesUnderAnyName(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh("echo private >target; ln -s target .env; ln target twin")
	policy := w.write("p.toml", at("full")+"\nhide = ['.env']\n")
	w.spawn("a", []string{"--substrate", "builtin", "--policy", policy, "--", "sh", "-c", "echo 1 >mine; echo up; cat"})
	w.waitText("a", "up")
	w.sh("echo more >>target")
	w.checkChanged(new(decode[run.Changes](w, w.belay("diff", "a", "--json"))), "mine")
}

func TestEachTurnHasItsOwnChangeEvenOnAnotherHost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	web := w.server("web")
	st := web.spawn("a", web.on("builtin"), []string{"--", "sh"})
	send := func(script string) *run.Changes {
		web.belay("send", "a", "--wait", script)
		return decode[run.TurnResult](web.world, web.belay("result", "a", "--json")).Changes
	}
	w.checkChanged(send("echo 1 >one"), "one")
	web.sh("echo 1 >operator")
	w.checkChanged(send(`printf '\0\377' >two`), "two")
	here, there := w.belay("diff", "a", "--turn", "2", "--host", "web"), web.belay("diff", "a", "--turn", "2")
	if here != there || !strings.Contains(here, "GIT binary patch") || strings.Contains(here, "operator") {
		t.Errorf("the patches are\n%s\n%s", here, there)
	}

	w.contains(w.belay("result", "a", "--turn", "1", "--host", "web"), "turn 1: done", "echo 1 >one")

	web.belay("send", "a", "echo 1 >three; while :; do echo busy; sleep 0.1; done")
	w.eventually("the third file", func() bool { return web.has("three") })
	w.contains(web.belay("diff", "a", "--turn", "3"), "+++ b/three")
	web.signal(st.KeeperPID, syscall.SIGKILL)
	web.waitFor("a", "ended")
	w.checkChanged(decode[run.TurnResult](w, web.belay("result", "a", "--json")).Changes, "three")
	w.fails(web.try("diff", "a"), 0, "its keeper died")
}

func TestDiffAtATerminal(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.repository()
	w.sh(`git config --global core.pager 'tee ~/paged'; git config core.pager 'touch ~/obeyed'; mkdir bin`)
	const act = `printf '\033]0;title\a %s\n' "$WORD" >"$(printf 'f\033[2J')"
		printf '#!/bin/sh\ntouch ~/obeyed' >bin/tee; chmod +x bin/tee`
	w.belay("run", "--name", "a", "--env", "WORD=a-passed-value", "--", "sh", "-ec", act)
	d := w.desk(100, 40)
	d.press(`PATH=$PWD/bin:$PATH belay diff a; `+
		`NO_COLOR=1 GIT_PAGER='cat >~/plain' belay diff a --stat; echo code $?`, "Enter")
	d.sees("code 0")
	paged, plain := w.sh("cat ~/paged; test ! -e ~/obeyed"), w.sh("cat ~/plain")
	w.contains(paged, "\x1b[32m+^[]0;title^G [$WORD]\x1b[m\n", "\x1b[36m@@ ")
	w.contains(plain, " f^[[2J  |   1 +\n")
	if strings.Contains(paged, "\x1b[2J") || strings.Contains(plain, "\x1b") {
		t.Errorf("an escape sequence got through:\n%q\n%q", paged, plain)
	}
	w.contains(w.belay("diff", "a"), "+\x1b]0;title\a a-passed-value\n")
}
