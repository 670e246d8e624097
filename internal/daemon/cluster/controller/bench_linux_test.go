package controller

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime/pprof"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/base/rpc"
	"github.com/belay/belay/internal/daemon/cluster/podlink"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/statedir"
)

const (
	// childVariable makes the test's executable a controller, so that its CPU and memory can be told from the keepers'.
	childVariable = "BELAY_TEST_CONTROLLER"
	// profileVariable names a file for that controller's CPU profile.
	profileVariable = "BELAY_TEST_CONTROLLER_PROFILE"
	// rounds is how often each keeper renews its lease, sends a heartbeat, and reports two changes of state.
	rounds = 10
)

// serveForBenchmark listens on descriptor 3, and exits when its standard input ends.
func serveForBenchmark(dir statedir.Dir) {
	listener, err := net.FileListener(os.NewFile(3, "listener"))
	if path := os.Getenv(profileVariable); err == nil && path != "" {
		var profile *os.File
		if profile, err = os.Create(path); err == nil {
			err = pprof.StartCPUProfile(profile)
		}
	}
	go func() {
		_, _ = os.Stdin.Read(make([]byte, 1))
		pprof.StopCPUProfile()
		os.Exit(0)
	}()
	if err == nil {
		err = Serve(context.Background(), testConfig(dir, longLease, newScriptedCluster(), listener))
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

// A fleetCost is what a controller spends, less what it took to start.
type fleetCost struct{ cpuMillis, kilobytes, apiCalls float64 }

// BenchmarkSimulatedKeepers compares what each agent costs the controller in fleets of 100 and of 1,000. All of a fleet
// is live at once, on the real link and hub. Kubernetes is a stand-in that counts the requests.
func BenchmarkSimulatedKeepers(b *testing.B) {
	var small, large fleetCost
	for b.Loop() {
		small, large = costPerAgent(b, 100), costPerAgent(b, 1000)
	}
	for unit, values := range map[string][2]float64{
		"cpu-ms":    {small.cpuMillis, large.cpuMillis},
		"peak-KB":   {small.kilobytes, large.kilobytes},
		"api-calls": {small.apiCalls, large.apiCalls},
	} {
		b.ReportMetric(values[0], unit+"/agent@100")
		b.ReportMetric(values[1], unit+"/agent@1000")
		b.ReportMetric(values[1]/values[0], unit+"-ratio")
	}
}

func costPerAgent(b *testing.B, agents int) fleetCost {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(b).(*net.TCPListener)
	defer listener.Close()
	socket := must(listener.File())(b)
	defer socket.Close()
	r := &rig{t: b, dir: statedir.Dir(b.TempDir()), address: listener.Addr().String()}
	child := exec.Command(must(os.Executable())(b))
	child.Env = append(os.Environ(), childVariable+"="+string(r.dir), "GOGC=100")
	child.ExtraFiles, child.Stderr = []*os.File{socket}, os.Stderr
	input := must(child.StdinPipe())(b)
	if err := child.Start(); err != nil {
		b.Fatal(err)
	}
	defer func() { _ = errors.Join(input.Close(), child.Wait()) }()
	r.connect()
	runFleet(r, "warm", 5)
	before := r.spent(child.Process.Pid)
	runFleet(r, "agent", agents)
	after, n := r.spent(child.Process.Pid), float64(agents)
	return fleetCost{
		(after.cpuMillis - before.cpuMillis) / n, (after.kilobytes - before.kilobytes) / n, (after.apiCalls - before.apiCalls) / n,
	}
}

// spent waits until the controller has stopped calling Kubernetes, and returns its totals.
func (r *rig) spent(pid int) (total fleetCost) {
	for last := -1.0; total.apiCalls != last; time.Sleep(200 * time.Millisecond) {
		last = total.apiCalls
		total.apiCalls = float64(must(api.ClusterInfo.Call(r.t.Context(), r.conn, rpc.None{}))(r.t).APICalls)
	}
	field := func(text string, n int) float64 { return must(strconv.ParseFloat(strings.Fields(text)[n], 64))(r.t) }
	_, stat, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)))(r.t)), ") ")
	_, peak, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))(r.t)), "VmHWM:")
	total.cpuMillis = (field(stat, 11) + field(stat, 12)) * 10
	total.kilobytes = field(peak, 0)
	return total
}

func runFleet(r *rig, prefix string, agents int) {
	keepers := make([]*simKeeper, agents)
	each := func(step func(i int) error) {
		var group errgroup.Group
		group.SetLimit(8)
		for i := range keepers {
			group.Go(func() error { return step(i) })
		}
		if err := group.Wait(); err != nil {
			r.t.Fatal(err)
		}
	}
	each(func(i int) error {
		st, err := r.trySpawn(request(fmt.Sprint(prefix, "-", i)))
		if err != nil {
			return err
		}
		keepers[i] = r.keeperOf(st)
		if err := keepers[i].boot(); err != nil {
			return err
		}
		go keepers[i].holdPoll()
		return nil
	})
	for range rounds {
		each(func(i int) error {
			k := keepers[i]
			return errors.Join(k.renew(), k.heartbeat(),
				k.record(run.Observed{State: lifecycle.Working}), k.record(run.Observed{State: lifecycle.Idle}))
		})
	}
	each(func(i int) error {
		if err := keepers[i].finish(exited); err != nil {
			return err
		}
		until := api.WaitParams{Target: api.Target{Name: keepers[i].facts.Name}, Until: []lifecycle.State{lifecycle.Ended}}
		_, err := api.Wait.Call(r.t.Context(), r.conn, until)
		return err
	})
}

// holdPoll waits for the inbox once, as every keeper always does.
func (k *simKeeper) holdPoll() {
	header := http.Header{"Authorization": {"Bearer " + *k.session.Token}, "Prefer": {"wait=25"}}
	uri := "/v1/inbox/events?after_cursor=" + k.session.InboxCursor
	_, _ = podlink.CallHub.Call(k.ctx, k.conn, podlink.HubRequest{Method: http.MethodGet, URI: uri, Header: header})
}
