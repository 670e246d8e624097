package e2e

import (
	"syscall"
	"testing"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/testing/fakes/fakehub"
)

var eachSecond = fakehub.Options{HeartbeatSeconds: 1}

func TestLossOfAccessStopsTheRun(t *testing.T) {
	t.Parallel()
	for reason, lose := range map[lifecycle.Reason]func(*fakehub.Server, string){
		lifecycle.StopRequested: (*fakehub.Server).Stop, lifecycle.AgentRevoked: (*fakehub.Server).Revoke,
		lifecycle.Restricted: (*fakehub.Server).Restrict, lifecycle.Superseded: (*fakehub.Server).Supersede,
	} {
		t.Run(string(reason), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			h := w.realHub(eachSecond)
			_, wait := w.foreground("a", h.flags, []string{"--restart", "always"}, w.fake("-stubborn"))
			lose(h.server, h.agentID)
			w.fails(wait(), 123, string(reason))
			if w.checkOver(h); len(h.sessions()) != 1 {
				t.Errorf("it came back: %v", h.sessions())
			}
		})
	}
}

func TestAnExpiredSessionIsReplaced(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.realHub(eachSecond)
	before := w.spawn("a", h.flags, w.fake())
	h.server.Expire(h.agentID)
	w.eventually("a new session", func() bool { return w.status("a").SessionID != before.SessionID })
	if after := w.status("a"); after.PID != before.PID || h.open() != 1 {
		t.Errorf("the run is %+v", after)
	}
}

func TestPresenceFollowsTheAgentsOwnProcess(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	h := w.realHub(eachSecond)
	before := w.spawn("a", h.flags, w.fake("-stubborn"))
	w.eventually("heartbeats for a waiting agent", func() bool { return h.server.Sessions()[0].Heartbeats >= 2 })

	w.signal(before.PID, syscall.SIGSTOP)
	if st := w.waitFor("a", "stalled"); st.Detail != "suspended" {
		t.Errorf("it is stalled as %q", st.Detail)
	}
	w.eventually("its session to be ended", func() bool { return w.status("a").SessionState == run.SessionEnded })
	if h.open() != 0 {
		t.Error("a suspended agent is present")
	}

	w.signal(before.PID, syscall.SIGCONT)
	w.eventually("a new session", func() bool { return h.open() == 1 })
	if st := w.waitFor("a", "idle"); st.PID != before.PID || !st.Inferred {
		t.Errorf("the run is %+v", st)
	}
}

func TestAStopIsNeverLost(t *testing.T) {
	t.Parallel()
	t.Run("while it has no session", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t)
		h := w.realHub(eachSecond)
		st := w.spawn("a", h.flags, []string{"--restart", "always"}, w.fake())
		w.signal(st.PID, syscall.SIGSTOP)
		w.eventually("its session to be ended", func() bool { return w.status("a").SessionState == run.SessionEnded })
		h.server.Stop(h.agentID)
		w.signal(st.PID, syscall.SIGCONT)
		if st := w.waitFor("a", "ended"); st.EndReason != lifecycle.StopRequested || !st.RestartAt.IsZero() {
			t.Errorf("the run is %+v", st)
		}
		w.checkOver(h)
		w.belay("restart", "a")
		if st := w.status("a"); !st.State.Booted() || h.open() != 1 {
			t.Errorf("after an operator's restart it is %+v", st)
		}
	})
	t.Run("in the answer to an end", func(t *testing.T) {
		t.Parallel()
		w := newWorld(t)
		h := w.realHub(fakehub.Options{})
		st := w.spawn("a", h.flags, []string{"--restart", "always"}, w.fake())
		h.server.Stop(h.agentID)
		w.signal(st.PID, syscall.SIGKILL)
		if st := w.waitFor("a", "ended"); st.EndReason != lifecycle.StopRequested || !st.RestartAt.IsZero() {
			t.Errorf("the run is %+v", st)
		}
	})
}

func TestNoSecretIsStoredOrShown(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const secret = "s3cr3t-value-of-K"
	w.env = append(w.env, "K="+secret)
	w.spawn("a", w.on("tmux"), []string{"--env", "K"}, w.fake())
	if len(w.matching(secret)) > 0 {
		t.Errorf("the secret is in an argument: %v", w.matching(secret))
	}
	r := w.try("spawn", "b", "--substrate", "tmux", "--env", "K", "--", "sh", "-c", `echo "bad key $K"; exit 1`)
	w.fails(r, 1, "bad key [$K]")
	holders := w.sh("cd $BELAY_STATE; grep -rl " + secret + " . | sort | xargs stat -c '%a %n'")
	const want = "600 ./agents/a/secrets.json\n600 ./agents/b/secrets.json\n"
	if holders != want {
		t.Errorf("the secret is in:\n%s", holders)
	}
}
