package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/hub/uplink/uplinktest"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/olimpyx"
	"github.com/belay/belay/internal/model/run"
)

var faultSeed = flag.Uint64("fault-seed", 1, "the seed of TestNoMessageIsLostOrDoubled")

// The poster goes by what it was answered, and repeats a command that gave no answer.
const (
	poster = `for i in $(seq $2); do until [ -s sent$i ]; do olimpyx message --room $1 --body m$i > sent$i; done; done
		touch posted; sleep 1000`
	listener = `while :; do olimpyx wait --timeout-ms 5000 >> heard; done`
)

func (m *team) lastFacts(name string) run.Facts {
	runs, _ := m.state.Agent(name).Runs()
	return m.facts(name, len(runs))
}

// harass fails every few requests of an agent's, in turn in each way, and counts the kills.
func (m *team) harass(name string, g *uplinktest.Gateway, random *rand.Rand, killAt string) *atomic.Int32 {
	faults := []uplinktest.Fault{
		{Drop: true, Late: true}, {Status: 502, Late: true}, {Status: 429, RetryAfter: "1"}, {Drop: true}, {Status: 503},
	}
	random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	var kills atomic.Int32
	untilFault, untilKill := random.IntN(6), 1+random.IntN(3)
	g.Decide(func(r *http.Request) uplinktest.Fault {
		if strings.HasSuffix(r.URL.Path, killAt) && kills.Load() < 3 {
			if untilKill--; untilKill == 0 {
				untilKill = 2 + random.IntN(3)
				f := m.lastFacts(name)
				victim := []int{f.KeeperPID, f.PID}[kills.Load()%2]
				if slices.ContainsFunc(m.processes(), func(p process) bool { return p.PID == victim && p.Signal(syscall.SIGKILL) == nil }) {
					kills.Add(1)
				}
				return uplinktest.Fault{Drop: true, Late: true}
			}
		}
		if untilFault--; untilFault >= 0 {
			return uplinktest.Fault{}
		}
		untilFault, faults = 3+random.IntN(5), append(faults[1:], faults[0])
		return faults[0]
	})
	return &kills
}

func TestNoMessageIsLostOrDoubled(t *testing.T) {
	onHubs(t, []string{"A", "B", "served"}, func(m *team) {
		const messages = 16
		from, to := uplinktest.Interpose(m, m.identityDir("a")), uplinktest.Interpose(m, m.identityDir("b"))
		posterKills := m.harass("a", from, rand.New(rand.NewPCG(*faultSeed, 1)), "/messages")
		listenerKills := m.harass("b", to, rand.New(rand.NewPCG(*faultSeed, 2)), "/inbox/events")
		start := func(name string, command []string) {
			// It fails while the last run lives, and whenever its begin is hit.
			if f := m.lastFacts(name); f.State == "" || f.State == lifecycle.Ended {
				m.try(slices.Concat([]string{"spawn", name, "--no-wait"}, m.as(name), command)...)
			}
		}
		unheard := func() (n int) {
			for i := range messages {
				n += 1 - min(1, strings.Count(m.file("heard"), data[olimpyx.Message](m, m.file(fmt.Sprint("sent", i+1))).MessageID))
			}
			return n
		}
		for _, done := range []func() bool{func() bool { return m.has("sent8") }, func() bool { return m.has("posted") }, func() bool { return unheard() == 0 }} {
			m.eventually("every message to be posted and heard", func() bool {
				start("a", script(poster, m.room, fmt.Sprint(messages)))
				start("b", script(listener))
				return done()
			})
		}
		from.Decide(nil)
		to.Decide(nil)
		m.belay("shutdown", "--grace", "0")

		got := m.bodies(m.do("a", "read --room %s --limit 100", m.room))
		slices.Reverse(got)
		if want := strings.Fields(m.sh(fmt.Sprintf("seq -f m%%g %d", messages))); !slices.Equal(got, want) {
			m.Errorf("the room has %q", got)
		}
		if posterKills.Load() != 3 || listenerKills.Load() == 0 {
			m.Errorf("there were only %d and %d kills", posterKills.Load(), listenerKills.Load())
		}
	})
}
