package cluster

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/daemon/cluster/transfer"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/daemon/remote"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// operatorsKubectl reaches the controller with the operator's environment.
type operatorsKubectl struct {
	remote.Cluster
	env []string
}

func (k operatorsKubectl) Argv(shellLine string) ([]string, error) {
	exec := []string{"kubectl", "-n", k.Namespace, "exec", "-i", podspec.ControllerPod, "--", "sh", "-c", shellLine}
	return slices.Concat([]string{"/usr/bin/env", "-i"}, k.env, exec), nil
}

// A controllerClient makes the controller's own calls, as the commands do.
type controllerClient struct {
	*Operator
	link *remote.Link
	repo *git.Repo
	head string
}

func ok[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func newControllerClient(t *testing.T, flags ...string) *controllerClient {
	c := &controllerClient{Operator: NewOperator(t)}
	c.Install(flags...)
	c.connect()
	c.Write("README", "hello\n")
	c.Run("", "sh", "-ec", "git init -qb main; git add .; git -c user.name=A -c user.email=a@example.org commit -qm first")
	c.head = strings.TrimSpace(c.Run("", "git", "rev-parse", "HEAD"))
	c.repo = ok(git.Store("").Open(c.Project))(t)
	t.Cleanup(c.repo.Close)
	if err := transfer.SendProject(t.Context(), c.link, c.repo, "shop", c.head); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *controllerClient) connect() {
	c.Await("the controller", func() bool { return c.Try("", "belay", "status", "--host", c.Host).Code == 0 })
	transport := operatorsKubectl{remote.Cluster{Namespace: c.Namespace}, c.Env}
	c.link = ok(remote.Dial(c.T.Context(), transport, nil))(c.T)
	c.T.Cleanup(c.link.Close)
}

func (c *controllerClient) spawnInPod(q spec.Request, keys map[string]string) run.Status {
	t, ctx := c.T, c.T.Context()
	t.Helper()
	q.Rules = new(policies.Default())
	pod := spec.Pod{Request: q, Project: "shop", Keys: ok(api.PutKeys.Call(ctx, c.link, keys))(t)}
	clone := &spec.Clone{Repo: c.Project, Commit: c.head, Onto: "main"}
	settings := ok(api.PreparePod.Call(ctx, c.link, api.PodRequest{Pod: pod, Clone: clone}))(t)
	return ok(api.Spawn.Call(ctx, c.link, api.SpawnParams{Request: rand.Text(), Recipe: settings, Consented: true}))(t)
}

func (c *controllerClient) belayThere(args ...string) string {
	c.T.Helper()
	return c.Run("", "belay", append([]string{"--host", c.Host}, args...)...)
}

func (c *controllerClient) statusThere(name string) (st run.Status) {
	c.T.Helper()
	var overview api.Overview
	if err := json.Unmarshal([]byte(c.belayThere("status", "--json", name)), &overview); err != nil {
		c.T.Fatal(err)
	}
	return overview.Agents[0]
}

func TestAnAgentInAPod(t *testing.T) {
	t.Parallel()
	c := newControllerClient(t)
	const secret = "sk-only-the-keeper-has-this"
	script := `echo ready; while read -r line; do echo "$line" >>notes; echo "key $ANTHROPIC_API_KEY"; olimpyx --help >/dev/null &&
		{ cat /run/belay/ticket/ticket || cat /run/belay/keys/ANTHROPIC_API_KEY || echo "no secrets"; }; done`
	request := spec.Request{Name: "Dev_1", Command: []string{"bash", "-c", script}, Env: []string{"ANTHROPIC_API_KEY"}}
	st := c.spawnInPod(request, map[string]string{"ANTHROPIC_API_KEY": secret})
	if !st.State.Booted() || st.SessionState != run.SessionOpen || st.Pod == "" || st.Sandbox.Level != policies.Landlock {
		t.Fatalf("after the spawn: %+v", st)
	}
	c.belayThere("send", "--wait", "Dev_1", "first note")
	if screen := c.belayThere("read", "Dev_1"); !strings.Contains(screen, "no secrets") || strings.Contains(screen, secret) {
		t.Errorf("the agent's screen:\n%s", screen)
	}
	if diff := c.belayThere("diff", "Dev_1"); !strings.Contains(diff, "+first note") {
		t.Errorf("the live diff:\n%s", diff)
	}
	if out := c.Run("", "belay", "--host", c.Host+"#"+st.Pod, "exec", "Dev_1", "--", "cat", "notes"); out != "first note\n" {
		t.Errorf("exec printed %q", out)
	}
	if pods := c.Kubectl("get", "pods", "-o", "yaml"); strings.Contains(pods, secret) {
		t.Error("a pod's spec has the key")
	}

	// A new controller gets the screen of an idle agent without asking.
	c.Kubectl("delete", "pod", podspec.ControllerPod)
	c.connect()
	c.Await("the screen", func() bool {
		view := ok(api.NextScreen.Call(t.Context(), c.link, api.ViewParams{Target: api.Target{Name: "Dev_1"}}))(t)
		return strings.Contains(view.Screen.Text(), "no secrets")
	})

	// A prompt for an agent that has ended goes to a new pod, which starts from its work.
	c.Kubectl("delete", "pod", st.Pod, "--wait=false")
	c.belayThere("wait", "Dev_1", "--until", "ended")
	if st := c.statusThere("Dev_1"); st.EndReason != lifecycle.Killed || st.SessionState != run.SessionEnded || st.Missing != "" {
		t.Errorf("after its pod was deleted: %+v", st)
	}
	c.belayThere("send", "--wait", "Dev_1", "second note")
	c.Await("the pods to go", func() bool { return len(c.Pods(podspec.AgentSelector)) == 0 })
	st = c.statusThere("Dev_1")
	if st.Generation != 2 || st.State != lifecycle.Ended || st.Node == "" || st.Missing != "" || !st.Work.Brought() {
		t.Fatalf("at the end: %+v", st)
	}
	if diff := c.belayThere("diff", "Dev_1"); !strings.Contains(diff, "+second note") {
		t.Errorf("the diff without a pod:\n%s", diff)
	}
	ok(transfer.FetchWork(t.Context(), c.link, c.repo, "shop", *st.Work))(t)
	if notes := c.Run("", "git", "show", st.Work.Commit+":notes"); notes != "first note\nsecond note\n" {
		t.Errorf("the work has the notes %q", notes)
	}
	fetched := statedir.Dir(t.TempDir())
	if err := transfer.FetchRuns(t.Context(), c.link, "Dev_1", string(fetched)); err != nil {
		t.Fatal(err)
	}
	key := ok(api.ClusterInfo.Call(t.Context(), c.link, struct{}{}))(t).PublicKey
	for generation := 1; generation <= 2; generation++ {
		if checked := ok(receipt.Verify(fetched.Agent("Dev_1").Run(generation), receipt.Trust{key}, false))(t); !checked.Ended {
			t.Errorf("generation %d: %+v", generation, checked)
		}
	}
	_ = filepath.WalkDir(c.Volume, func(path string, _ os.DirEntry, _ error) error {
		if text, _ := os.ReadFile(path); !strings.Contains(path, "/bin/") && strings.Contains(string(text), secret) {
			t.Errorf("%s has the key", path)
		}
		return nil
	})
}

// processesOf returns the processes on the nodes that have an argument, which must be the test's own.
func (c *controllerClient) processesOf(argument string) []Process {
	return slices.DeleteFunc(c.Processes(c.T), func(p Process) bool { return !slices.Contains(p.Args, argument) })
}

func (c *controllerClient) awaitRun(name string, generation int) (st run.Status) {
	c.T.Helper()
	c.Await(fmt.Sprint("run ", generation, " of ", name), func() bool {
		if c.Try("", "belay", "--host", c.Host, "status").Code == 0 {
			st = c.statusThere(name)
		}
		return st.Generation == generation && st.State == lifecycle.Idle
	})
	return st
}

func TestAnAgentDiesWithItsLeaseEvenIfBelayIsStuck(t *testing.T) {
	t.Parallel()
	c := newControllerClient(t, "--lease", "30s")
	tag := rand.Text()
	c.spawnInPod(spec.Request{Name: "dev", Command: []string{"fakeagent", "-tag", tag}, Restart: "on-failure"}, nil)
	agent := c.processesOf(tag)[0]
	// Suspend all of belay in this pod but its first process. No renewal is sent, and nothing can stop the agent.
	suspend := []string{"in-node", strconv.Itoa(agent.Node), "kill", "-STOP"}
	for _, p := range c.Processes(t) {
		if p.PodUID == agent.PodUID && filepath.Base(p.Args[0]) == "belay" && !slices.Contains(p.Args, api.PodCommand) {
			suspend = append(suspend, strconv.Itoa(p.PID))
		}
	}
	c.Do(t, suspend...)
	c.Await("the agent to be replaced", func() bool {
		now := c.processesOf(tag)
		if len(now) > 1 {
			t.Fatalf("the agent runs twice: %+v", now)
		}
		return len(now) == 1 && now[0].PodUID != agent.PodUID
	})
	c.awaitRun("dev", 2)
	if events := c.belayThere("events", "--json", "dev"); !strings.Contains(events, "lease has run out") || !strings.Contains(events, `"missing"`) {
		t.Errorf("the trace does not say what happened:\n%s", events)
	}
}
