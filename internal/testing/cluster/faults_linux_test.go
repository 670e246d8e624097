package cluster

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
)

// Each fault strikes standing agents and items that are under way, while one more item waits for a slot.
// The tests that harm a node or the API server are not parallel, so they run alone.

const (
	// shortLease is for a test that waits a lease out, and sharedLease for one that does so while others run.
	// No test outlasts longLease.
	shortLease  = 20 * time.Second
	sharedLease = 40 * time.Second
	longLease   = 10 * time.Minute
	// waiting is the item that has no slot when the fault strikes.
	waiting = "waiting"
)

// A pair is a standing agent and a running item, which meet the same fault.
type pair struct{ agent, item string }

func pairOf(fault string) pair { return pair{fault + "-agent", fault + "-item"} }

func (p pair) names() []string { return []string{p.agent, p.item} }

// start runs the pairs on node 2, and has later pods go to node 1, where the controller is.
func (f *fleet) start(pairs ...pair) {
	f.T.Helper()
	f.Await("the nodes to recover from an earlier fault", func() bool {
		return f.Kubectl("get", "nodes", "-o", "jsonpath={.items[*].spec.taints}") == ""
	})
	f.prefer(2)
	f.belay("queue", "limit", strconv.Itoa(len(pairs)))
	for _, p := range pairs {
		f.stand(p.agent)
		f.enqueue(p.item)
	}
	f.enqueue(waiting)
	for _, p := range pairs {
		for _, name := range p.names() {
			if l := f.awaitLife(name, 1); l.Node != 2 {
				f.T.Fatalf("%s was placed on node %d", name, l.Node)
			}
			f.checkUntouched(name)
		}
	}
	f.prefer(1)
}

// replace is for pairs whose runs have ended. It waits for the agents' successors, and retries the items.
func (f *fleet) replace(pairs ...pair) {
	f.T.Helper()
	for _, p := range pairs {
		f.awaitLife(p.agent, 2)
		if ended, next := f.sessions(p.agent)[0].EndedAt, f.facts(p.agent, 2).StartedAt; !ended.Before(next) {
			f.T.Errorf("the first session of %s ended at %s, and its next run began at %s", p.agent, ended, next)
		}
		f.Await(p.item+" to count as interrupted", func() bool {
			return slices.ContainsFunc(f.items().Items, func(it api.QueueItem) bool {
				return it.Name == p.item && it.Outcome == run.Interrupted
			})
		})
	}
	f.belay("queue", "limit", strconv.Itoa(len(pairs)+1))
	f.belay("queue", "retry", "--interrupted")
	for _, p := range pairs {
		f.awaitLife(p.item, 2)
	}
}

// finish lets the items end and stops the agents. Each pair must have had so many runs.
func (f *fleet) finish(generation int, pairs ...pair) {
	f.T.Helper()
	runs := map[string]int{waiting: 1}
	for _, p := range pairs {
		runs[p.agent], runs[p.item] = generation, generation
		if l := f.awaitLife(p.item, generation); l.running {
			f.release(l)
		}
		f.belay("stop", p.agent)
	}
	f.release(f.awaitLife(waiting, 1))
	f.checkAllOver(runs)
}

func (f *fleet) deletePods(p pair, flags ...string) {
	f.T.Helper()
	f.Kubectl(slices.Concat([]string{"delete", "pod", "--wait=false"}, flags, f.podsOf(p.names()...))...)
}

func TestFaultPodsAreDeletedOrEvicted(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sharedLease)
	deleted, forced, evicted := pairOf("deleted"), pairOf("forced"), pairOf("evicted")
	f.start(deleted, forced, evicted)
	f.deletePods(deleted)
	f.deletePods(forced, "--force")
	for _, pod := range f.podsOf(evicted.names()...) {
		eviction := fmt.Sprintf(`{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, pod)
		f.Run(eviction, "kubectl", "create", "-f", "-", "--raw", "/api/v1/namespaces/"+f.Namespace+"/pods/"+pod+"/eviction")
	}
	for _, name := range slices.Concat(deleted.names(), evicted.names()) {
		f.checkEnded(name, false)
	}
	for _, name := range forced.names() {
		// The kubelet leaves such a pod two seconds to report its end. If that is too little, nobody has seen the end.
		f.checkEnded(name, strings.Contains(f.awaitEnd(name, 1).Error, "lease has run out"))
	}
	if status := f.belay("status", "--json", evicted.item); !strings.Contains(status, "was evicted") {
		t.Errorf("the status does not say why:\n%s", status)
	}
	f.replace(deleted, forced, evicted)
	f.finish(2, deleted, forced, evicted)
}

func TestFaultANodeIsKilled(t *testing.T) {
	f := newFleet(t, shortLease)
	p := pairOf("killed")
	f.start(p)
	restore := f.KillNode(t, 2)
	f.checkEnded(p.agent, true)
	f.checkEnded(p.item, true)
	f.replace(p)
	restore()
	f.finish(2, p)
}

func TestFaultANodeIsCutOff(t *testing.T) {
	f := newFleet(t, shortLease)
	cut, forced := pairOf("cut"), pairOf("forced")
	f.start(cut, forced)
	restore := f.CutNode(t, 2)
	f.deletePods(forced, "--force")
	for _, name := range cut.names() {
		f.checkEnded(name, true)
	}
	for _, name := range forced.names() {
		// Kubernetes has forgotten the pod, whose agent ran on for its lease.
		if sessionEnd, l := f.checkEnded(name, true), f.census.of(name)[0]; !sessionEnd.Before(l.last) {
			t.Errorf("%s was last seen at %s, and its session ended only at %s", name, l.last, sessionEnd)
		}
	}
	f.replace(cut, forced)
	restore()
	f.finish(2, cut, forced)
}

// killController returns once the controller's process is gone.
func (f *fleet) killController() {
	f.T.Helper()
	uid := f.Pods(podspec.RoleLabel + "=" + podspec.RoleController)[0].UID
	all := f.Processes(f.T)
	i := slices.IndexFunc(all, func(p Process) bool { return p.PodUID == uid && slices.Contains(p.Args, api.ControllerCommand) })
	if i < 0 {
		f.T.Fatal("no controller runs")
	}
	controller := life{Process: all[i]}
	f.release(controller)
	f.Await("the controller to die", func() bool { return !f.stillRuns(controller) })
}

func TestFaultTheControllerIsKilled(t *testing.T) {
	t.Parallel()
	f := newFleet(t, longLease)
	p := pairOf("calm")
	f.start(p)
	f.killController()
	f.awaitAnswer()
	f.checkUntouched(p.agent)
	f.checkUntouched(p.item)

	// A new pod has another address. The item ends while there is no controller.
	f.Kubectl("scale", "statefulset", podspec.ControllerName, "--replicas=0")
	f.Kubectl("wait", "--for=delete", "pod/"+podspec.ControllerPod, "--timeout="+patience.String())
	f.release(f.awaitLife(p.item, 1))
	f.Kubectl("scale", "statefulset", podspec.ControllerName, "--replicas=1")
	f.awaitAnswer()
	f.belay("send", p.agent, "are you there")
	f.checkUntouched(p.agent)
	f.finish(1, p)
}

func TestFaultTheControllerStaysAway(t *testing.T) {
	t.Parallel()
	f := newFleet(t, sharedLease)
	p := pairOf("alone")
	f.start(p)
	f.Kubectl("scale", "statefulset", podspec.ControllerName, "--replicas=0")
	f.Await("the agents to die", func() bool { return !f.census.of(p.agent)[0].running && !f.census.of(p.item)[0].running })
	f.Kubectl("scale", "statefulset", podspec.ControllerName, "--replicas=1")
	f.awaitAnswer()
	f.checkEnded(p.agent, true)
	f.checkEnded(p.item, true)
	f.replace(p)
	f.finish(2, p)
}

func TestFaultTheAPIServerIsStopped(t *testing.T) {
	f := newFleet(t, shortLease)
	p := pairOf("calm")
	f.start(p)
	restore := f.StopAPI(t)
	stopped := time.Now()
	f.release(f.awaitLife(p.item, 1))
	if end := f.awaitEnd(p.item, 1); end.Missing != "" || !end.Work.Brought() {
		t.Errorf("an item that ended meanwhile: %+v", end.Status)
	}
	f.Await("the agent to outlast a lease", func() bool {
		l := f.census.of(p.agent)[0]
		return !l.running || l.last.Sub(stopped) > shortLease
	})
	f.checkUntouched(p.agent)
	restore()
	f.awaitAnswer()
	f.checkUntouched(p.agent)
	f.finish(1, p)
}
