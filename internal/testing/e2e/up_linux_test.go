package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/supervisor"
)

// seat is a fake agent's table in a team file.
func (w *world) seat(name string, lines ...string) string {
	return fmt.Sprintf("[agents.%s]\ncommand = ['fakeagent', '-tag', '%s/']\nsubstrate = 'builtin'\n%s\n", name, w.root, strings.Join(lines, "\n"))
}

func (w *world) teamFile(tables ...string) { w.write("project/belay.toml", strings.Join(tables, "")) }

// up checks the steps, and the generations that they lead to, as in "a:keep:1 b:start:2".
func (w *world) up(want string, flags ...string) result {
	w.Helper()
	r := w.try(append([]string{"up", "--json"}, flags...)...)
	var got []string
	for _, m := range decode[struct {
		Agents []struct {
			Name, Step string
			Status     supervisor.Status
		}
	}](w, r.stdout).Agents {
		got = append(got, fmt.Sprintf("%s:%s:%d", m.Name, m.Step, m.Status.Generation))
	}
	if strings.Join(got, " ") != want {
		w.Fatalf("got %q, want %q\n%s", got, want, r.stderr)
	}
	return r
}

func TestUpMakesTheTeamMatchItsFile(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.seat("a", "after = ['b']", "env = ['X=1']")
	w.teamFile(a, w.seat("b"), w.seat("c"))
	w.up("a:start:0 b:start:0 c:start:0", "--dry-run")
	if n := len(w.overview().Agents); n != 0 {
		t.Fatalf("a dry run made %d agents", n)
	}
	rival := w.start(w.command("up"))
	w.belay("up")
	w.fails(rival(), 0)
	if a, b := w.status("a"), w.status("b"); a.StartedAt.Before(b.Since) {
		t.Errorf("a started at %v, before b was up at %v", a.StartedAt, b.Since)
	}
	w.env = append(w.env, "LANG=C", "TZ=UTC")
	w.fails(w.up("a:keep:1 b:keep:1 c:keep:1"), 0)

	w.teamFile(strings.Replace(a, "X=1", "X=2", 1), w.seat("b"), w.seat("d"))
	w.contains(w.belay("up", "--dry-run"), "replace\ta\tenv\n", "keep\tb\n", "start\td\n", "stop\tc\tit is not in the file\n")
	w.belay("stop", "b")
	w.fails(w.up("a:replace:2 b:start:2 d:start:1 c:stop:1"), 0)

	w.write("other/belay.toml", w.seat("a")+w.seat("e"))
	w.fails(w.try("up", "../other"), 1, "other/belay.toml:1: agents.a: the name a is in use", "nothing was changed")
	w.spawn("mine", w.on("builtin"), w.fake())
	w.teamFile("[broken")
	w.fails(w.try("up"), 1, "belay.toml:1: ", "hint: ")
	w.belay("down")
	for _, st := range w.overview().Agents {
		if (st.EndReason == lifecycle.Stopped) == (st.Name == "mine") {
			t.Errorf("after down, %s is %s", st.Name, st.State)
		}
	}
}

func TestUpStartsNothingOnAnErrorAndHoldsUpOnlyWhatFollowsAFailure(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.teamFile(w.seat("a"), "[agents.b]\ncommand = ['no-such-program']\n")
	w.fails(w.try("up"), 1, `belay.toml:5: agents.b: cannot run "no-such-program"`)
	w.write("project/p.toml", "min_tier = 4")
	w.teamFile(w.seat("a"), strings.Replace(w.seat("b", "policy = 'p.toml'"), "builtin", w.on("tmux")[1], 1))
	w.fails(w.try("up"), 1, "agents.b: cannot use tmux", "--waive tier")
	w.contains(w.try("doctor", "--team", "belay.toml").stdout, "a/sandbox", "fail\tb/tier")
	if n := len(w.overview().Agents); n != 0 {
		t.Fatalf("%d agents were made", n)
	}
	w.write("project/belay.toml", w.file("belay.toml")+"[agents.bad]\ncommand = ['sh', '-c', 'echo oops; exit 3']\n"+w.seat("late", "after = ['bad']"))
	w.fails(w.up("a:start:1 b:start:1 bad:start:1 late:start:0", "--waive", "tier=a test"), 1, "code 3", "| oops", "late: it comes after bad", "2 of 4")
}

func TestUpNeedsConsentToWhatIsWider(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.env = append(w.env, "PRIVATE=value")
	w.write("project/p.toml", orDefaults(""))
	a := w.seat("a", "policy = 'p.toml'")
	w.teamFile(a)
	w.belay("up")
	consent := func(says ...string) string {
		w.Helper()
		r := w.try("up")
		w.fails(r, 1, says...)
		return regexp.MustCompile(`--accept=\S+`).FindString(r.stderr)
	}
	w.write("project/p.toml", "network.allow = ['example.org']")
	stale := consent(`a: grants more access: network.allow: + "example.org"`)
	w.write("project/p.toml", "network.allow = ['example.net']")
	w.fails(w.up("a:update:0", stale), 1)
	w.fails(w.up("a:update:1", consent("example.net")), 0)
	w.up("a:keep:1")

	w.belay("down")
	w.mkdir("elsewhere")
	w.write("project/next.toml", a+"env = ['PRIVATE']\n"+w.seat("added", "dir = '../elsewhere'"))
	w.agentDoes("cp next.toml belay.toml")
	w.fails(w.up("a:start:2 added:start:1", consent(`a: grants more access: env: + "PRIVATE"`, "added: grants more access: dir: ")), 0)
}

func TestUpRevivesNoAgentThatTheHubStopped(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.teamFile(w.seat("a", "restart = 'always'"), w.seat("b"))
	w.belay("up")
	w.owner("stop", "a")
	w.waitFor("a", "ended")
	w.belay("down")
	w.owner("stop", "b") // while it has no session
	w.fails(w.up("a:leave:1 b:start:2"), 1, "a: the hub has stopped it (STOP_REQUESTED)", "b: the hub has stopped it", "belay restart a")
	if w.facts("b", 2).Launched {
		t.Error("b's program was started")
	}
	w.belay("restart", "a")
	w.belay("restart", "b")
	w.fails(w.up("a:keep:2 b:keep:3"), 0)
}

func TestUpGivesWorktreesAndDownKeepsUncommittedWork(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.teamFile(w.seat("clean", "worktree = true"), w.seat("busy", "worktree = true", "branch = 'fix/cart'"))
	w.fails(w.try("up"), 1, "belay.toml:4: agents.clean.worktree: ", "git init")
	w.repository()
	if w.belay("up", "--dry-run"); w.has(".belay") {
		t.Error("a dry run made a worktree")
	}
	w.belay("up")
	w.up("clean:keep:1 busy:keep:1")
	w.belay("send", "busy", "work")
	const work = ".belay/worktrees/busy/prompts.jsonl"
	w.eventually("the work", func() bool { return w.file(work) != "" })
	r := w.try("down")
	if w.fails(r, 0, "clean: removed ", `"prompts.jsonl" is not committed`); w.has(".belay/worktrees/clean") || strings.Contains(r.stderr, "changed during") {
		t.Error(r.stderr)
	}
	w.fails(w.try("restart", "clean"), 1, "has been removed", "belay up")
	w.fails(w.up("clean:start:2 busy:start:2"), 0)
	w.contains(w.file(work), "work")
	w.contains(w.sh("git worktree list"), "[belay/clean]", "[fix/cart]")
}

func TestRecipeGivesValuesAndRestartsAsCaptured(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("recipes/show.sh", `printf '[%s]' "$@"; echo; [ "$2" = once ] || exec sleep 3600`)
	w.write("recipes/show.toml", `command = ["sh", "{recipe_dir}/show.sh", "{generation}", "{how}", "{text}"]
		restart = "on-failure"
		args = { text = { type = "string" }, how = { type = "enum", values = ["once", "stay"], default = "stay" } }`)
	recipe := []string{"--recipe", "../recipes/show.toml", "--set"}
	if out := w.belay(append(append([]string{"run"}, recipe...), "text=a b; $(id) *", "--set", "how=once")...); out != "[1][once][a b; $(id) *]\n" {
		t.Errorf("got %q", out)
	}
	w.fails(w.try(append(append([]string{"run"}, recipe...), "generation=7")...), 125, "belay's to set")
	w.fails(w.try(append(append([]string{"spawn", "a"}, recipe...), "text=x", "--", "sh")...), 2, "its own command")

	st := w.spawn("a", w.on("builtin"), recipe, []string{"text=first"})
	w.write("recipes/show.toml", "[broken")
	w.signal(st.PID, syscall.SIGKILL)
	w.eventually("a restart", func() bool { return w.status("a").Generation == 2 })
	w.waitText("a", `\[2\]\[stay\]\[first\]`)
}

func TestRecipeSingleton(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("home/.config/belay/skills/tools/recipes/server.toml",
		fmt.Sprintf("command = ['fakeagent', '-tag', '%s/{port}']\nsingleton = true\nargs.port = { type = 'int', default = 80 }", w.root))
	spawn := func(name string, more ...string) func() result {
		return w.start(w.command(append([]string{"spawn", name, "--json", "--substrate", "builtin", "--recipe", "tools/server"}, more...)...))
	}
	runs := map[string]bool{}
	for _, wait := range []func() result{spawn("a"), spawn("a"), spawn("b", "--set", "port=080"), spawn("c")} {
		r := wait()
		w.fails(r, 0)
		runs[decode[supervisor.Status](w, r.stdout).RunID] = true
	}
	agents := w.overview().Agents
	if len(runs) != 1 || len(agents) != 1 {
		t.Fatalf("runs %v, and %d agents", runs, len(agents))
	}
	w.fails(spawn("d", "--set", "port=81")(), 1, "already runs as "+agents[0].Name, "differs in values")
	w.fails(w.try("run", "--substrate", "builtin", "--recipe", "tools/server"), 125, "already runs as")
	w.belay("stop", agents[0].Name)
	w.fails(spawn("d", "--set", "port=81")(), 0)
	w.fails(w.try("restart", agents[0].Name), 1, "already runs as d")
}

// BenchmarkUp compares an up of 50 agents with 50 spawns at once, and times an up that has nothing to do.
func BenchmarkUp(b *testing.B) {
	var up, again, spawns time.Duration
	for b.Loop() {
		team, loose := newWorld(b), newWorld(b)
		var seats []string
		var waits []func() result
		spawns += timed(func() {
			for i := range 50 {
				name := fmt.Sprint("a", i)
				seats = append(seats, team.seat(name))
				waits = append(waits, loose.start(loose.command(append([]string{"spawn", name, "--substrate", "builtin"}, loose.fake()...)...)))
			}
			for _, wait := range waits {
				loose.fails(wait(), 0)
			}
		})
		loose.belay("shutdown", "--grace", "0")
		team.teamFile(seats...)
		up += timed(func() { team.belay("up") })
		again += timed(func() { team.belay("up") })
		team.belay("shutdown", "--grace", "0")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(up.Seconds()/float64(b.N), "up-s")
	b.ReportMetric(again.Seconds()/float64(b.N), "again-s")
	b.ReportMetric(up.Seconds()/spawns.Seconds(), "up/spawns")
}
