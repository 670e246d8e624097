package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testing/testenv"
)

// makeProjectToClone commits a project with a submodule, an LFS file, a filtered file, a hook and a remote.
func (w *world) makeProjectToClone() {
	testenv.Program(w.TB, "git-lfs")
	w.sh(`git config --global user.name Ann; git config --global user.email ann@example.org
		git config --global filter.rot.clean 'tr a-m n-z'; git config --global filter.rot.smudge 'tr n-z a-m'
		git init -q ../lib; echo library > ../lib/l; git -C ../lib add .; git -C ../lib commit -qm l
		git init -q --bare ../remote.git; git init -q -b main; git remote add origin ../remote.git; git lfs install
		git lfs track '*.bin'; echo '*.rot filter=rot' >> .gitattributes; echo .env > .gitignore
		echo large > a.bin; echo abc > a.rot; echo one > a.txt; echo setting > .env; echo mine > untracked
		git -c protocol.file.allow=always submodule add -q ../lib lib; git add . ':!untracked'; git commit -qm one
		git push -qu origin main; printf '#!/bin/sh\necho hook ran\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit
		echo uncommitted > a.txt`)
}

func TestACloneIsAWholeRepositoryOfTheAgentsOwn(t *testing.T) {
	atEachLevel(t, func(w *world, level string) {
		w.makeProjectToClone()
		rules := fmt.Sprintf("write = ['.', %q]", w.path("remote.git"))
		if level == "full" { // only that level can hide a file in a writable folder
			w.sh("echo key > a.key; git add a.key; git commit -qm key; git push -q")
			rules += "\nhide = ['*.key']"
		}
		policy := w.atLevel(level, rules)
		const setup = "echo once >> generated; echo tool > ~/installed"
		const agent = `cat a.txt a.bin a.rot lib/l .env generated ~/installed; test ! -e untracked; git status -s
			if grep -s key a.key; then echo read a hidden file; fi
			echo new > b.bin; git add -A; git commit -qm two 2>&1; git branch -m feature; git push -qu origin HEAD >&2
			git rev-parse --abbrev-ref @{u}
			for path in "$0/a.txt" "$0/.git/config" $(find ../.borrowed -type f | head -n 1); do
				if (echo x >> "$path") 2>/dev/null; then echo wrote $path; fi
			done`
		flags := []string{"run", "--name", "dev", "--policy", policy, "--clone", "--copy", ".env", "--setup", setup}
		r := w.try(append(flags, "--", "sh", "-ec", agent, w.dir)...)
		w.fails(r, 0, "your uncommitted change to a.txt (")
		if want := "one\nlarge\nabc\nlibrary\nsetting\nonce\ntool\nhook ran\norigin/feature\n"; r.stdout != want {
			w.Errorf("the agent printed:\n%s", r.stdout)
		}
		if strings.Contains(r.stderr, "changed during the run") {
			w.Errorf("the clone's own config is reported:\n%s", r.stderr)
		}
		if files := w.sh("git -C ../remote.git diff --name-only main feature"); files != "b.bin\n" {
			w.Errorf("the agent pushed %q", files)
		}
		w.sh("grep -rqx new ../remote.git/lfs; test ! -e b.bin")
		if diff := w.belay("diff", "dev", "--stat"); !strings.Contains(diff, "b.bin") || strings.Contains(diff, "generated") {
			w.Errorf("the diff is:\n%s", diff)
		}

		first := w.status("dev").Dir
		if out := w.belay(append(flags, "--", "cat", "generated", "b.bin")...); out != "once\nnew\n" {
			w.Errorf("a later run found %q", out)
		}
		w.fails(w.try("run", "--clone", "--policy", policy, "--", "cat", first+"/b.bin"), 1, "b.bin")
	})
}

func TestALaunchFailsWithItsClone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh("git init -q; echo one > a; git add a; git -c user.name=A -c user.email=a@example.org commit -qm one")
	spawn := func(flags ...string) result {
		return w.try(append(append([]string{"spawn", "dev"}, flags...), "--", "sleep", "600")...)
	}
	w.fails(spawn("--clone", "--setup", "echo no such package; exit 4"), 1, "exited with 4: no such package")
	w.fails(spawn("--clone", "--setup", "echo two > a"), 1, "changed files that git tracks: M a")
	w.fails(spawn("--setup", "true"), 1, "with no clone", "add --clone")
	if w.has("../state/agents/dev") {
		t.Error("a failed launch left its clone")
	}

	w.write("project/belay.toml", `[agents.dev]
		command = ["sh", "-c", "cat made; sleep 600"]
		clone = true
		setup = "echo ready > made"`)
	w.belay("up")
	w.waitText("dev", "ready")
	w.belay("up")
	if st := w.status("dev"); st.Generation != 1 || st.Dir == w.dir || w.has("made") {
		t.Errorf("a team's agent has the run %d in %s", st.Generation, st.Dir)
	}
}
