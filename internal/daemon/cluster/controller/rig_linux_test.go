package controller

import (
	"context"
	"crypto/rand"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/base/unixsock"
	"github.com/belay/belay/internal/daemon/cluster/kubeapi"
	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/testing/testenv"
	"github.com/belay/belay/policies"
)

// A scriptedCluster stands in for the API server, so that a test can say what it reports, and when.
// The tests in internal/testing/cluster have the real one.
type scriptedCluster struct {
	calls atomic.Int64

	mu      sync.Mutex
	pods    map[string]kubeapi.Pod
	secrets map[string]kubeapi.Secret
	watcher *kubeapi.PodHandler
	// refusal, if set, is the answer to every request.
	refusal error
}

func newScriptedCluster() *scriptedCluster {
	return &scriptedCluster{pods: map[string]kubeapi.Pod{}, secrets: map[string]kubeapi.Secret{}}
}

func (k *scriptedCluster) locked(do func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	do()
}

func (k *scriptedCluster) request(do func()) (err error) {
	k.calls.Add(1)
	k.locked(func() {
		if err = k.refusal; err == nil {
			do()
		}
	})
	return err
}

func (k *scriptedCluster) set(pod kubeapi.Pod) {
	k.pods[pod.Name] = pod
	if k.watcher != nil {
		k.watcher.Changed(pod)
	}
}

func (k *scriptedCluster) drop(name string) {
	pod, found := k.pods[name]
	delete(k.pods, name)
	if found && k.watcher != nil {
		k.watcher.Gone(pod)
	}
}

func (k *scriptedCluster) edit(name string, change func(*kubeapi.Pod)) {
	k.locked(func() {
		pod := k.pods[name]
		change(&pod)
		k.set(pod)
	})
}

func (k *scriptedCluster) names() (pods, secrets []string) {
	k.locked(func() { pods, secrets = slices.Sorted(maps.Keys(k.pods)), slices.Sorted(maps.Keys(k.secrets)) })
	return pods, secrets
}

func (k *scriptedCluster) CreatePod(_ context.Context, pod kubeapi.Pod) (kubeapi.Pod, error) {
	return pod, k.request(func() {
		if _, exists := k.pods[pod.Name]; !exists {
			pod.UID, pod.Spec.NodeName, pod.Status.Phase = rand.Text(), "node1", kubeapi.Running
			k.set(pod)
		}
	})
}

func (k *scriptedCluster) DeletePod(_ context.Context, name, _ string) error {
	return k.request(func() { k.drop(name) })
}

func (k *scriptedCluster) CreateSecret(_ context.Context, s kubeapi.Secret) error {
	return k.request(func() { k.secrets[s.Name] = s })
}

func (k *scriptedCluster) DeleteSecret(_ context.Context, name string) error {
	return k.request(func() { delete(k.secrets, name) })
}

func (k *scriptedCluster) WatchPods(ctx context.Context, _ string, h kubeapi.PodHandler) {
	k.calls.Add(1)
	k.locked(func() {
		k.watcher = &h
		for _, pod := range k.pods {
			h.Changed(pod)
		}
		h.Synced()
	})
	<-ctx.Done()
	k.locked(func() { k.watcher = nil })
}

func (k *scriptedCluster) Calls() int64 { return k.calls.Load() }

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func testConfig(dir statedir.Dir, lease time.Duration, k Kubernetes, listener net.Listener) Config {
	return Config{
		Dir: dir, API: k, Listener: listener,
		Cluster: podspec.Config{Namespace: "test", Image: "belay", Level: podspec.LevelLandlock, Lease: lease},
		Address: func(context.Context) (string, error) { return listener.Addr().String(), nil },
	}
}

// A rig is a controller, and an operator's connection to it.
type rig struct {
	t       testing.TB
	dir     statedir.Dir
	lease   time.Duration
	cluster *scriptedCluster
	address string
	conn    *rpc.Conn
	keys    *podlink.Keys
	// halt returns when the controller has exited.
	halt func()
}

func newRig(t testing.TB, lease time.Duration) *rig {
	r := &rig{t: t, dir: statedir.Dir(t.TempDir()), lease: lease, cluster: newScriptedCluster()}
	r.start()
	return r
}

func (r *rig) start() {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(r.t)
	r.address = listener.Addr().String()
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- Serve(ctx, testConfig(r.dir, r.lease, r.cluster, listener)) }()
	r.halt = sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			r.t.Error(err)
		}
	})
	r.t.Cleanup(r.halt)
	r.connect()
}

func (r *rig) connect() {
	testenv.Eventually(r.t, "the controller's socket", func() bool {
		socket, err := unixsock.Dial(r.t.Context(), r.dir.Socket())
		if err == nil {
			r.conn = rpc.NewConn(socket, nil)
		}
		return err == nil
	})
	r.t.Cleanup(r.conn.Close)
	r.keys = must(podlink.LoadKeys(filepath.Join(r.dir.Cluster(), "link.key")))(r.t)
}

func request(name string) api.PodRequest {
	return api.PodRequest{Pod: spec.Pod{Request: spec.Request{Name: name, Command: []string{"sh"}, Rules: new(policies.Default())}}}
}

func (r *rig) trySpawn(q api.PodRequest) (run.Status, error) {
	settings, err := api.PreparePod.Call(r.t.Context(), r.conn, q)
	if err != nil {
		return run.Status{}, err
	}
	params := api.SpawnParams{Request: rand.Text(), Recipe: settings, Consented: true, NoWait: true}
	return api.Spawn.Call(r.t.Context(), r.conn, params)
}

// spawn returns once Kubernetes has the run's pod.
func (r *rig) spawn(q api.PodRequest) run.Status {
	r.t.Helper()
	must(r.trySpawn(q))(r.t)
	return r.await(q.Request.Name, "its pod", func(st run.Status) bool { return st.Node != "" })
}

func (r *rig) status(name string) run.Status {
	r.t.Helper()
	return must(api.Status.Call(r.t.Context(), r.conn, api.Target{Name: name}))(r.t).Agents[0]
}

func (r *rig) await(name, what string, holds func(run.Status) bool) (st run.Status) {
	r.t.Helper()
	testenv.Eventually(r.t, name+": "+what, func() bool {
		st = r.status(name)
		return holds(st)
	})
	return st
}

func (r *rig) awaitEnd(name string) run.Status {
	r.t.Helper()
	return r.await(name, "its end", func(st run.Status) bool { return st.State == lifecycle.Ended })
}

func (r *rig) awaitEmptyCluster() {
	r.t.Helper()
	testenv.Eventually(r.t, "the pods and their tickets to go", func() bool {
		pods, secrets := r.cluster.names()
		return len(pods)+len(secrets) == 0
	})
}

func TestMain(m *testing.M) {
	if dir := os.Getenv(childVariable); dir != "" {
		serveForBenchmark(statedir.Dir(dir))
	}
	m.Run()
}
