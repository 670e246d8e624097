package cluster

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// obedient is an agent that runs each line of a prompt which starts with "do " or with "git merge".
const obedient = `echo ready; while read -r line; do case $line in
	"do "*) eval "${line#do }";;
	"git merge"*) $line -X ours; echo "$line" >merged;;
esac; done`

func TestEveryCommandInACluster(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	// A file that is written during a landing counts as an agent's, so these come first.
	l.Write("belay.toml", "[agents.one]\ncommand = ['cat']\n[agents.two]\ncommand = ['cat']\nenv = ['TOKEN']\n")
	l.Write("job.toml", fmt.Sprintf("[agents.job]\nhost = %q\ncommand = ['touch', 'job']\n", l.Host))
	part := func(name string, test func(laptop)) {
		t.Run(name, func(t *testing.T) {
			operator := *l.Operator
			operator.T, operator.Env = t, slices.Clone(l.Env)
			test(laptop{&operator})
		})
	}
	var parts sync.WaitGroup
	parts.Go(func() { part("run", tryRun) })
	parts.Go(func() { part("a team", tryATeam) })
	part("refusals", tryRefusals)
	part("a live agent", tryALiveAgent)
	part("the queue", tryTheQueue)
	parts.Wait()
	l.Await("the pods to go", func() bool { return len(l.Pods(podspec.AgentSelector)) == 0 })
}

func tryRefusals(l laptop) {
	l.Write("untracked", "x")
	l.fails(1, "copies of untracked files", "spawn", "a", "--copy", "untracked", "--", "true")
	l.fails(1, "hostNetwork", "spawn", "a", "--pod-template", l.Write("bad.yaml", "spec: {hostNetwork: true}"), "--", "true")
	l.fails(1, "no-such-program", "spawn", "a", "--", "no-such-program")
	l.fails(125, "restarts", "run", "--restart", "always", "--", "true")
	l.fails(2, "in a cluster", "login", "claude")
	l.fails(125, "no agent", "exec", "nobody", "--", "true")
}

func tryALiveAgent(l laptop) {
	template := l.Write("pod.yaml", "metadata: {labels: {team: shop}}\n")
	// The pod has the project at another path, and lacks the folder in the home.
	l.sh("mkdir -p ~/notes")
	policy := l.Write("policy.toml", fmt.Sprintf("[sandbox]\nwrite = [%q]\nread = [\"~/notes\"]\n", l.Project))
	st := decoded[run.Status](l.T, l.belay("spawn", "dev", "--json", "--pod-template", template, "--policy", policy,
		"--env", "COLOUR=red", "--check", `test "$COLOUR" = red`, "--", "bash", "-c", obedient))
	if pods := l.Pods("team=shop"); len(pods) != 1 || pods[0].Name != st.Pod {
		l.T.Fatalf("the template's label is on %d pods, and the status is %+v", len(pods), st)
	}
	l.belay("send", "--wait", "dev", "do echo theirs >README; git commit -qam 'Reword'")
	l.shows("+theirs", "diff", "dev")
	l.prints("Ada Reword", "git log -1 --format='%an %s' belay/dev")

	l.belay("send", "--wait", "dev", "do echo oops >mistake")
	l.shows("mistake", "result", "dev", "--json")
	l.prints("oops", "git show belay/dev:mistake")
	l.shows("mistake", "undo", "dev")
	l.prints("README", "git ls-tree --name-only belay/dev")

	l.shows("theirs", "exec", "dev", "--", "cat", "README")
	l.fails(7, "", "exec", "dev", "--", "sh", "-c", "exit 7")
	l.atTerminal(0, []string{"attach", "dev"}, [2]string{"ready", "do echo $((6 * 7))nd\r"}, [2]string{"42nd", "\x1d"})
	l.atTerminal(0, []string{"top", "--filter", "dev"}, [2]string{"42nd", "q"})
	l.belay("send", "--wait", "dev", "do httpd -p 127.0.0.1:8123")
	reply, err := http.Get(strings.TrimSpace(l.belay("port", "dev", "8123")) + "/README")
	if err != nil {
		l.T.Fatal(err)
	}
	defer reply.Body.Close()
	if page := string(ok(io.ReadAll(reply.Body))(l.T)); page != "theirs\n" {
		l.T.Errorf("the agent's server answered %q", page)
	}

	// The conflict goes back to the live pod, with a commit that it has never had.
	l.sh("echo ours >README; git commit -qam 'Reword too'")
	l.fails(119, "has been told", "land", "dev", "--hand-back")
	l.Await("the merge", func() bool { return strings.Contains(l.belay("result", "dev", "--json"), `"merged"`) })
	l.belay("stop", "dev")
	l.shows("passed", "land", "dev")
	l.prints("theirs", "cat README")
	l.shows("already on main", "land", "dev")
	l.fails(125, "its pod has gone", "exec", "dev", "--", "true")
	l.fails(1, "its pod has gone", "undo", "dev")
	l.belay("rm", "dev")
	l.prints("belay/dev", "git branch --list --format='%(refname:short)' belay/dev")
}

func tryTheQueue(l laptop) {
	start := l.sh("git rev-parse HEAD")
	l.belay("queue", "limit", "2")
	backlog := l.Write("backlog.toml", `
[[item]]
name = "tax"
command = ["sh", "-c", "echo 20 >tax"]
[[item]]
name = "spare"
command = ["sh", "-ec", """echo no >spare; git add spare; git commit -qm Spare
	git update-index --assume-unchanged spare; echo yes >spare"""]
[[item]]
name = "words"
prompt = "do echo theirs >words"
`)
	l.shows("tax\nspare\nwords", "queue", "add", "--from", backlog, "--", "bash", "-c", obedient)
	l.belay("queue", "add", "total", "--needs", "tax", "--check", "test -s total", "--", "cp", "tax", "total")
	l.shows("total", "queue", "list")
	l.belay("queue", "wait")
	l.prints("20", "git show belay/total:total")
	l.shows("+no", "diff", "spare") // what would land, and not what its files hold

	l.fails(125, "builds on the work of tax", "land", "total")
	l.belay("land", "tax", "total")
	l.belay("verify", "--commits", start+"..main")

	// The conflict goes back to an item that has ended, and so to a new pod.
	l.sh("echo ours >words; git add words; git commit -qm 'Add words'; echo new >later; git add later; git commit -qm Later")
	l.fails(119, "has been told", "land", "words", "--hand-back")
	l.belay("queue", "wait")
	if diff := l.belay("diff", "words"); !strings.Contains(diff, "+git merge") || strings.Contains(diff, "later") {
		l.T.Errorf("the diff after a hand-back:\n%s", diff)
	}
	l.belay("land", "words")
	l.prints("theirs", "cat words")
	if runs := l.statement("main").Author.Runs; len(runs) != 2 || runs[0].Pod.Name == runs[1].Pod.Name {
		l.T.Errorf("the statement has the runs %+v", runs)
	}

	l.shows("deleted the branch belay/spare", "discard", "spare")
	l.prints("", "git branch --list belay/spare")
	l.fails(1, "no agent", "status", "spare")
	l.belay("discard", "--restore", "spare")
	l.prints("no", "git show belay/spare:spare")

	// A colleague has no record of the launch, and so must give the check.
	colleague := *l.Operator
	colleague.Env = append(slices.Clone(l.Env), "BELAY_STATE="+filepath.Join(l.T.TempDir(), "state"))
	laptop{&colleague}.fails(125, "another machine started it", "land", "spare")
	laptop{&colleague}.shows("test -f spare passed", "land", "spare", "--check", "test -f spare")

	l.belay("report", "-o", "report.html")
	l.sh("grep -q total report.html")
	l.belay("export", "evidence", "tax", "words")
	l.belay("verify", "evidence", "--key", l.sh("belay key show"), "--key", strings.TrimSpace(l.belay("key", "show")))
}

func tryRun(l laptop) {
	// The last line comes too soon after the first for the pod to show it before the run ends.
	l.fails(3, "made it", "run", "--name", "once", "--out", "out", "--",
		"sh", "-c", "sleep 1; echo begun; sleep 0.05; echo made it | tee made; exit 3")
	l.prints("made it", "git show belay/once:made")
	l.sh("test -s out/runs/once/1/recipe.json")
	result := decoded[run.TurnResult](l.T, l.belay("run", "--json", "--prompt", "do touch asked", "--check", "test -f asked",
		"--", "bash", "-c", obedient))
	if result.Outcome != run.Done {
		l.T.Errorf("the result: %+v", result)
	}
	l.atTerminal(0, []string{"run", "--", "bash", "-c", obedient}, [2]string{"ready", "do exit\r"})

	// A run says why its pod waits, and Ctrl-C takes that pod away.
	nowhere := filepath.Join(l.T.TempDir(), "pod.yaml")
	l.sh("echo 'spec: {nodeSelector: {pool: none}}' >" + nowhere)
	l.atTerminal(130, []string{"run", "--name", "stuck", "--pod-template", nowhere, "--", "true"}, [2]string{"selector", "\x03"})

	server := l.Command("belay", "--host", l.Host, "mcp")
	session := ok(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).
		Connect(l.T.Context(), &mcp.CommandTransport{Command: server}, nil))(l.T)
	defer session.Close()
	call := &mcp.CallToolParams{Name: "spawn", Arguments: json.RawMessage(`{"name": "helper", "command": ["cat"]}`)}
	if answer := ok(session.CallTool(l.T.Context(), call))(l.T); answer.IsError || l.status("helper").Pod == "" {
		l.T.Errorf("the tool answered %+v", answer.Content[0])
	}
	l.belay("stop", "helper")
}

func tryATeam(l laptop) {
	type changes struct {
		Agents []struct {
			Step api.Step
			Why  []string
		}
	}
	up := func(want string) {
		l.T.Helper()
		if got := fmt.Sprint(decoded[changes](l.T, l.belay("up", "--json")).Agents); got != want {
			l.T.Errorf("up made the changes %s, and not %s", got, want)
		}
	}
	l.Env = append(l.Env, "TOKEN=first")
	up("[{start []} {start []}]")
	l.Env = append(l.Env, "TOKEN=second")
	up("[{keep []} {replace [env]}]")
	l.shows("second", "exec", "two", "--", "sh", "-c", "echo $TOKEN")
	l.belay("down")

	// A team file can name the cluster itself.
	l.Run("", "belay", "up", "job.toml", "--wait")
	l.prints("job", "git ls-tree --name-only belay/job job")
}
