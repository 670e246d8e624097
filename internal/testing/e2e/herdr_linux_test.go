package e2e

import (
	"os"
	"slices"
	"testing"

	"github.com/belay/belay/internal/testing/fakes/herdr"
)

// inHerdr makes the world's commands run as if in a pane of server.
func (w *world) inHerdr(server *herdr.Server) {
	w.herdr = server
	w.Cleanup(func() { w.try("shutdown", "--grace", "0") })
	w.env = append(w.env, "HERDR_ENV=1", "HERDR_SOCKET_PATH="+server.Socket)
}

// awaitTab waits for a tab with this agent and word in the sidebar.
func (w *world) awaitTab(tab, agent, state string) {
	w.Helper()
	w.eventually("the tab "+tab+" to be "+state, func() bool {
		return slices.ContainsFunc(w.herdr.Panes(), func(p herdr.Pane) bool {
			return p.Tab == tab && p.Agent == agent && p.State == state
		})
	})
}

func TestHerdr(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.inHerdr(herdr.Start(t))
	mine := w.herdr.NewWorkspace("mine")
	st := w.spawn("a", w.fake("-stubborn"))
	if st.Substrate != "herdr" || st.Tier != 3 {
		t.Fatalf("inside herdr, auto gave %s at tier %d", st.Substrate, st.Tier)
	}
	w.awaitTab("a", "a", "idle")

	// A new supervisor does not take a running agent for a restored shell.
	w.killSupervisor()
	w.spawn("b", w.fake())
	w.awaitTab("a", "a", "idle")

	w.herdr.Move(st.Pane, mine, "moved")
	w.herdr.Handoff()
	w.awaitTab("moved", "a", "idle")
	w.belay("send", "a", "hello")
	w.belay("stop", "b", "--grace", "0")
	w.eventually("b's tab to close, or to be marked", func() bool {
		return !slices.ContainsFunc(w.herdr.Panes(), func(p herdr.Pane) bool { return p.Tab == "b" })
	})

	w.herdr.Restart() // the pane comes back as a shell
	w.waitFor("a", "ended")
	w.fails(w.try("send", "a", "touch typed-at-a-shell"), 1, "ended")
	w.checkPrompts("hello")
	w.checkOver(w.embeddedHub())
}

func TestHerdrOfAnUnknownProtocol(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.inHerdr(herdr.StartStandIn(t))
	w.herdr.StandIn.SetProtocol(99)
	r := w.try(slices.Concat([]string{"spawn", "a"}, w.fake())...)
	if w.contains(r.stderr, "(protocol 99): belay does not know its protocol", "upgrade belay"); r.code == 0 {
		t.Error("the agent was started")
	}
}

func TestRealCLIsOnHerdr(t *testing.T) {
	t.Parallel()
	clis := []realCLI{claude}
	if os.Getenv(herdr.Variable) != "" {
		clis = realCLIs
	}
	for _, c := range clis {
		withCLI(t, c, "herdr", func(w *world) { w.converse(c, "herdr") })
	}
}
