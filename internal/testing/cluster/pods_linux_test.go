package cluster

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/belay/belay/internal/daemon/cluster/kubeapi"
	"github.com/belay/belay/internal/daemon/cluster/podspec"
)

// podWorld makes pods with the controller's rights, and watches them. No controller runs, for want of a volume.
type podWorld struct {
	*Operator
	api       *kubeapi.Client
	tokenFile string

	mu      sync.Mutex
	pods    map[string]kubeapi.Pod
	gone    map[string]bool
	failure error
}

func newPodWorld(t *testing.T) *podWorld {
	w := &podWorld{Operator: NewOperator(t), pods: map[string]kubeapi.Pod{}, gone: map[string]bool{}}
	w.Apply("--storage-class", "none")
	w.api, w.tokenFile = w.API()
	w.Await("the Role to apply", func() bool {
		allowed, _ := w.api.Can(t.Context(), "create", "pods", "")
		return allowed
	})
	ctx, cancel := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	t.Cleanup(func() {
		cancel()
		watching.Wait()
	})
	watching.Go(func() {
		w.api.WatchPods(ctx, podspec.AgentSelector, kubeapi.PodHandler{
			Changed:   func(p kubeapi.Pod) { w.locked(func() { w.pods[p.Name] = p }) },
			Gone:      func(p kubeapi.Pod) { w.locked(func() { w.gone[p.Name] = true }) },
			Reachable: func(err error) { w.locked(func() { w.failure = err }) },
		})
	})
	return w
}

func (w *podWorld) locked(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *podWorld) await(what string, ok func() bool) {
	w.T.Helper()
	w.Await(what, func() (holds bool) {
		w.locked(func() { holds = ok() })
		return holds
	})
}

// start makes an agent's pod that runs a script in place of belay.
func (w *podWorld) start(name, template, script string) kubeapi.Pod {
	w.T.Helper()
	config := podspec.Config{Namespace: w.Namespace, Image: Image, Level: podspec.LevelLandlock}
	pod, err := podspec.Agent(config, podspec.Run{Name: name, Template: []byte(template)})
	if err != nil {
		w.T.Fatal(err)
	}
	pod.Spec.Containers[0].Command = []string{"bash", "-c", script}
	ticket := kubeapi.Secret{Meta: kubeapi.Meta{Name: name}, Data: map[string][]byte{"ticket": []byte("swordfish")}}
	if err := w.api.CreateSecret(w.T.Context(), ticket); err != nil {
		w.T.Fatal(err)
	}
	if pod, err = w.api.CreatePod(w.T.Context(), pod); err != nil {
		w.T.Fatal(err)
	}
	return pod
}

func (w *podWorld) awaitTrouble(name, kind, words string) (pod kubeapi.Pod) {
	w.T.Helper()
	var last string
	defer func() { w.T.Log(name, last) }()
	w.await(name+" to be "+kind, func() bool {
		pod = w.pods[name]
		got, why := podspec.Trouble(pod)
		last = got + ": " + why
		return got == kind && strings.Contains(why, words)
	})
	return pod
}

func (w *podWorld) runs(pod kubeapi.Pod) bool {
	return slices.ContainsFunc(w.Processes(w.T), func(p Process) bool { return p.PodUID == pod.UID && p.Args[0] == "bash" })
}

const untilDeleted = "trap 'exit 1' TERM; sleep 1000 & wait"

func TestPodsInTrouble(t *testing.T) {
	t.Parallel()
	w := newPodWorld(t)
	container := func(fields string) string { return "spec: {containers: [{" + fields + "}]}" }
	w.start("big", container("resources: {requests: {cpu: 1000}}"), "true")
	w.start("absent", container("image: 'localhost/absent:1', imagePullPolicy: Never"), "true")
	w.start("hungry", container("resources: {limits: {memory: 32Mi}}"), "x=x; while :; do x=$x$x; done")
	w.start("crash", "", "echo it went wrong; exit 3")
	w.start("well", "", "test -s "+podspec.TicketDir+"/ticket && ! test -e /var/run/secrets/kubernetes.io && touch /work/a ~/a")
	evicted := w.start("evicted", "", untilDeleted)

	w.awaitTrouble("big", podspec.Pending, "Insufficient cpu")
	w.awaitTrouble("absent", podspec.ImagePull, "localhost/absent:1")
	w.awaitTrouble("hungry", podspec.OutOfMemory, "32Mi")
	if end, observed := podspec.Ended(w.awaitTrouble("crash", podspec.Crashed, "it went wrong")); !observed || end.ExitCode != 3 {
		t.Errorf("the end is %+v", end)
	}
	if _, observed := podspec.Ended(w.awaitTrouble("well", "", "")); !observed {
		w.await("the pod to succeed", func() bool { return w.pods["well"].Status.Phase == kubeapi.Succeeded })
	}

	w.Await("the pod to run", func() bool { return w.runs(evicted) })
	if _, err := w.api.CreatePod(t.Context(), kubeapi.Pod{Meta: kubeapi.Meta{Name: "evicted"}, Spec: evicted.Spec}); !kubeapi.IsConflict(err) || kubeapi.IsTemporary(err) {
		t.Errorf("a second pod of one name: %v", err)
	}
	if err := w.api.DeletePod(t.Context(), "evicted", "another-uid"); err != nil || w.Kubectl("get", "pod", "evicted", "-o", "jsonpath={.metadata.deletionTimestamp}") != "" {
		t.Errorf("deleting another pod of that name: %v", err)
	}
	eviction := `{"apiVersion":"policy/v1","kind":"Eviction","metadata":{"name":"evicted"}}`
	w.Run(eviction, "kubectl", "create", "--raw", "/api/v1/namespaces/"+w.Namespace+"/pods/evicted/eviction", "-f", "-")
	w.awaitTrouble("evicted", podspec.Evicted, "Eviction API")
	w.await("the pod to go", func() bool { return w.gone["evicted"] })
	if w.runs(evicted) {
		t.Error("the pod's process outlived it")
	}

	for _, right := range [][2]string{{"get", "secrets"}, {"list", "secrets"}, {"patch", "pods"}, {"list", "nodes"}} {
		if allowed, err := w.api.Can(t.Context(), right[0], right[1], ""); allowed || err != nil {
			t.Errorf("%v: %v, %v", right, allowed, err)
		}
	}
	token := w.Kubectl("create", "token", podspec.ControllerName)
	for _, text := range []string{"expired", token} {
		if err := os.WriteFile(w.tokenFile, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := w.api.DeleteSecret(t.Context(), "crash"); (err == nil) != (text == token) {
			t.Errorf("the client did not use the new token: %v", err)
		}
	}
}

// It also shows that each of the cluster's faults does what it says.
func TestAWatchOutlastsFaults(t *testing.T) {
	w := newPodWorld(t)
	pod := w.start("far", "spec: {nodeName: node2}", untilDeleted)
	w.await("the pod to run", func() bool { return w.pods["far"].Status.Phase == kubeapi.Running })

	restore := w.StopAPI(t)
	w.await("the watch to fail", func() bool { return w.failure != nil })
	if err := w.api.DeletePod(t.Context(), "absent", ""); !kubeapi.IsTemporary(err) {
		t.Errorf("with no API server: %v", err)
	}
	restore()
	w.await("the watch to resume", func() bool { return w.failure == nil })

	restore = w.CutNode(t, 2)
	if r := w.Try("", "timeout", "3", "kubectl", "-n", w.Namespace, "exec", "far", "--", "true"); r.Code == 0 || !w.runs(pod) {
		t.Errorf("a node that is cut off must run on, out of reach: %+v", r)
	}
	restore()

	restore = w.KillNode(t, 2)
	if w.runs(pod) {
		t.Error("a process outlived its node")
	}
	restore()
	w.awaitTrouble("far", podspec.NodeLost, "node2")
	if w.runs(pod) {
		t.Error("the pod ran again when its node came back")
	}
}
