package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testing/fakes/fakehub"
)

func TestBadInputLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	const wrongToken = "WrongToken0000000000000000000000000000000Aa"
	cat := []string{"--", "cat"}
	for name, c := range map[string]struct {
		args func(*world, testHub) []string
		says []string
	}{
		"missing program":   {func(*world, testHub) []string { return []string{"--", "no-such-program"} }, []string{"no-such-program", "not found"}},
		"not executable":    {func(*world, testHub) []string { return []string{"--", "/etc/passwd"} }, []string{"/etc/passwd", "permission denied"}},
		"no interpreter":    {func(w *world, _ testHub) []string { return []string{"--", w.write("project/x", "#!/no/such\n")} }, []string{"project/x", "#! line"}},
		"missing directory": {func(*world, testHub) []string { return append([]string{"--dir", "nowhere"}, cat...) }, []string{"nowhere", "no such file"}},
		"latin-1 directory": {func(w *world, _ testHub) []string { return append([]string{"--dir", w.mkdir("caf\xe9")}, cat...) }, []string{"not UTF-8"}},
		"home":              {func(w *world, _ testHub) []string { return append([]string{"--dir", w.home}, cat...) }, []string{"your home directory", "--dir"}},
		"above the home":    {func(w *world, _ testHub) []string { return append([]string{"--dir", w.root}, cat...) }, []string{"holds your home"}},
		"link to the home": {func(w *world, _ testHub) []string {
			w.must(os.Symlink(w.home, w.dir+"/link"))
			return append(w.policy("[sandbox]\nread = [\"link\"]"), cat...)
		}, []string{"your home directory"}},
		"the state": {func(w *world, _ testHub) []string {
			return append(w.policy("[sandbox]\nread = [\""+w.mkdir("state")+"\"]"), cat...)
		}, []string{"state directory"}},
		"the identity": {func(w *world, h testHub) []string {
			return slices.Concat(h.flags, []string{"--dir", w.path("identity")}, cat)
		}, []string{"identity"}},
		"misspelt key":   {func(w *world, _ testHub) []string { return append(w.policy("[network]\nalow = []"), cat...) }, []string{"policy.toml:2", "alow", `"network.allow"`}},
		"missing policy": {func(*world, testHub) []string { return append([]string{"--policy", "none.toml"}, cat...) }, []string{"none.toml"}},
		"tier":           {func(w *world, _ testHub) []string { return slices.Concat(w.on("tmux"), w.policy("min_tier = 3"), cat) }, []string{"tier 2", "min_tier"}},
		"substrate":      {func(*world, testHub) []string { return append([]string{"--substrate", "screen"}, cat...) }, []string{"screen", "tmux"}},
		"harness":        {func(*world, testHub) []string { return append([]string{"--harness", "nope"}, cat...) }, []string{"nope"}},
		"unset variable": {func(*world, testHub) []string { return append([]string{"--env", "NOPE"}, cat...) }, []string{"NOPE", "not set"}},
		"no identity":    {func(w *world, _ testHub) []string { return append([]string{"--identity", w.mkdir("empty")}, cat...) }, []string{"empty"}},
		"hub down": {func(_ *world, h testHub) []string {
			h.server.SetDown(true)
			return append(h.flags, cat...)
		}, []string{"127.0.0.1"}},
		"wrong token": {func(w *world, h testHub) []string {
			w.write("identity/credential", wrongToken)
			return slices.Concat(h.flags, []string{"--restart", "always"}, cat)
		}, []string{"token"}},
	} {
		for command, code := range map[string]int{"spawn a": 1, "run": 125} {
			t.Run(name+"/"+command, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t)
				h := w.realHub(fakehub.Options{})
				r := w.try(append(strings.Fields(command), c.args(w, h)...)...)
				w.fails(r, code, c.says...)
				w.checkRefusal(r)
				if h.open() != 0 || h.server.Requests("/v1/sessions") > 1 || strings.Contains(r.stderr, wrongToken) {
					t.Errorf("%d sessions after %d begins, and it said %s", h.open(), h.server.Requests("/v1/sessions"), r.stderr)
				}
			})
		}
	}
}

// checkRefusal wants one line and a hint, no process, and no agent.
func (w *world) checkRefusal(r result) {
	w.Helper()
	lines := strings.Split(strings.TrimSpace(r.stderr), "\n")
	if len(lines) != 2 || !strings.HasPrefix(lines[0], "belay: ") || !strings.HasPrefix(lines[1], "hint: ") || r.stdout != "" {
		w.Errorf("want one line and a hint, got:\n%s%s", r.stdout, r.stderr)
	}
	if agents, _ := w.state.Agents(); len(agents) > 0 || len(w.processes()) > 0 {
		w.Errorf("left behind: %v %v", agents, w.processes())
	}
}

func TestOddNames(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, name := range []string{"a.b", "a:b", "a b", "日本", "..", "a/b", "", "a;b", "\x1b[2J", strings.Repeat("a", 41)} {
		r := w.try("spawn", name, "--", "cat")
		w.fails(r, 1, "agent's name")
		if w.checkRefusal(r); strings.Contains(r.stderr, "\x1b") {
			t.Errorf("the name reached the terminal: %q", r.stderr)
		}
	}
}

func TestUsageErrors(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, args := range []string{
		"frob", "run", "spawn a", "spawn a cat", "spawn -- cat", "stop", "stop a --grace soon", "send a", "send a b --stdin",
		"send a --help", "wait a --until happy", "wait a --match (", "keys a Hyper-x", "status --explain", "status --nope",
	} {
		r := w.try(strings.Fields(args)...)
		w.fails(r, 2)
		w.checkRefusal(r)
	}
	for _, command := range []string{"status", "stop", "restart", "rm", "read", "wait"} {
		w.fails(w.try(command, "ghost"), 1, `no agent named "ghost"`, "hint: ")
	}
}

func TestAnAgentThatDiesAtStart(t *testing.T) {
	t.Parallel()
	for _, substrate := range []string{"tmux", "builtin", "herdr"} {
		t.Run(substrate, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			r := w.try(slices.Concat([]string{"spawn", "a"}, w.on(substrate), []string{"--", "sh", "-c", `printf '\033[31mno config\033[0m\n' >&2; exit 3`})...)
			w.fails(r, 1, "code 3", "| no config\n")
			w.checkOver(w.embeddedHub())
			w.killSupervisor()
			if st := w.status("a"); *st.ExitCode != 3 || w.belay("read", "a") != "no config\n" {
				t.Errorf("the run is %+v, with the screen %q", st, w.belay("read", "a"))
			}
		})
	}
}

func TestADamagedTraceStillEnds(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.spawn("a", w.on("builtin"), w.fake("-stubborn"))
	w.killTogether(w.belayProcesses)
	w.sh("sed -i '2s/opened/opined/' $BELAY_STATE/agents/a/runs/1/trace-000001.jsonl")
	st := w.waitFor("a", "ended")
	w.contains(st.Error, "damaged", "trace-000001.jsonl:3")
	w.checkOver(w.embeddedHub())
	w.belay("rm", "a")
}
