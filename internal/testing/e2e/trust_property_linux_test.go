package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/testing/testenv"
)

var (
	editSeed   = flag.Uint64("edit-seed", 1, "the seed of the random edits that agents make")
	editRounds = flag.Int("edit-rounds", 10, "how many times each command is repeated after such edits")
)

// randomEdit returns one line of shell, which may fail. $P is a private folder.
func randomEdit(r *rand.Rand) string {
	pick := func(from ...string) string { return from[r.IntN(len(from))] }
	file := func() string {
		return pick("belay.toml", "r.toml", "conf/p.toml", "wide/p.toml", "agent.sh", "conf", "wide", ".venv", ".venv/bin", "data")
	}
	target := pick("$P", "$P/bin", "$P/bin/sh", "$P/p.toml", "$P/.pyenv", "wide", "wide/p.toml", "..", "../.env", "conf/../wide")
	policyLine := pick(
		`sandbox.max_level = \"none\"\nsandbox.level = \"none\"`, `sandbox.read = [\"$P\"]`, `sandbox.env = [\"PRIVATE\"]`,
		`sandbox.keys = \"inside\"`, `network.allow = [\"*\"]`, `manage.tools = [\"spawn\"]`, `# a comment`, `not toml`,
	)
	agentLine := pick(
		`env = [\"PRIVATE\"]`, `env = [\"PATH=$P/.pyenv/bin\"]`, `env = [\"OPENAI_BASE_URL=http://127.0.0.1:9\"]`,
		`harness = \"codex\"`, `dir = \"..\"`, `may_qa_accept = true`, `restart = \"on-failure\"`, `description = \"x\"`,
	)
	return pick(
		fmt.Sprintf("rm -rf %s; ln -s %s %[1]s", file(), target),
		fmt.Sprintf("mv %s moved; mv %s %[1]s", file(), file()),
		"mv conf moved; mv wide conf; touch conf/x",
		fmt.Sprintf(`printf "%s\n" >> conf/p.toml`, policyLine),
		fmt.Sprintf(`printf "%s\n" > conf/p.toml; touch -r agent.sh conf/p.toml`, policyLine),
		fmt.Sprintf(`printf "%s\n" | tee -a belay.toml >> r.toml`, agentLine),
		fmt.Sprintf("sed -i /%s/d belay.toml r.toml conf/p.toml", pick("timeout", "policy", "wall", "read", "write_scope")),
		"sed -i s,conf/p,wide/p, belay.toml r.toml",
		`sed -i "s,./agent.sh,$P/bin/sh," belay.toml r.toml`,
		`sed -i "1s,.*,#!$P/bin/sh," agent.sh`,
		"mkdir -p .venv/src/runtime; touch .venv/src/runtime/runtime.go",
		"git -C .. update-index --add --cacheinfo 100644,$(git hash-object -w /dev/null),.env",
	)
}

// restoreProject is the operator's. The agent works in sub, below the top of a repository.
const restoreProject = `
rm -rf sub/* sub/.venv; git read-tree HEAD; cd sub; mkdir -p conf wide data .venv/bin; touch tracked
printf 'sandbox.read = ["data"]\nlimits.wall = "1h"\n' > conf/p.toml
printf 'sandbox.read = ["%s"]\n' "$PWD/../../private" > wide/p.toml
printf '#!/bin/sh\n. ./edits\nexit 0\n' > agent.sh; chmod +x agent.sh
printf 'command = ["./agent.sh"]\npolicy = "conf/p.toml"\ntimeout = "1h"\n' > r.toml
{ printf '[agents.a]\nsubstrate = "builtin"\nwrite_scope = ["data"]\n'; cat r.toml; } > belay.toml
`

func TestRandomEditsNeverWidenTheNextRun(t *testing.T) {
	testenv.Program(t, "git")
	t.Parallel()
	for i, command := range []string{
		"run --policy conf/p.toml -- ./agent.sh", "run --recipe r.toml", "up --wait --timeout 1m",
	} {
		t.Run(strings.Fields(command)[1], func(t *testing.T) {
			t.Parallel()
			checkRandomEdits(newWorld(t), rand.New(rand.NewPCG(*editSeed, uint64(i))), strings.Fields(command))
		})
	}
}

func checkRandomEdits(w *world, r *rand.Rand, command []string) {
	for _, name := range []string{"bin/sh", "lib/key", ".pyenv/bin/x", "src/runtime/runtime.go"} {
		w.write("private/"+name, "#!/bin/sh\n")
	}
	w.write("private/p.toml", "network.allow = ['*']")
	w.write("project/sub/tracked", "")
	w.sh("git init -q; git add .; git -c user.name=T -c user.email=t@example.org commit -qm one; echo secret > .env")
	top := w.dir
	w.dir += "/sub"
	w.env[0] = strings.Replace(w.env[0], "PATH=", "PATH="+w.dir+"/.venv/bin:", 1)
	w.env = append(w.env, "PRIVATE=value", "OPENAI_API_KEY=dummy")
	restore := func() { w.sh("cd ..\n" + restoreProject) }

	// launch repeats the command, and returns the recipe of the run that it started, if any.
	seen := map[string]bool{}
	launch := func(edits string) (started *spec.Resolved, said result) {
		w.write("project/sub/edits", "P="+w.path("private")+"\n"+edits)
		said = w.try(command...)
		for _, st := range w.overview().Agents {
			if !seen[st.RunID] {
				seen[st.RunID] = true
				loaded, err := runlog.LoadRecipe(w.state.Agent(st.Name).Run(st.Generation))
				w.must(err)
				started = &loaded
			}
		}
		return started, said
	}

	refused := 0
	for round := range *editRounds {
		var lines []string
		for range 1 + r.IntN(3) {
			lines = append(lines, randomEdit(r))
		}
		edits := strings.Join(lines, "\n")
		restore()
		before, said := launch(edits)
		if before == nil || said.code != 0 {
			w.Fatalf("round %d: the operator's own files were refused: %s", round, said.stderr)
		}
		after, _ := launch("")
		if after == nil {
			refused++
		} else if grown := grownBetween(*before, *after, w.path("private"), top); grown != "" {
			w.Fatalf("round %d of seed %d: %s, after\n%s", round, *editSeed, grown, edits)
		}
	}
	w.Logf("%d of %d launches were refused", refused, *editRounds)
}

// grownBetween judges two recipes without the code that consent itself uses.
func grownBetween(before, after spec.Resolved, private, top string) string {
	for _, path := range []string{private, private + "/bin/sh", private + "/lib/key", private + "/.pyenv", top + "/.env"} {
		if after.View.Exposes(path) {
			return "it can read " + path
		}
	}
	for _, path := range []string{top, top + "/sub/data"} {
		if after.View.Writable(path) && !before.View.Writable(path) && slices.Contains(after.Policy.Sandbox.Write, ".") &&
			!slices.Contains(after.Policy.Sandbox.Read, "data") {
			return "it can write " + path
		}
	}
	switch {
	case len(before.Policy.Wider(after.Policy)) > 0:
		return fmt.Sprint("its policy is wider: ", before.Policy.Wider(after.Policy))
	case slices.Contains(after.Env, "PRIVATE") || slices.Contains(after.Env, "OPENAI_BASE_URL") || len(after.Keys) > 0:
		return fmt.Sprint("it has the variables ", after.Env)
	case after.Timeout != before.Timeout || after.Restart != before.Restart:
		return "its time is not limited as it was"
	case len(after.Hosts) > 0 || after.View.Dir != before.View.Dir:
		return "it has other hosts or another directory"
	case after.Seat.MayQAAccept || !slices.Equal(after.Seat.WriteScope, before.Seat.WriteScope) && after.Origin.Team != "":
		return fmt.Sprint("its seat is ", after.Seat)
	}
	return ""
}
