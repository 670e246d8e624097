package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/daemon/cluster/podspec"
)

// reachScript says which of belay's things in its pod it can reach. Its argument is the controller's address.
const reachScript = `
try() { if eval "$2" >/dev/null 2>&1; then echo "reached $1"; else echo "denied $1"; fi; }
holder=$(cut -d' ' -f1 /proc/1/task/1/children)
try ticket 'cat /run/belay/ticket/ticket'
try ticket-by-proc 'cat /proc/1/root/run/belay/ticket/ticket'
try keys 'cat /run/belay/keys/*'
try environment 'cat /proc/1/environ'
try timer "readlink /proc/${holder:-1}/fd/3"
try signal 'kill -0 1'
try supervisor 'BELAY_STATE=/var/lib/belay/state belay stop other 2>&1 | grep "no agent"'
try controller "timeout 5 bash -c 'exec 3<>/dev/tcp/$0'"
try token 'ls /var/run/secrets/kubernetes.io'
`

// The same script runs in the sandbox and beside it, which shows that each try can succeed.
func TestAnAgentReachesNothingOfBelayInItsPod(t *testing.T) {
	t.Parallel()
	f := newQuietFleet(t, longLease)
	f.Env = append(f.Env, "SOME_KEY=value")
	ip := f.Kubectl("get", "service", podspec.ControllerName, "-o", "jsonpath={.spec.clusterIP}")
	address := fmt.Sprint(ip, "/", podspec.ControllerPort)
	f.belay("spawn", "dev", "--env", "SOME_KEY", "--", "bash", "-c", reachScript+"echo finished; exec fakeagent", address)
	var inside string
	f.Await("the script", func() bool {
		inside = f.belay("read", "dev")
		return strings.Contains(inside, "finished")
	})
	tries := strings.Count(reachScript, "\ntry ")
	if strings.Count(inside, "denied") != tries {
		t.Errorf("in the sandbox:\n%s", inside)
	}
	outside := f.Kubectl("exec", f.podsOf("dev")[0], "--", "bash", "-c", reachScript, address)
	if strings.Count(outside, "reached") != tries-1 || !strings.Contains(outside, "denied token") {
		t.Errorf("beside the sandbox, all but the token must be in reach:\n%s", outside)
	}
}
