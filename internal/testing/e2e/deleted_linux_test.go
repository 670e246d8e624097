package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/belay/belay/internal/model/lifecycle"
)

func TestDeletingOneAgentsFolderLeavesTheOthers(t *testing.T) {
	t.Parallel()
	for _, substrate := range []string{"tmux", "builtin"} {
		t.Run(substrate, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.spawn("a", w.on(substrate), w.fake())
			w.spawn("b", w.on(substrate), w.fake())
			keeper := w.facts("a", 1).Keeper
			w.must(os.Rename(string(w.state.Agent("a")), w.path("trash")))
			w.killSupervisor()
			w.eventually("a's keeper to exit", func() bool { return !keeper.Alive() })
			w.belay("send", "b", "hello")
			w.checkPrompts("hello")
		})
	}
}

// The world's cleanup runs belay shutdown, and fails the test if any process outlives that.
func TestShutdownEndsAServerWhoseSocketWasDeleted(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	for _, substrate := range []string{"tmux", "builtin"} {
		w.spawn(substrate, w.on(substrate), w.fake())
	}
	w.must(os.RemoveAll(filepath.Dir(w.state.Substrate("tmux"))))
	for _, st := range w.overview().Agents {
		if st.State == lifecycle.Ended {
			t.Errorf("%s has ended", st.Name)
		}
	}
}

func TestAgentsOutliveTheSupervisorsFiles(t *testing.T) {
	t.Parallel()
	for _, names := range [][]string{{"supervisor.sock", "bin"}, {"supervisor.lock", "current"}, {"hub.sock", "belay-state"}} {
		t.Run(names[0], func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			before := w.spawn("a", w.on("builtin"), w.fake())
			supervisor := w.overview().SupervisorPID
			for _, name := range names {
				w.must(os.RemoveAll(filepath.Join(string(w.state), name)))
			}
			w.eventually("another supervisor", func() bool {
				r := w.try("status", "--json")
				return r.code == 0 && decode[struct {
					PID int `json:"supervisor_pid"`
				}](w, r.stdout).PID != supervisor
			})
			w.belay("send", "a", "hello")
			if now := w.status("a"); now.PID != before.PID {
				t.Errorf("the run was %+v, and is %+v", before, now)
			}
			w.spawn("b", w.on("builtin"), w.fake())
		})
	}
}

func TestRemovingAHomeOfAnyDepth(t *testing.T) {
	t.Parallel()
	asEachUser(t, func(t *testing.T, newWorld func(*testing.T) *world) {
		w := newWorld(t)
		w.write("home/kept/file", "mine")
		w.belay("run", "--name", "a", "--", "sh", "-ec", `cd; thousand=$(printf 'd/%.0s' $(seq 1000))
			mkdir -p "d/$thousand"; (cd "d/$thousand"; mkdir end; touch end/file; ln -s `+w.home+` link; chmod 0 end; chmod 500 .)
			for i in 1 2; do mkdir -p "e/$thousand"; mv d "e/$thousand"; mv e d; done`)
		w.belay("rm", "a")
		if left := w.sh("ls -A " + w.state.AllAgents() + " ../home/kept; stat -c %a ../home"); left != "../home/kept:\nfile\n\n"+w.state.AllAgents()+":\n755\n" {
			t.Errorf("left %q", left)
		}
	})
}
