package e2e

import (
	"fmt"
	"testing"

	"github.com/belay/belay/internal/testing/testenv"
)

const quietDev = "[agents.dev]\nsubstrate = 'builtin'\ncommand = ['true']\n"

func (w *world) commitAll() {
	testenv.Program(w.TB, "git")
	w.write("home/.gitconfig", "[user]\nname = Operator\nemail = operator@example.org\n")
	w.sh("git init -q; git add .; git commit -qm first")
}

func TestAnAgentCannotMoveIntoWhatWasKeptFromIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("project/src/code", "")
	w.commitAll()
	w.write("project/.olimpyx/token", "")
	w.teamFile(quietDev)
	w.belay("up", "--wait")
	for _, dir := range []string{".olimpyx", ".git/hooks"} {
		w.write("project/next", quietDev+fmt.Sprintf("dir = %q\n", dir))
		w.agentDoes("cp next belay.toml")
		w.fails(w.try("up"), 1, "dev: grants more access: ", w.path("project/"+dir))
	}
	w.write("project/next", quietDev+"dir = 'src'\n")
	w.agentDoes("cp next belay.toml")
	w.belay("up", "--wait")
}

func TestDroppingAReadOnlyPathDuringARunNeedsConsent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("project/locked/file", "")
	s := w.shell("sandbox.read = ['locked']")
	s.edit("limits.wall = '1h'", settled)
	w.belay("stop", "dev", "--grace", "0")
	w.fails(w.try("run", "--policy", "policy.toml", "--", "true"), 125, "write: + ", w.path("project/locked"))

	// The operator's own edit on top of it is no consent.
	w.write("project/policy.toml", "limits.wall = '2h'")
	w.fails(w.try("restart", "dev"), 1, w.path("project/locked"))
	w.belay("restart", "dev", "--accept")
}

func TestMendingAFileThatAnAgentBrokeIsNoConsent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.env = append(w.env, "PRIVATE=value")
	w.write("project/p.toml", "extends = 'workspace'\n")
	w.teamFile(quietDev, "policy = 'p.toml'\n")
	w.belay("up", "--wait")
	w.agentDoes(`printf 'sandbox.level = "none"\noops\n' >> p.toml; printf 'env = ["PRIVATE"]\noops\n' >> belay.toml`)
	w.sh("sed -i /oops/d p.toml belay.toml")
	w.fails(w.try("up"), 1, "sandbox.level: landlock -> none", `env: + "PRIVATE"`)

	w.sh("sed -i /none/d p.toml; sed -i /PRIVATE/d belay.toml")
	w.belay("up", "--wait")
}

func TestAPromptOrTheOrderOfAListCanGrant(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.mkdir("project/sub")
	tool := w.write("private/bin/tool", "#!/bin/sh\n")
	file := func(first, second, more string) string {
		const head = "[agents.dev]\nsubstrate = 'builtin'\ndir = 'sub'\n"
		return head + fmt.Sprintf("command = [%q, %q]\n", first, second) + more
	}
	w.teamFile(file("true", tool, ""))
	w.belay("up", "--wait")
	for text, says := range map[string]string{
		file(tool, "true", ""):                              w.path("private/bin"),
		file("true", tool, "instructions = '{recipe_dir}'"): "recipe_dir: + ",
	} {
		w.write("project/next", text)
		w.agentDoes("cp next belay.toml")
		w.fails(w.try("up"), 1, says)
	}
}

func TestALinkThatAnAgentCommittedIsNotFollowedInANewWorktree(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("private/notes", "")
	w.write("shared/notes", "")
	w.write("project/data/file", "")
	w.write("project/p.toml", "sandbox.write = []\nsandbox.read = ['mine']")
	tool := w.write("private/bin/tool", "#!/bin/sh\n")
	w.write("project/agent.sh", "#!/bin/sh\ntest -f mine/notes\n")
	w.sh("ln -s " + w.path("shared") + " mine")
	w.commitAll()
	const dev = "[agents.dev]\nsubstrate = 'builtin'\nworktree = true\n"
	up := func(command string) result {
		w.teamFile(dev, "command = "+command)
		return w.try("up", "--wait")
	}
	commits := func(script string) {
		w.fails(up(fmt.Sprintf("['sh', '-ec', %q]", script+"; git add -A; git commit -qm next")), 0)
		if w.has(".belay/worktrees/dev") {
			t.Fatal("the worktree stayed, so the next one is not new")
		}
	}

	// The operator's own link and script work in each new worktree.
	commits("echo more > data/file")
	const reader = "['./agent.sh']\npolicy = 'p.toml'"
	w.fails(up(reader), 0)

	commits("echo '#!" + tool + "' > tool.sh; chmod +x tool.sh; ln -sfn " + w.path("private") + " mine")
	w.fails(up(reader), 125, "an agent could have made it")

	// A script that leads into the main checkout, which the agent does not otherwise see.
	w.write("project/untracked/bin/tool", "#!/bin/sh\n")
	w.write("project/near.sh", "#!/bin/sh\n")
	commits("echo '#!" + w.dir + "/untracked/bin/tool' > near.sh; chmod +x near.sh")
	w.fails(up("['./near.sh']"), 125, "read: + ", w.dir+"/untracked/bin")

	// The operator's checkout has a harmless script under that name.
	w.write("project/tool.sh", "#!/bin/sh\n")
	w.teamFile(dev, "command = ['./tool.sh']")
	w.try("up") // it may get as far as making the worktree
	w.fails(w.try("up"), 1, "read: + ", w.path("private/bin"))
}
