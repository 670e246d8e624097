package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/work"
	"github.com/belay/belay/supervisor"
)

// makeSmallProject commits the file a.
func (w *world) makeSmallProject() {
	w.sh(`git config --global user.name Ann; git config --global user.email ann@example.org
		git init -q -b main; echo one > a; echo .env > .gitignore; echo setting > .env; git add .; git commit -qm one`)
}

// inClone runs a script as an agent that has a clone, and returns the work that came back.
func (w *world) inClone(name, script string, flags ...string) run.Work {
	w.Helper()
	r := w.try(append(append([]string{"run", "--name", name, "--clone"}, flags...), "--", "sh", "-ec", script)...)
	work := w.status(name).Work
	if work == nil {
		w.Fatalf("the status of %s has no work:\n%s", name, r.stderr)
	}
	if work.Brought() {
		w.fails(r, 0, "its work is on "+work.Branch)
	} else {
		w.fails(r, 1, "its work did not come back", work.Error)
	}
	return *work
}

func (w *world) shows(script, want string) {
	w.Helper()
	if got := w.sh(script); got != want {
		w.Errorf("%s printed:\n%s\nand not:\n%s", script, got, want)
	}
}

func TestAllOfAClonesWorkComesBackAndNothingElse(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.makeProjectToClone()
	w.sh("mkdir conf; echo tracked > conf/base; git add conf; git commit -qm conf; echo mine > conf/local")
	flags := []string{"--copy", ".env", "--copy", "conf", "--policy", w.atLevel("full", "hide = ['*.key']")}
	work := w.inClone("dev", `echo two > a.txt; git commit -qam two; echo staged > s; git add s; echo later > s
		echo new > b.bin; echo abc > b.rot; echo x > 'odd
name'; mkdir .env.d; echo ours > conf/added; git add -f .env conf/local; git rm -q --cached a.rot; rm a.rot
		mkdir a.rot; ln -s a.txt a.rot/link; git init -q nested; echo changed > lib/l
		git status -s > ~/before`, append(flags, "--check", "echo dropping > cover.out")...)
	w.shows("git log --format='%an %s' main..belay/dev; git diff-tree -r --name-status main belay/dev",
		"Ann Work of dev\nAnn two\n"+
			"D\ta.rot\nA\ta.rot/link\nM\ta.txt\nA\tb.bin\nA\tb.rot\nA\tconf/added\nM\tlib\nA\t\"odd\\nname\"\nA\ts\n")
	w.shows(`git show belay/dev:s belay/dev:b.rot; git cat-file --filters belay/dev:b.bin
		git -C lib show belay/dev:l; cat a.txt; test $(git rev-parse belay/dev:lib) = $(git -C lib rev-parse belay/dev)`,
		"later\nnop\nnew\nchanged\nuncommitted\n")
	w.shows("git rev-parse main belay/dev belay/dev^{tree} belay/dev~",
		strings.Join([]string{work.Base, work.Commit, work.Tree, work.Head, ""}, "\n"))
	w.contains(w.belay("result", "dev"), "belay/dev at "+work.Commit[:12], `only in the clone: the folder "nested/"`)
	w.contains(w.try("diff", "dev").stderr, `for the change in the submodule "lib", run git diff`)

	again := w.inClone("dev", "git status -s | grep -v cover.out | diff - ~/before", flags...)
	if again.Commit != work.Commit {
		t.Errorf("the same files came back as %s and as %s", work.Commit, again.Commit)
	}
	w.fails(w.try("rm", "dev"), 1, `only its clone has the folder "nested/"`, "belay discard")
	w.contains(w.belay("discard", "dev"), "2 commits that no other branch has", "belay/dev in the submodule lib")
	w.shows("git branch --list 'belay/*'; git -C lib branch --list 'belay/*'", "")

	// Once another branch needs the submodule's commit, its branch stays.
	w.belay("discard", "--restore", "dev")
	w.sh("git branch merged belay/dev")
	w.contains(w.belay("discard", "dev"), "no commits that another branch lacks")
	w.shows("git -C lib show belay/dev:l", "changed\n")
}

func TestOnlyTheAgentsOwnBranchMoves(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.makeSmallProject()
	expect := func(script, branch string) run.Work {
		t.Helper()
		work := w.inClone("dev", script)
		if work.Branch != branch || w.sh("git rev-parse "+branch) != work.Commit+"\n" {
			t.Fatalf("after %s, the work is %+v", script, work)
		}
		return work
	}
	first := expect("echo 1 > b", "belay/dev")
	w.sh("git checkout -q belay/dev")
	expect("echo 2 > b", "belay/dev.2")
	w.shows("git rev-parse HEAD; git status -s; git checkout -q main", first.Commit+"\n")
	expect("echo 3 > b; touch -d 2001-01-01 a", "belay/dev")
	w.sh("test ! -e ../state/agents/dev/clone/project/.git/objects/$(git rev-parse main:a | sed 's,..,&/,')")
	w.shows("git branch --list 'belay/*'; git rev-list --count main..belay/dev", "  belay/dev\n1\n")

	// What has been merged stays in the history, so that the next merge does not conflict with it.
	w.sh("git merge -q --no-ff belay/dev")
	expect("echo 4 > b", "belay/dev")
	expect("echo 5 > b; git add b; git commit -qm five", "belay/dev")
	w.shows("git merge -q belay/dev; cat b", "5\n")

	w.sh("git checkout -q belay/dev; git commit -q --allow-empty -m mine; git checkout -q main")
	expect("echo 6 > b", "belay/dev.2")
	w.belay("rm", "dev")
	expect("echo other > c", "belay/dev.3")
	w.shows("git log -1 --format=%s belay/dev; git show belay/dev.2:b", "mine\n6\n")

	// A merge that is left open counts only if its conflicts are resolved.
	const conflict = "git checkout -qb side; echo x > a; git commit -qam x; git checkout -q -; echo y > a; git commit -qam y"
	open := w.inClone("merger", conflict+"; git merge side || true")
	w.contains(fmt.Sprint(open.Notes, open.LeftBehind), "conflict markers", `the branch "side"`)
	w.inClone("merger", "echo xy > a")
	w.shows("git log -1 --format=%s belay/merger^2; git show belay/merger:a", "x\nxy\n")
}

func TestWorkSurvivesAKilledKeeperAndADiscard(t *testing.T) {
	atEachLevel(t, func(w *world, level string) {
		w.makeSmallProject()
		for _, name := range []string{"dev", "other"} {
			w.belay("spawn", name, "--clone", "--policy", w.atLevel(level, ""), "--",
				"sh", "-c", "echo two >> a; echo written; exec sleep 600")
			w.waitText(name, "written")
		}
		w.must(syscall.Kill(w.status("dev").KeeperPID, syscall.SIGKILL))
		work := w.waitFor("dev", "ended").Work
		if !work.Brought() || w.status("other").EndReason != "" {
			w.Fatalf("the work is %+v, and the other agent is %s", work, w.status("other").State)
		}

		w.contains(w.belay("discard", "--dry-run", "dev"), "1 file, +1 -0", "would delete the branch belay/dev")
		w.shows("git show belay/dev:a", "one\ntwo\n")
		r := w.try("discard", "--json", "missing", "dev", "other")
		w.fails(r, 1, `no agent named "missing"`)
		gone := decode[[]supervisor.Discarded](w, r.stdout)
		if len(gone) != 2 || gone[0].Stopped || !gone[1].Stopped || gone[1].Changed.Added != 1 || gone[0].Until.IsZero() {
			w.Fatalf("discarded %s", r.stdout)
		}
		w.shows("git reflog expire --expire=now --all; git gc -q --prune=now; git branch", "* main\n")

		w.inClone("dev", "test $(wc -l < a) = 1")
		w.fails(w.try("discard", "--restore", "dev"), 1, "there is an agent of that name")
		w.belay("rm", "dev")
		w.belay("discard", "--restore", "dev")
		w.shows("git rev-parse belay/dev", work.Commit+"\n")
		w.belay("restart", "dev")
		w.waitText("dev", "written")
		w.belay("stop", "dev", "--grace", "0s")
		w.shows("git show belay/dev:a", "one\ntwo\ntwo\n")

		w.contains(w.belay("discard", "--list"), "other")
		w.sh("mv ../state/discarded/other.* ../state/discarded/other.1") // as if it had been discarded in 1970
		w.belay("store", "prune")
		w.fails(w.try("discard", "--restore", "other"), 1, "no discarded agent")
	})
}

func TestWhatAKilledCheckWroteDoesNotComeBack(t *testing.T) {
	asEachUser(t, func(t *testing.T, newWorld func(*testing.T) *world) {
		w := newWorld(t)
		w.makeSmallProject()
		w.belay("queue", "add", "dev", "--check", "echo x > dropping; exec sleep 600", "--", "sh", "-c", "echo two > a")
		w.eventually("the check", func() bool { return w.has("../state/agents/dev/clone/project/dropping") })
		w.must(syscall.Kill(w.status("dev").KeeperPID, syscall.SIGKILL))
		if work := w.waitFor("dev", "ended").Work; !work.Brought() {
			t.Errorf("the work is %+v", work)
		}
		w.shows("git diff --name-only main belay/dev", "a\n")
	})
}

// The trap writes a file in the test's own folder, which it can do only outside a sandbox.
func TestAHostileCloneRunsNothingOutsideAndMovesNoOtherRef(t *testing.T) {
	atEachLevel(t, func(w *world, level string) {
		w.makeSmallProject()
		w.sh("git branch release; git tag v1; git notes add -m note")
		w.write("private", "PLANTED")
		flags := []string{"--policy", w.atLevel(level, ""), "--copy", ".env"}
		const others = "git for-each-ref | grep -v refs/heads/belay/; cat .git/config .git/HEAD; ls .git/hooks; git status -s"
		before := w.sh(others)
		start := fmt.Sprintf(`outside=%q; project=%q; trap=$PWD/.git/trap; echo work > b
			printf '#!/bin/sh\ntouch %%s/escaped 2>/dev/null\ntouch %%s.ran\ncat\n' $outside $trap > $trap; chmod +x $trap
			`, w.root, w.dir)
		for name, c := range map[string]struct{ script, refusal string }{
			"config": {script: `echo '* filter=trap diff=trap merge=trap' > .gitattributes; ln -s $outside/private link
				git branch -f main $(git commit-tree -m forged @^{tree}); git tag -f v1 main; git replace HEAD main
				git update-ref refs/notes/belay main; git update-ref refs/heads/belay/other main
				for hook in reference-transaction post-index-change pre-commit post-commit pre-auto-gc; do
					cp $trap .git/hooks/$hook
				done
				for key in filter.trap.clean diff.trap.textconv merge.trap.driver core.fsmonitor core.pager gpg.program \
					core.sshCommand core.alternateRefsCommand uploadpack.packObjectsHook; do git config $key $trap; done
				git config commit.gpgSign true; git config core.worktree $project`},
			"link":   {`mv .git git; ln -s $project/.git .git`, "git fails in the clone"},
			"url":    {`git config -f .gitmodules submodule.a.url "ext::$trap"`, "would run a program"},
			"copied": {`git add -f .env; git commit -qm x; git rm -q .env; git commit -qm y`, `changes ".env"`},
			"object": {`inner=$(printf '100755 blob %s\tconfig\n' $(git hash-object -w $trap) | git mktree)
				git update-ref HEAD $(git commit-tree -p HEAD -m x $(printf '040000 tree %s\t.git\n' $inner | git mktree))`,
				"hasDotgit"},
		} {
			work := w.inClone(name, start+c.script, flags...)
			if !strings.Contains(work.Error, c.refusal) || work.Brought() != (c.refusal == "") {
				w.Errorf("%s: the work is %+v", name, work)
			}
		}
		w.sh("test -e ../state/agents/config/clone/project/.git/trap.ran") // the filter ran, in a sandbox
		w.shows("git branch --list 'belay/*'; git show belay/config:link; git fsck --strict --no-dangling",
			"  belay/config\n"+w.path("private"))
		w.fails(w.try("rm", "config", "link", "url", "copied", "object"), 1, "its work has not come back")
		w.belay("discard", "config", "link", "url", "copied", "object")
		w.shows(others, before)
		w.holdsNoSecret(w.sh("git cat-file --batch-all-objects --batch"))
		if w.has("../escaped") {
			w.Error("the agent's code ran outside a sandbox")
		}
		w.sh("../state/discarded/config.*/clone/project/.git/trap 2>&1; test -e ../escaped") // so the trap works
	})
}

// BenchmarkBringingWorkBack compares bringing one changed file back with committing it in a plain checkout.
func BenchmarkBringingWorkBack(b *testing.B) {
	w := newWorld(b)
	w.makeSmallProject()
	w.sh(`for d in $(seq 100); do mkdir $d; (cd $d; seq -f "$d %g" 100 | split -l 1); done
		git config gc.auto 0; git add .; git commit -qm many; git gc -q`)
	w.inClone("dev", "true")
	config, err := work.ConfigOf(w.state.Agent("dev").Run(1), binary("belay"))
	w.must(err)
	var ours, plain time.Duration
	for n := 0; b.Loop(); n++ {
		w.sh(fmt.Sprintf("echo %d | tee a > %q/a", n, config.Agent.Clone.Path))
		began := time.Now()
		if brought := work.Bring(b.Context(), config); !brought.Brought() {
			b.Fatal(brought.Error)
		}
		ours += time.Since(began)
		began = time.Now()
		w.sh("git add -A; git commit -qm next")
		plain += time.Since(began)
	}
	b.ReportMetric(float64(ours)/float64(plain), "x-git-commit")
}

func TestWorkIsDiscardedAndRestoredOnAnotherHost(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	web := w.server("web")
	web.makeSmallProject()
	web.inClone("dev", "echo two > a")
	w.contains(w.belay("discard", "--host", "web", "dev"), "deleted the branch belay/dev")
	w.contains(w.belay("discard", "--host", "web", "--list"), "1 commit")
	w.contains(w.belay("discard", "--host", "web", "--restore", "dev"), "belay/dev at")
	web.shows("git show belay/dev:a", "two\n")
}
