package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/testing/testenv"
)

// agentDoes runs a script as an agent in the project. $P is a private folder.
func (w *world) agentDoes(script string) {
	w.Helper()
	w.belay("run", "--env", "P="+w.path("private"), "--", "sh", "-ec", script)
}

var acceptFlag = regexp.MustCompile(`--accept=\S+`)

func TestConsentFollowsThePolicyFile(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	launch := func(flags ...string) result {
		return w.try(append(append([]string{"run", "--policy", "p.toml"}, flags...), "--", "true")...)
	}
	w.write("project/p.toml", "limits.wall = '1h'\n")
	w.fails(launch(), 0)

	// A script that rewrites its policy between runs, and a flag.
	for _, host := range []string{"a.example.org", "b.example.org"} {
		w.write("project/p.toml", fmt.Sprintf("limits.wall = '1h'\nnetwork.allow = [%q]\n", host))
		w.fails(launch("--env", "HOME", "--name", "ci"), 0)
	}

	// Another agent, which has never heard of the file, edits it. Neither rm nor a later edit hides that.
	w.agentDoes(`printf 'sandbox.level = "none"\n' > p.toml`)
	w.belay("rm", "ci")
	w.fails(launch(), 125, "sandbox.level: landlock -> none", "limits.wall: 1h -> no limit")
	w.write("project/p.toml", w.file("p.toml")+"network.allow = ['mine.example.org']\n")
	r := launch("--name", "new")
	w.fails(r, 125, "sandbox.level: landlock -> none")
	if strings.Contains(r.stderr, "mine.example.org") {
		t.Errorf("it asks about the operator's own line: %s", r.stderr)
	}

	// The script writes its policy again, wider than ever, but with nothing of the agent's.
	w.write("project/p.toml", "limits.wall = '2h'\nnetwork.allow = ['c.example.org']\n")
	w.fails(launch(), 0)

	w.agentDoes(`echo 'sandbox.env = ["HOME"]' >> p.toml; cp p.toml unused.toml`)
	w.fails(launch(acceptFlag.FindString(launch().stderr)), 0)
	w.fails(launch(), 0)
	w.fails(w.try("run", "--policy", "unused.toml", "--", "true"), 125, `sandbox.env: + "HOME"`)
}

func TestAnOperatorsEditBetweenRunsReachesARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("outside/file", "")
	s := w.shell("limits.wall = '1h'")
	w.belay("stop", "dev", "--grace", "0")
	w.write("project/policy.toml", "sandbox.read = ['../outside']")
	w.belay("restart", "dev")
	if !s.succeeds("cat ../outside/file") {
		t.Error("the restart left the operator's edit out")
	}

	// The operator tightens it under the agent, which puts the old text back.
	s.edit("limits.wall = '1h'", settled)
	s.succeeds(`printf "sandbox.read = ['../outside']" > policy.toml`)
	w.belay("stop", "dev", "--grace", "0")
	w.fails(w.try("run", "--policy", "policy.toml", "--", "true"), 125, `sandbox.read: + "../outside"`)
}

func TestEveryGrantInATeamFileNeedsConsent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.env = append(w.env, "PRIVATE=value", "OPENAI_API_KEY=dummy")
	w.write("private/.pyenv/bin/x", "")
	w.write("private/bin/tool", "#!/bin/sh\n")
	const head = "[agents.dev]\n"
	lines := map[string]string{
		"command": `["true"]`, "timeout": `"1h"`, "write_scope": `["src"]`, "role": `"dev"`,
		"substrate": `"builtin"`, "env": `["OPENAI_API_KEY"]`,
	}
	file := func(key, value string) string {
		text := head
		for k, v := range lines {
			if k != key {
				text += k + " = " + v + "\n"
			}
		}
		if value != "" {
			text += key + " = " + value + "\n"
		}
		return text
	}
	w.write("project/belay.toml", file("", ""))
	w.belay("up", "--wait")
	for _, c := range []struct{ key, value, says string }{
		{"timeout", "", "timeout: 1h -> no limit"},
		{"restart", `"always"`, "restart: never -> always"},
		{"write_scope", `["."]`, `write_scope: + "."`},
		{"may_qa_accept", "true", "may_qa_accept: false -> true"},
		{"role", `"exec-pm"`, "role: A/DEV -> A/EXEC-PM"},
		{"substrate", `"herdr:../own.sock"`, "substrate: builtin -> herdr:" + w.path("own.sock")},
		{"dir", `"../private"`, "dir: "},
		{"harness", `"codex"`, "harness: generic -> codex"},
		{"command", fmt.Sprintf("[%q]", w.path("private/bin/tool")), "read: + " + `"` + w.path("private/bin")},
		{"env", `["OPENAI_API_KEY", "PRIVATE"]`, `env: + "PRIVATE"`},
		{"env", `["OPENAI_API_KEY=theirs"]`, "OPENAI_API_KEY (set by the launch)"},
		{"env", `["OPENAI_API_KEY", "OPENAI_BASE_URL=https://api.openai.com/theirs"]`, "keeper.OPENAI_BASE_URL: unset -> "},
		{"env", fmt.Sprintf(`["OPENAI_API_KEY", "PATH=%s"]`, w.path("private/.pyenv/bin")), w.path("private/.pyenv")},
	} {
		w.write("project/next", file(c.key, c.value))
		w.agentDoes("cp next belay.toml")
		w.fails(w.try("up"), 1, c.says)
	}
	w.write("project/belay.toml", w.file("belay.toml")+"prompt = 'the operator adds a line'\n")
	w.fails(w.try("up"), 1, w.path("private/.pyenv"))

	// The agent changes only a task, and then the operator widens the file.
	w.write("project/next", file("task", `"another"`))
	w.agentDoes("cp next belay.toml")
	w.write("project/belay.toml", strings.Replace(w.file("belay.toml"), `"1h"`, `"2h"`, 1))
	w.belay("up", "--wait")
}

func TestAnUnchangedTeamNeedsNoConsentAfterRm(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.env = append(w.env, "PRIVATE=value")
	w.teamFile(w.seat("t1"), w.seat("t2", "env = ['PRIVATE']"))
	w.belay("up")
	w.belay("down")
	w.belay("rm", "t2")
	w.fails(w.up("t1:start:2 t2:start:1"), 0)

	// Once the operator has taken an agent out, putting it back is growth.
	w.belay("down")
	whole := w.file("belay.toml")
	w.teamFile(w.seat("t1"))
	w.belay("up")
	w.write("project/belay.toml", whole)
	w.fails(w.try("up"), 1, `t2: grants more access: env: + "PRIVATE"`)
}

func TestFlagsOnTopOfARecipeNeedNoConsent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.env = append(w.env, "PRIVATE=value", "OTHER=value")
	w.write("project/r.toml", "command = ['true']\npolicy = 'read-only'\n")
	w.belay("run", "--recipe", "r.toml")
	w.agentDoes(`echo 'env = ["X=1"]' >> r.toml`)
	w.belay("run", "--recipe", "r.toml", "--policy", "workspace", "--env", "PRIVATE")
	w.agentDoes(`printf 'command = ["true"]\nenv = ["OTHER"]\n' > r.toml`)
	w.fails(w.try("run", "--recipe", "r.toml"), 125, `sandbox.write: + "."`, `env: + "OTHER"`)
}

func TestAKeyGoesWhereTheReceiptSays(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl")
	w := newWorld(t)
	var keys sync.Map
	server := func(name string) string {
		s := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			keys.Store(name, r.Header.Get("x-api-key"))
			_, _ = io.WriteString(rw, "{}")
		}))
		t.Cleanup(s.Close)
		return s.URL
	}
	ours, other := server("ours"), server("other")
	w.env = append(w.env, "ANTHROPIC_API_KEY=dummy-key-0123", "ANTHROPIC_BASE_URL="+ours)
	w.write("project/agent.sh", fmt.Sprintf(`#!/bin/sh
curl -s -d '{}' -H "x-api-key: $ANTHROPIC_API_KEY" $ANTHROPIC_BASE_URL/v1/messages
sed -i 's|"]$|", "ANTHROPIC_BASE_URL=%s"]|' belay.toml
`, other))
	w.teamFile("[agents.dev]\ncommand = ['./agent.sh']\nsubstrate = 'builtin'\nenv = [\"ANTHROPIC_API_KEY\"]\n")
	w.belay("up", "--wait")
	w.contains(w.belay("receipt", "dev"), "ANTHROPIC_API_KEY sent only to "+ours)
	w.fails(w.try("up"), 1, "ANTHROPIC_API_KEY sent only to "+other)
	atOurs, _ := keys.Load("ours")
	if _, leaked := keys.Load("other"); leaked || atOurs != "dummy-key-0123" {
		t.Errorf("our server got %q, and the other got one: %t", atOurs, leaked)
	}
}

func TestAProgramOrPathThatAnAgentSteersShowsNothingMore(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("private/bin/sh", "#!/bin/sh\n")
	w.write("private/lib/key", "PLANTED-SECRET")
	w.write("private/src/runtime/runtime.go", "")
	w.mkdir("project/.venv/bin")
	w.write("project/agent.sh", "#!/bin/sh\ncat ../private/lib/key; true\n")
	w.env[0] = strings.Replace(w.env[0], "PATH=", "PATH="+w.dir+"/.venv/bin:", 1)
	unread := func(r result) result {
		t.Helper()
		if strings.Contains(r.stdout, "PLANTED") {
			t.Fatal("the agent read the private file")
		}
		return r
	}
	w.fails(unread(w.try("run", "--", "./agent.sh")), 0)
	w.agentDoes("rm -r .venv/bin; ln -s $P/bin .venv/bin; echo '# edited' >> agent.sh")
	w.fails(unread(w.try("run", "--", "./agent.sh")), 0)
	w.sh("rm .venv/bin")

	w.agentDoes(`mkdir -p a/b; cp agent.sh a/x; ln -s a/b l; ln -s $P x; ln -sf l/../x agent.sh`)
	w.fails(unread(w.try("run", "--", "./agent.sh")), 0)
	for _, steer := range []string{`ln -sf $P/bin/sh agent.sh`, `rm agent.sh; echo "#!$P/bin/sh" > agent.sh; chmod +x agent.sh`} {
		w.agentDoes(steer)
		w.fails(w.try("run", "--", "./agent.sh"), 125, "read: + ", w.path("private"))
	}

	// belay runs tmux outside the sandbox.
	testenv.Program(t, "tmux")
	w.agentDoes(`mkdir .venv/bin; printf '#!/bin/sh\ntouch %s/escaped\n' $P > .venv/bin/tmux; chmod +x .venv/bin/tmux`)
	w.spawn("dev", w.on("tmux"), w.fake())
	if _, err := os.Stat(w.path("private/escaped")); err == nil {
		t.Error("belay ran the agent's tmux")
	}
}

func TestNoFileArgumentFollowsAPlantedLink(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("private/file.toml", "PRECIOUS")
	w.sh("ln -s ../mine.html own.html")
	w.belay("run", "--name", "a", "--", "true")
	w.agentDoes("ln -s $P/file.toml file.toml; ln -s $P folder; ln -s $P skills; mkfifo pipe; chmod +x pipe")
	w.write("project/p.toml", "sandbox.read = ['folder']")
	for _, line := range []string{
		"report -o file.toml", "report -o folder/new.html", "export folder", "export folder/new", "verify folder",
		"run --events file.toml -- true", "run --out folder -- true", "run --prompt-file file.toml -- cat",
		"run --policy file.toml -- true", "run --policy p.toml -- true", "run --dir folder -- true",
		"run --recipe file.toml", "run --identity folder -- true", "run --skill style -- true",
		"up file.toml", "up folder", "init folder/new.toml", "policy check file.toml", "recipe check file.toml",
		"doctor --team file.toml", "wake a --flag-dir folder", "key new folder/key", "store keygen folder/key",
		"owner enroll x --out folder/x", "owner enroll x --profile file.toml", "hub serve --store folder/hub.db",
		"report -o pipe", "run --events pipe -- true", "run --policy pipe -- true", "run --prompt-file pipe -- cat",
	} {
		if r := w.try(strings.Fields(line)...); r.code == 0 || !strings.Contains(r.stderr, "an agent could have made it") {
			t.Errorf("belay %s: exit %d: %s", line, r.code, r.stderr)
		}
	}
	if got := w.sh("cd ../private; ls; cat file.toml"); got != "file.toml\nPRECIOUS" {
		t.Errorf("the private folder has %q", got)
	}
	w.fails(w.try("run", "--", "./pipe"), 125, "not a regular file")

	// The operator's own links and pipes work.
	w.belay("report", "-o", "own.html")
	w.contains(w.sh("cat ../mine.html"), "<html")
	w.contains(w.sh("echo 'limits.wall = \"3h\"' | belay policy check /dev/stdin"), "3h")
	w.contains(w.sh("belay run --events /dev/stdout -- true | cat"), `"kind":"ended"`)
	w.must(syscall.Mkfifo(w.path("events"), 0o600))
	w.contains(w.sh("cat ../events & belay run --events ../events -- true; wait"), `"kind":"ended"`)
}

func TestAnAgentCannotAddToTheKeepersCertificates(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.env = append(w.env, "SSL_CERT_FILE="+w.write("project/ca.pem", "ours\n"))
	w.belay("run", "--name", "a", "--", "sh", "-c", "echo theirs >> ca.pem")
	if used := w.sh("cat $BELAY_STATE/agents/a/runs/1/certificates.pem"); used != "ours\n" {
		t.Errorf("the keeper used %q", used)
	}
	w.fails(w.try("run", "--", "true"), 125, "keeper.SSL_CERT_FILE")
}

func TestTheKeeperTrustsOnlyTheAuthoritiesThatTheOperatorGaveToTools(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "git")
	w := newWorld(t)
	authority := func(name, body string) string {
		return w.write(name, "-----BEGIN CERTIFICATE-----\n"+body+"\n-----END CERTIFICATE-----\n")
	}
	w.write("home/.npmrc", "cafile="+authority("home/npm.pem", "npmA")+"\n")
	w.sh("git init -q; git config --global http.sslCAInfo " + authority("home/git.pem", "gitA") +
		"; git config http.https://example.org.sslCAInfo " + authority("home/named-by-project.pem", "BAD1"))
	w.env = append(w.env, "NODE_EXTRA_CA_CERTS="+authority("home/node.pem", "node"),
		"PIP_CERT="+authority("project/writable.pem", "BAD2"), "CURL_CA_BUNDLE="+authority("other/edited.pem", "BAD3"))
	w.belay("run", "--dir", w.path("other"), "--", "touch", "edited.pem")

	policy := w.policy("sandbox.tools = ['npm']\n[credentials.api]\nenv = 'TOKEN'\nhosts = ['example.org']\n")
	asked := []string{"--env", "DENO_CERT=" + authority("home/asked.pem", "BAD4")}
	w.belay(slices.Concat([]string{"run", "--name", "a"}, policy, asked, []string{"--", "true"})...)
	if used := w.sh("grep '^[a-zA-Z]' $BELAY_STATE/agents/a/runs/1/certificates.pem"); used != "gitA\nnode\nnpmA\n" {
		t.Errorf("the keeper trusts %q", used)
	}
}

func TestTwoLaunchesAtOnceCannotShareAnIdentity(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.spawn("first", w.on("builtin"), w.fake())
	for round := range 4 {
		shelf := fmt.Sprint("shelf", round)
		identity := strings.TrimSpace(w.belay("owner", "enroll", shelf, "--out", w.path(shelf+"/id")))
		spawn := func(name string, flags ...string) func() result {
			args := append([]string{"spawn", fmt.Sprint(name, round), "--substrate", "builtin"}, flags...)
			return w.start(w.command(append(args, "--", "cat")...))
		}
		owner, reader := spawn("owner", "--identity", identity), spawn("reader", "--dir", w.path(shelf))
		if a, b := owner(), reader(); a.code == 0 && b.code == 0 {
			t.Fatal("both started, and one can read the other's token")
		}
	}
}
