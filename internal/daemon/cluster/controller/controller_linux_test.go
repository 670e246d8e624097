package controller

import (
	"errors"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/cluster/kubeapi"
	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/internal/daemon/cluster/podspec"
	"github.com/belay/belay/internal/daemon/receipt"
	"github.com/belay/belay/internal/daemon/server"
	"github.com/belay/belay/internal/hub/hubserver"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/costs"
	"github.com/belay/belay/internal/testing/testenv"
)

// A lease that no test outlasts.
const longLease = time.Hour

func restartingDev() api.PodRequest {
	q := request("dev")
	q.Request.Restart = string(lifecycle.OnFailure)
	return q
}

func terminated(reason string) func(*kubeapi.Pod) {
	return func(pod *kubeapi.Pod) {
		end := &kubeapi.Terminated{ExitCode: 137, Reason: reason, At: time.Now()}
		pod.Status.Phase = kubeapi.Failed
		pod.Status.Containers = []kubeapi.ContainerStatus{{Name: podspec.ContainerName, State: kubeapi.ContainerState{Terminated: end}}}
	}
}

func (r *rig) liveSessions() (live int) {
	hub := must(hubserver.Open(r.dir.HubStore()))(r.t)
	defer hub.Close()
	for _, s := range must(hub.Sessions(r.t.Context()))(r.t) {
		if s.Live {
			live++
		}
	}
	return live
}

func (r *rig) checkReceipts(name string) {
	r.t.Helper()
	key := must(api.ClusterInfo.Call(r.t.Context(), r.conn, rpc.None{}))(r.t).PublicKey
	checked, err := receipt.Verify(r.dir.Agent(name).Run(1), receipt.Trust{key}, false)
	if err != nil || !checked.Ended || checked.Agent != name {
		r.t.Errorf("the receipts of %s: %+v, %v", name, checked, err)
	}
}

func TestARunOutlivesItsPodAndARestartOfTheController(t *testing.T) {
	t.Parallel()
	r := newRig(t, longLease)
	k := r.running(request("dev"))
	call := run.TokensUsed{Usage: run.Usage{Input: 5}, Call: run.Spend{{Model: "m", Input: 5}}}
	if err := k.record(call); err != nil {
		t.Fatal(err)
	}
	r.halt()
	if err := server.Serve(t.Context(), string(r.dir), true); err == nil {
		t.Error("an ordinary supervisor took the controller's runs over")
	}
	r.start()
	if st := r.status("dev"); st.State != lifecycle.Idle || st.Node != "node1" || st.Tokens.Input != 5 {
		t.Errorf("after the restart: %+v", st)
	}
	twin := r.keeperOf(r.status("dev"))
	if err := twin.dial(); !errors.Is(err, podlink.ErrRefused) {
		t.Errorf("a second process with the same ticket got %v", err)
	}
	k.ticket.Address = r.address
	call.Input = 10
	if err := errors.Join(k.dial(), k.heartbeat(), k.record(call), k.finish(exited)); err != nil {
		t.Fatal(err)
	}
	if st := r.awaitEnd("dev"); st.Outcome != run.Done || st.Missing != "" || st.SessionState != run.SessionEnded {
		t.Errorf("at the end: %+v", st)
	}
	booked := 0
	if err := costs.Of(r.dir).Read(time.Time{}, func(costs.Entry) { booked++ }); err != nil || booked != 2 {
		t.Errorf("%d calls were booked: %v", booked, err)
	}
	r.checkReceipts("dev")
	r.awaitEmptyCluster()
	if err := k.dial(); !errors.Is(err, podlink.ErrRefused) {
		t.Errorf("the ticket of a run that is over got %v", err)
	}
	r.halt()
	r.start()
	if st := r.awaitEnd("dev"); st.Outcome != run.Done || st.Pod == "" {
		t.Errorf("an ended run after a restart: %+v", st)
	}
}

func TestASuccessorWaitsForTheLease(t *testing.T) {
	t.Parallel()
	r := newRig(t, 5*time.Second)
	first := r.spawn(restartingDev())
	k := r.keeperOf(first)
	sent := time.Now()
	if err := k.dial(); err != nil {
		t.Fatal(err)
	}
	r.cluster.locked(func() { r.cluster.drop(first.Pod) })
	next := r.await("dev", "a successor", func(st run.Status) bool { return st.Generation == 2 })
	if early := sent.Add(r.lease).Sub(next.StartedAt); early > 0 {
		t.Errorf("the successor was placed %s before the lease was over", early)
	}
	_, f, err := (&controller{}).Load(r.dir.Agent("dev").Run(1))
	if err != nil || f.EndReason != lifecycle.Killed || !strings.Contains(f.Error, "lease has run out") || f.Missing == "" {
		t.Errorf("the first run: %+v, %v", f.Status, err)
	}
	r.checkReceipts("dev")
}

func TestOnlyAnObservedEndEndsARunEarly(t *testing.T) {
	t.Parallel()
	for name, claim := range map[string]func(*scriptedCluster, string){
		"gone":    func(k *scriptedCluster, pod string) { k.locked(func() { k.drop(pod) }) },
		"leaving": func(k *scriptedCluster, pod string) { k.edit(pod, func(p *kubeapi.Pod) { p.Deleted = time.Now() }) },
		"failed":  func(k *scriptedCluster, pod string) { k.edit(pod, terminated("ContainerStatusUnknown")) },
		"another pod of its name": func(k *scriptedCluster, pod string) {
			k.edit(pod, func(p *kubeapi.Pod) { p.UID = "another" })
			k.edit(pod, terminated("Error"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, longLease)
			k := r.running(restartingDev())
			claim(r.cluster, k.ticket.Pod)
			if order := <-k.stops; !order.Killed || order.Grace != 0 {
				t.Errorf("the pod was told %+v", order)
			}
			testenv.Eventually(t, "the session to end", func() bool { return r.liveSessions() == 0 })
			if k.renew() == nil || k.begin() == nil {
				t.Error("the pod still gets a lease or a session")
			}
			if st := r.status("dev"); st.State == lifecycle.Ended || st.Generation != 1 {
				t.Fatalf("Kubernetes was believed: %+v", st)
			}
			// The pod can still hand in its records, and its own word counts.
			if err := k.finish(run.Ended{Reason: lifecycle.Killed, ExitCode: new(137), TreeGone: true}); err != nil {
				t.Fatal(err)
			}
			r.await("dev", "a successor", func(st run.Status) bool { return st.Generation == 2 })
		})
	}
}

func TestWhatAKilledPodTookIsMarkedAsMissing(t *testing.T) {
	t.Parallel()
	r := newRig(t, longLease)
	k := r.running(request("dev"))
	torn := podlink.Piece{Path: firstSegment, Offset: k.size, Data: []byte(`{"v":1,"se`)}
	must(podlink.Append.Call(t.Context(), k.conn, torn))(t)
	r.cluster.edit(k.ticket.Pod, terminated("OOMKilled"))
	st := r.awaitEnd("dev")
	if st.Detail != podspec.OutOfMemory || !strings.Contains(st.Error, "memory") || !strings.Contains(st.Missing, "after") ||
		st.SessionState != run.SessionEnded || r.liveSessions() != 0 {
		t.Errorf("%+v", st)
	}
	r.checkReceipts("dev")
	closing := must(os.ReadFile(r.dir.Agent("dev").Run(1).ClosingReceipt()))(t)
	if !strings.Contains(string(closing), st.Missing) {
		t.Errorf("the receipt does not say what is missing:\n%s", closing)
	}
	r.awaitEmptyCluster()
}

func TestAnEndedRunShowsItsLastScreenAndNotTheLastOneShown(t *testing.T) {
	t.Parallel()
	r := newRig(t, longLease)
	k := r.running(request("dev"))
	shown := api.ScreenUpdate{Screen: adapters.Screen{Lines: []string{"working"}}, Order: 1}
	k.screen = api.ScreenUpdate{Screen: adapters.Screen{Lines: []string{"made it"}}, Order: 2}
	if err := errors.Join(podlink.Show.Notify(k.conn, shown), k.finish(exited)); err != nil {
		t.Fatal(err)
	}
	r.awaitEnd("dev")
	if got := must(api.Read.Call(t.Context(), r.conn, api.Target{Name: "dev"}))(t); got.Text() != k.screen.Screen.Text() {
		t.Errorf("the screen is %q", got.Lines)
	}
}

func TestPodsThatNeverStart(t *testing.T) {
	t.Parallel()
	r := newRig(t, longLease)
	r.cluster.locked(func() { r.cluster.refusal = errors.New("connection refused") })
	must(r.trySpawn(request("late")))(t)
	r.await("late", "the cause", func(st run.Status) bool {
		return st.Detail == podspec.Pending && strings.Contains(st.PodTrouble, "connection refused")
	})
	r.halt()
	r.cluster.locked(func() {
		r.cluster.refusal = nil
		r.cluster.set(kubeapi.Pod{Meta: kubeapi.Meta{Name: "stray"}})
	})
	r.start()
	k := r.keeperOf(r.await("late", "its pod", func(st run.Status) bool { return st.Node != "" }))
	if st := must(api.Stop.Call(t.Context(), r.conn, api.StopParams{Target: api.Target{Name: "late"}}))(t); st.EndReason != lifecycle.Stopped {
		t.Errorf("after a stop: %+v", st)
	}
	if err := k.dial(); !errors.Is(err, podlink.ErrRefused) {
		t.Errorf("a pod that started after the stop got %v", err)
	}
	r.checkReceipts("late")
	r.awaitEmptyCluster()

	r.cluster.locked(func() {
		r.cluster.refusal = &kubeapi.Error{Code: http.StatusForbidden, Message: "violates PodSecurity"}
	})
	settings := must(api.PreparePod.Call(t.Context(), r.conn, request("refused")))(t)
	st := must(api.Spawn.Call(t.Context(), r.conn, api.SpawnParams{Recipe: settings, Consented: true}))(t)
	if st.EndReason != lifecycle.LaunchFailed || !strings.Contains(st.Error, "violates PodSecurity") {
		t.Errorf("a pod that is refused: %+v", st)
	}
}

func TestAPodActsOnlyForItsOwnRun(t *testing.T) {
	t.Parallel()
	r := newRig(t, longLease)
	other := r.spawn(request("other"))
	k := r.running(request("dev"))

	borrowed := r.keeperOf(other)
	borrowed.ticket.Token = k.ticket.Token
	if err := borrowed.dial(); !errors.Is(err, rpc.ErrLost) {
		t.Errorf("the token of another pod got %v", err)
	}
	misled := r.keeperOf(other)
	misled.ticket.Key = must(podlink.LoadKeys(t.TempDir()+"/key"))(t).Ticket("", "").Key
	if err := misled.dial(); err == nil || !strings.Contains(err.Error(), "controller's key") {
		t.Errorf("a controller with another key got %v", err)
	}
	twin := r.keeperOf(other)
	if err := r.keeperOf(other).dial(); err != nil || twin.dial() == nil {
		t.Fatalf("the first process got %v, and the second must be refused", err)
	}
	if _, err := podlink.TakeOrder.Call(t.Context(), twin.conn, rpc.None{}); !errors.Is(err, podlink.ErrRefused) {
		t.Errorf("a process that does not hold the run got %v", err)
	}
	if _, err := api.Status.Call(t.Context(), k.conn, api.Target{}); !errors.Is(err, rpc.ErrNoMethod) {
		t.Errorf("an operator's call got %v", err)
	}
	wide := api.AgentCall{Relayed: api.Relayed{Method: string(api.Status), Params: []byte("{}")}}
	wide.Policy = k.order.Recipe.Policy
	wide.Policy.Manage.Tools = []string{"status"}
	if _, err := api.AsAgent.Call(t.Context(), k.conn, wide); err == nil || !strings.Contains(err.Error(), "does not grant") {
		t.Errorf("a call with a policy of the pod's choosing got %v", err)
	}
	for _, path := range []string{"placement.json", "boot-receipt.json", "../2/recipe.json", "artifacts/../held", firstSegment} {
		if k.store(path, []byte("{}")) == nil {
			t.Errorf("the pod wrote %s", path)
		}
	}
	for _, recipe := range []string{`{"name":"other"}`, `{"name":"dev","signing_key":"/key"}`} {
		if k.store("recipe.json", []byte(recipe)) == nil {
			t.Errorf("the pod wrote the settings %s", recipe)
		}
	}
	facts := k.facts
	facts.Name, facts.KeeperPID, facts.State = "other", 1, lifecycle.Ended
	must(rpc.Method[run.Facts, rpc.None](podlink.Report).Call(t.Context(), k.conn, facts))(t)
	if st := r.status("dev"); st.Name != "dev" || st.KeeperPID != 0 || st.State != lifecycle.Idle {
		t.Errorf("the pod's facts were taken as they came: %+v", st)
	}
	if err := k.record(run.Created{Name: "other"}); err == nil || k.renew() == nil {
		t.Errorf("a trace of another agent got %v, and must cost the lease", err)
	}
	r.cluster.edit(k.ticket.Pod, terminated("Error"))
	r.awaitEnd("dev")
	r.checkReceipts("dev")
}
