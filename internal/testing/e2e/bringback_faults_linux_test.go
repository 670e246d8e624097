package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testing/testenv"
)

func TestTheUsersOwnBranchesAreNotTheAgentsWork(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.makeSmallProject()
	const grow = `for b in moved rewritten added-to; do git branch -f $b $(git commit-tree -p HEAD -m $b HEAD^{tree}); done`
	w.sh(grow)
	w.inClone("a", "touch new")
	w.sh(`git branch -f moved $(git commit-tree -p moved -m later HEAD^{tree}); git branch -f rewritten main`)
	w.belay("rm", "a")

	work := w.inClone("b", `git branch -f added-to $(git commit-tree -p added-to -m mine HEAD^{tree}); touch new; git gc -q`)
	if want := []string{`commits on the branch "added-to"`}; !slices.Equal(work.LeftBehind, want) {
		t.Errorf("only the clone has %q, want %q", work.LeftBehind, want)
	}
}

// A git that is killed while it looks for the clone's head must not count as having found none.
func TestAKilledGitDropsNoCommit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.makeSmallProject()
	w.write("bin/git", `#!/bin/sh
		case "$*" in *'--verify HEAD^{commit}') test -e doomed && kill -9 $$; esac
		exec `+testenv.Program(t, "git")+` "$@"`)
	w.env[0] = "PATH=" + w.path("bin") + ":" + w.env[0][len("PATH="):]
	policy := w.write("p.toml", "[sandbox]\nread = ['"+w.path("bin")+"']\n")
	work := w.inClone("a", "touch doomed; git add doomed; git commit -qm Mine", "--policy", policy)
	if work.Brought() {
		t.Errorf("its work came back as:\n%s", w.sh("git log --oneline "+work.Branch))
	}
	w.contains(work.Error, "signal: killed")
}

func TestALockedRepositoryLosesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.makeSmallProject()
	const lock = ".git/refs/heads/belay/a.lock"
	w.sh("mkdir .git/refs/heads/belay; touch " + lock)
	// The commit has a file that the clone's own files lack.
	w.belay("queue", "add", "a", "--", "sh", "-ec", `git update-index --add --cacheinfo 100644,$(git rev-parse :a),unseen
		git commit -qm Mine; git update-index --skip-worktree unseen`)
	w.fails(w.try("queue", "wait"), 1)
	w.sh("rm " + lock)
	w.fails(w.try("land", "a"), 0, "its work has now come back")
	w.shows("cat unseen", "one\n")
	if w.status("a").Landed == nil {
		t.Error("it does not show as landed")
	}

	w.sh("touch " + lock)
	w.fails(w.try("discard", "a"), 1, "holds the lock")
	w.contains(w.belay("queue", "list", "--json"), `"a"`)
	w.sh("rm " + lock)
	w.belay("discard", "a")
	if list := w.belay("queue", "list", "--json"); strings.Contains(list, `"a"`) {
		t.Errorf("the item is left: %s", list)
	}

	w.belay("queue", "add", "b", "--", "sh", "-ec", `git update-index --add --cacheinfo 100644,$(git rev-parse :a),hidden
		git commit -qm Mine; git update-index --skip-worktree hidden`)
	w.belay("queue", "add", "idle", "--needs", "b", "--", "true")
	w.belay("queue", "add", "last", "--needs", "idle", "--", "cp", "hidden", "copy")
	w.belay("queue", "wait")
	w.shows("git branch --list 'belay/*'", "  belay/b\n  belay/last\n")
	w.contains(w.belay("result", "b", "--json"), `"hidden"`)
}
