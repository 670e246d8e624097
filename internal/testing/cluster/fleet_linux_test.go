package cluster

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/hub/hubserver"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/participant"
)

// A fleet is an installation whose agents a census follows.
type fleet struct {
	*Operator
	census *census
}

// preferLabel has agents placed on the node that has the namespace's label.
const preferLabel = `
spec:
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 100, preference: {matchExpressions: [{key: NAMESPACE, operator: Exists}]}}
`

// newQuietFleet returns a fleet with no census, which would take a share of the processors.
func newQuietFleet(t testing.TB, lease time.Duration) *fleet {
	return installFleet(t, lease, preferLabel)
}

// installFleet takes a pod template, in which NAMESPACE stands for the fleet's.
func installFleet(t testing.TB, lease time.Duration, template string) *fleet {
	f := &fleet{Operator: NewOperator(t)}
	f.Write("README", "hello\n")
	f.Run("", "sh", "-ec", "git init -qb main; git add .; git -c user.name=A -c user.email=a@example.org commit -qm first")
	template = strings.ReplaceAll(template, "NAMESPACE", f.Namespace)
	f.Install("--lease", lease.String(), "--pod-template", f.Write(".git/pod.yaml", template))
	f.awaitAnswer()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(f.Try("", "belay", "--host", f.Host, "status").Stdout)
		}
		f.Kubectl("label", "nodes", "--all", f.Namespace+"-")
	})
	return f
}

func newFleet(t testing.TB, lease time.Duration) *fleet {
	f := newQuietFleet(t, lease)
	f.census = takeCensus(f.Operator)
	return f
}

func (f *fleet) awaitAnswer() {
	f.T.Helper()
	f.Await("the controller", func() bool { return f.Try("", "belay", "--host", f.Host, "status").Code == 0 })
}

func (f *fleet) belay(args ...string) string {
	f.T.Helper()
	return f.Run("", "belay", append([]string{"--host", f.Host}, args...)...)
}

// prefer has new pods go to a node. Kubernetes takes a minute to stop placing pods on one that is lost.
func (f *fleet) prefer(node int) {
	f.Kubectl("label", "node", fmt.Sprint("node", node), f.Namespace+"=yes", "--overwrite")
	f.Kubectl("label", "node", fmt.Sprint("node", 3-node), f.Namespace+"-")
}

// stand starts an agent that is restarted whenever it fails.
func (f *fleet) stand(name string) {
	f.T.Helper()
	f.belay("spawn", name, "--restart", "on-failure", "--no-wait", "--", "fakeagent", "-tag", f.Namespace+"/"+name)
}

// enqueue adds an item that works until release is called, and then writes a file.
func (f *fleet) enqueue(name string) {
	f.T.Helper()
	f.belay("queue", "add", name, "--", "bash", "-c", `fakeagent -no-input -tag "$0"; echo done >result`, f.Namespace+"/"+name)
}

// release lets an item finish. It needs neither the controller nor the API server.
func (f *fleet) release(l life) {
	f.T.Helper()
	f.Do(f.T, "in-node", strconv.Itoa(l.Node), "kill", "-KILL", strconv.Itoa(l.PID))
}

// awaitLife returns once the nodes run the agent for the nth time, and the controller has heard of that.
func (f *fleet) awaitLife(name string, n int) life {
	f.T.Helper()
	f.Await(fmt.Sprint("run ", n, " of ", name), func() bool {
		return len(f.census.of(name)) >= n && f.facts(name, n).Launched
	})
	return f.census.of(name)[n-1]
}

// facts reads a run's trace on the controller's volume.
func (f *fleet) facts(name string, generation int) run.Facts {
	facts, _ := runlog.Read(f.agentDir(name).Run(generation)) // it may not have begun
	return facts
}

func (f *fleet) agentDir(name string) statedir.Agent {
	return statedir.Dir(f.Volume + "/state").Agent(name)
}

func (f *fleet) awaitEnd(name string, generation int) (facts run.Facts) {
	f.T.Helper()
	f.Await(fmt.Sprint("the end of run ", generation, " of ", name), func() bool {
		facts = f.facts(name, generation)
		return facts.Ended != nil
	})
	return facts
}

// podsOf returns the names that Kubernetes has for the pods of some agents.
func (f *fleet) podsOf(agents ...string) (names []string) {
	for _, pod := range f.Pods(podspec.AgentSelector) {
		if slices.Contains(agents, pod.Annotations[podspec.AgentAnnotation]) {
			names = append(names, pod.Name)
		}
	}
	if len(names) != len(agents) {
		f.T.Fatalf("%v have the pods %v", agents, names)
	}
	return names
}

// sessions returns an agent's sessions as the hub has them, oldest first.
func (f *fleet) sessions(name string) []hubserver.Session {
	f.T.Helper()
	id := ok(participant.LoadIdentity(f.agentDir(name).Identity()))(f.T)
	hub := ok(hubserver.Open(f.agentDir(name).State().HubStore()))(f.T)
	defer hub.Close()
	return slices.DeleteFunc(ok(hub.Sessions(f.T.Context()))(f.T), func(s hubserver.Session) bool { return s.AgentID != id.AgentID })
}

func (f *fleet) items() (listing api.QueueListing) {
	f.T.Helper()
	if err := json.Unmarshal([]byte(f.belay("queue", "list", "--json")), &listing); err != nil {
		f.T.Fatal(err)
	}
	return listing
}

func (f *fleet) statuses() []run.Status {
	f.T.Helper()
	var overview api.Overview
	if err := json.Unmarshal([]byte(f.belay("status", "--json")), &overview); err != nil {
		f.T.Fatal(err)
	}
	return overview.Agents
}

// checkEnded is for a run that a fault has ended. It returns when the run's session ended.
func (f *fleet) checkEnded(name string, lost bool) (sessionEnd time.Time) {
	f.T.Helper()
	facts := f.awaitEnd(name, 1)
	if facts.EndReason != lifecycle.Killed || (facts.Missing != "") != lost {
		f.T.Errorf("%s ended as %s (%s), and this is missing: %q", name, facts.EndReason, facts.Error, facts.Missing)
	}
	// The hub's own expiry would leave no time of ending.
	session := f.sessions(name)[0]
	if session.Live || session.EndedAt.IsZero() {
		f.T.Errorf("%s has ended, and its session is %+v", name, session)
	}
	if l := f.census.of(name)[0]; !facts.TreeGone || f.stillRuns(l) {
		f.T.Errorf("the end of %s is not confirmed, or is not true: %+v", name, l)
	}
	return session.EndedAt
}

func (f *fleet) stillRuns(l life) bool {
	return slices.ContainsFunc(f.Processes(f.T), func(p Process) bool { return p.PodUID == l.PodUID && p.PID == l.PID })
}

// checkUntouched is for an agent that a fault must not have ended.
func (f *fleet) checkUntouched(name string) {
	f.T.Helper()
	f.Await(name+" to have a session", func() bool {
		return slices.ContainsFunc(f.sessions(name), func(s hubserver.Session) bool { return s.Live })
	})
	if lives := f.census.of(name); len(lives) != 1 || !lives[0].running || f.facts(name, 1).Ended != nil {
		f.T.Errorf("%s did not run on: %+v, %s", name, lives, f.facts(name, 1).Error)
	}
}

// checkAllOver is for a fleet whose items are done and whose agents have been stopped. runs says how often each ran.
func (f *fleet) checkAllOver(runs map[string]int) {
	f.T.Helper()
	f.belay("queue", "wait")
	for _, item := range f.items().Items {
		if item.Outcome != run.Done || item.Generation != runs[item.Name] {
			f.T.Errorf("the item %+v must be done in run %d", item, runs[item.Name])
		}
		if diff := f.belay("diff", item.Name); !strings.Contains(diff, "+done") {
			f.T.Errorf("the work of %s is lost:\n%s", item.Name, diff)
		}
	}
	f.Await("the pods and their tickets to go", func() bool {
		left := strings.Fields(f.Kubectl("get", "pods,secrets", "-l", podspec.AgentSelector, "-o", "name"))
		// Keys outlast their runs, so that an agent can be started again.
		return !slices.ContainsFunc(left, func(name string) bool { return !strings.HasPrefix(name, "secret/belay-keys-") })
	})
	for name, n := range runs {
		lives := f.census.of(name)
		if len(lives) != n || slices.ContainsFunc(lives, func(l life) bool { return l.running }) {
			f.T.Errorf("%s must have run %d times, and ended: %+v", name, n, lives)
		}
		for _, s := range f.sessions(name) {
			if s.Live {
				f.T.Errorf("%s still has the session %+v", name, s)
			}
		}
	}
}
