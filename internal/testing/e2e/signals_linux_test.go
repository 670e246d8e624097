package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/hub/uplink/uplinktest"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/fakes/fakehub"
	"github.com/belay/belay/internal/testing/testenv"
	"github.com/belay/belay/participant"
)

// lose has the hub take a's access away.
func (m *team) lose(reason lifecycle.Reason) {
	switch {
	case reason == lifecycle.Superseded:
		for i := range 3 {
			_, err := participant.Begin(context.Background(), m.identity("a"), participant.Options{Record: m.path(fmt.Sprint("session", i)), Cursor: m.path("cursor")})
			m.must(err)
		}
	case m.server == nil:
		m.belay("owner", map[lifecycle.Reason]string{lifecycle.StopRequested: "stop", lifecycle.AgentRevoked: "revoke", lifecycle.Restricted: "restrict"}[reason], "a")
	default:
		map[lifecycle.Reason]func(string){
			lifecycle.StopRequested: m.server.Stop, lifecycle.AgentRevoked: m.server.Revoke, lifecycle.Restricted: m.server.Restrict,
		}[reason](m.id("a"))
	}
}

// ignorer holds a connection open. Told to stop, it tries every way out, and then carries on.
const ignorer = `trap "" TERM INT HUP
	echo "editing cart.go"
	(curl -sN --noproxy '' "http://$1/held" > held; touch cut) &
	olimpyx rooms > /dev/null
	olimpyx listen > heard
	until [ -e cut ]; do sleep 0.1; done
	curl -s --noproxy '' "http://$1/proxied"; curl -s -p --noproxy '' "http://$1/tunnelled"
	olimpyx message --room "$2" --body "still here" 2> refused
	touch tried
	shift 2; exec "$@"`

func TestEachSignalStopsAnAgentThatIgnoresIt(t *testing.T) {
	testenv.Program(t, "curl")
	t.Parallel()
	// Each case waits out the grace, so all run at once.
	for _, kind := range []string{"B", "embedded"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			var checks []func()
			for _, reason := range []lifecycle.Reason{lifecycle.StopRequested, lifecycle.AgentRevoked, lifecycle.Restricted, lifecycle.Superseded} {
				checks = append(checks, newTeam(t, kind).stopIgnorer(reason))
			}
			for _, check := range checks {
				check()
			}
		})
	}
}

func (m *team) stopIgnorer(reason lifecycle.Reason) (check func()) {
	outside := m.site(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "open")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	before := m.spawn("a", m.as("a"), []string{"--restart", "always"}, m.policy(fmt.Sprintf("[network]\nallow = [%q]", outside.address)),
		script(ignorer, slices.Concat([]string{outside.address, m.room}, m.fakeHere("-stubborn", "-ignore-term"))...))
	m.eventually("it to be connected and listening", func() bool { return m.file("held") != "" && m.has("heard") })
	m.lose(reason)
	return func() {
		st := m.waitFor("a", "ended")
		if st.EndReason != reason || st.Generation != before.Generation || !st.RestartAt.IsZero() || !st.TreeGone || len(m.tree()) > 0 || !m.has("tried") {
			m.Fatalf("after %s the run is %+v", reason, st)
		}
		m.checkAsked(outside, "GET /held")
		if h := decode[heard](m.world, m.file("heard")); h.Status != "error" || h.Error.Code != string(reason) || m.file("refused") == "" {
			m.Errorf("after %s it heard %+v", reason, h)
		}
		m.contains(m.belay("status", "a"), string(reason)+" at ", "editing cart.go", "GET /v1/rooms")
		m.contains(m.belay("events", "a"), "cut off by "+string(reason))

		m.belay("shutdown")
		if st := m.status("a"); st.State != lifecycle.Ended || st.Generation != before.Generation || !st.RestartAt.IsZero() {
			m.Errorf("after %s a new supervisor has %+v", reason, st)
		}
		r := m.try(slices.Concat([]string{"run", "--name", "a"}, m.as("a"), script("touch again"))...)
		if barred := reason == lifecycle.AgentRevoked || reason == lifecycle.Restricted; m.has("again") == barred || barred && r.code != 123 {
			m.Errorf("after %s an operator's run gave %+v", reason, r)
		}
	}
}

func TestASignalReachesAnAgentWithNoSession(t *testing.T) {
	t.Parallel()
	for kind, reason := range map[string]lifecycle.Reason{"A": lifecycle.StopRequested, "B": lifecycle.Restricted} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			m := newTeam(t, kind)
			m.spawn("a", m.as("a"), []string{"--no-wait", "--restart", "always"}, script(`while sleep 1; do :; done & kill -STOP $$`))
			m.eventually("its session to be ended", func() bool { return m.lastFacts("a").SessionState == run.SessionEnded })
			m.lose(reason)
			st := m.waitFor("a", "ended")
			if st.EndReason != reason || !st.RestartAt.IsZero() || !st.TreeGone || st.Halted == nil || st.Halted.State != lifecycle.Stalled {
				t.Errorf("the run is %+v", st)
			}
		})
	}
}

// A whole run would take the embedded hub's 30 s between heartbeats to lose its session.
func TestTheEmbeddedHubTellsOfAStopWithNoSession(t *testing.T) {
	onHubs(t, []string{"embedded"}, func(m *team) {
		m.spawn("b", m.fake())
		id, answer := m.identity("a"), make(chan error, 1)
		check := func(wait time.Duration) error {
			return participant.CheckAccess(context.Background(), id, participant.Options{Cursor: m.state.Agent("a").Cursor()}, wait)
		}
		go func() { answer <- check(30 * time.Second) }()
		m.belay("owner", "message", "no stop")
		m.belay("owner", "stop", "a")
		if err := <-answer; participant.SignalOf(err) != participant.StopRequested {
			m.Errorf("the held check gave %v", err)
		}
		m.do("a", "status")
		m.must(check(0))
	})
}

func TestAFirstBeginOutlastsABusyHub(t *testing.T) {
	onHubs(t, []string{"A"}, func(m *team) {
		gateway := uplinktest.Interpose(m, m.identityDir("a"))
		gateway.Script(uplinktest.Fault{Status: 503}, uplinktest.Fault{Status: 429, RetryAfter: "1"})
		m.do("a", "status")
		gateway.Script(uplinktest.Fault{Status: 429, RetryAfter: "3600"})
		m.fails(m.tryAs("a", "status"), 125, "429")
	})
}

func TestACallOutlastsAnExpiredSession(t *testing.T) {
	onHubs(t, realHubs, func(m *team) {
		before := m.spawn("a", m.as("a"), script(`olimpyx listen > heard; exec "$@"`, m.fakeHere()...))
		m.server.Expire(m.id("a"))
		m.eventually("a new session", func() bool { return m.status("a").SessionID != before.SessionID })
		sent := m.post("after the expiry")
		m.eventually("the listener to hear it", func() bool { return strings.Contains(m.file("heard"), sent) })
		if st := m.status("a"); st.PID != before.PID {
			m.Errorf("the run is %+v", st)
		}
	})
}

func TestA401OnBeginIsFinal(t *testing.T) {
	onHubs(t, []string{"A"}, func(m *team) {
		gateway, begins := uplinktest.Interpose(m, m.identityDir("a")), make(chan bool, 10)
		m.spawn("a", m.as("a"), []string{"--restart", "always"}, m.fake())
		gateway.Decide(func(r *http.Request) uplinktest.Fault {
			if r.URL.Path == "/v1/sessions" {
				begins <- true
			}
			return uplinktest.Fault{Status: http.StatusUnauthorized}
		})
		if st := m.waitFor("a", "ended"); st.EndReason != lifecycle.AgentRevoked || !st.RestartAt.IsZero() || len(begins) != 1 {
			m.Errorf("after %d begins the run is %+v", len(begins), st)
		}
	})
}

func TestAnOutageEndsTheRunOnlyIfThePolicySays(t *testing.T) {
	onHubs(t, []string{"A"}, func(m *team) {
		m.spawn("a", m.as("a"), []string{"--restart", "always"}, m.policy("[limits]\nhub_outage = '3s'"), m.fake())
		b := m.spawn("b", m.as("b"), m.fake())
		m.server.SetDown(true)
		st := m.waitFor("a", "ended")
		if m.contains(st.Error, "hub_outage"); st.EndReason != lifecycle.Timeout || !st.RestartAt.IsZero() {
			m.Errorf("the run is %+v", st)
		}
		m.server.SetDown(false)
		m.server.Say(m.room, "the hub is back")
		if m.awaitPrompt("the hub is back"); m.status("b").PID != b.PID {
			m.Errorf("with no limit the run is %+v", m.status("b"))
		}
	})
}

// BenchmarkStopToEffect times an owner's stop of an agent that has an open connection and
// four stubborn descendants, and leaves on SIGTERM. From the hub's own note of the stop, it
// reports the cut of the connection, as its far end sees it, and the end of the whole tree.
func BenchmarkStopToEffect(b *testing.B) {
	testenv.Program(b, "curl")
	for _, kind := range []string{"embedded", "http"} {
		b.Run(kind, func(b *testing.B) {
			m := &team{world: newWorld(b)}
			h, stop := m.embeddedHub(), func() { m.belay("owner", "stop", "a") }
			if kind == "http" {
				h = m.realHub(fakehub.Options{})
				stop = func() { h.server.Stop(h.agentID) }
			}
			moments := make(chan time.Time, 2)
			outside := m.site(func(_ http.ResponseWriter, r *http.Request) {
				moments <- time.Now()
				<-r.Context().Done()
				moments <- time.Now()
			})
			agent := script(`(trap "" TERM; curl -s --noproxy '' "http://$1") & shift; exec "$@"`, append([]string{outside.address}, m.fakeHere("-stubborn")...)...)
			var cuts, ends []time.Duration
			for b.Loop() {
				st := m.spawn("a", h.flags, m.policy(fmt.Sprintf("[network]\nallow = [%q]", outside.address)), agent)
				<-moments
				gone := m.whenGone(slices.DeleteFunc(m.tree(), func(p process) bool { return p.PID == st.KeeperPID }))
				time.Sleep(100 * time.Millisecond) // so that the machine is quiet again
				stop()
				cut, end := <-moments, gone()
				m.waitFor("a", "ended")
				for _, s := range h.sessions() {
					if s.ID == st.SessionID {
						cuts, ends = append(cuts, cut.Sub(s.EndedAt)), append(ends, end.Sub(s.EndedAt))
					}
				}
			}
			slices.Sort(ends)
			b.ReportMetric(float64(25*time.Second)/float64(reportTimes(b, cuts)), "x-sooner-than-a-25s-cycle")
			b.ReportMetric(ends[len(ends)/2].Seconds()*1000, "gone-median-ms")
			b.ReportMetric(ends[len(ends)-1].Seconds()*1000, "gone-worst-ms")
		})
	}
}

// whenGone watches processes, and returns what waits for the moment at which the last has died.
func (w *world) whenGone(tree []process) func() time.Time {
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	gone := make(chan time.Time, 1)
	go func() {
		defer cancel()
		for _, p := range tree {
			if err := p.Wait(ctx); err != nil {
				w.Error(err)
			}
		}
		gone <- time.Now()
	}()
	return func() time.Time { return <-gone }
}

// Until the edit, the keeper's poll is held for minutes.
func TestAnOutageLimitCanBeAddedToAQuietRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.shell("").edit("limits.hub_outage = '3s'", settled)
	release := w.debug(w.overview().SupervisorPID) // a keeper would resume a supervisor that was only suspended
	defer release()
	w.eventually("the run to end", func() bool { return w.facts("dev", 1).Ended != nil })
	w.contains(w.facts("dev", 1).Error, "hub_outage")
}
