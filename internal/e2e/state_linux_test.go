package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/belay/belay/internal/standin/olimpyx"
	"github.com/belay/belay/internal/state"
)

func TestStateAtAnyPath(t *testing.T) {
	t.Parallel()
	for _, substrate := range []string{"tmux", "builtin"} {
		t.Run(substrate, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.must(os.Symlink(w.mkdir("real"), w.path("link")))
			w.state = state.Dir(w.path("link/it's #{a} 100%?;/" + strings.Repeat("long", 50) + "/state"))
			w.spawn("a", w.on(substrate), w.fake())
			w.belay("send", "a", "hello")
			w.checkPrompts("hello")
			if info, err := os.Stat(string(w.state)); err != nil || info.Mode().Perm() != 0o700 {
				t.Errorf("the state directory is %v: %v", info, err)
			}
		})
	}
}

func TestAgentsOutliveTheExecutable(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.sh("cp " + binary("belay") + " ../belay; ../belay spawn a --substrate builtin -- cat; rm ../belay")
	w.killSupervisor()
	w.eventually("a keeper to start a supervisor", func() bool { return len(w.matching(supervisorCommand)) == 1 })
	w.belay("restart", "a")
}

func TestAFolderOfTheUsersIsNotTakenForState(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("project/bin/tool", "mine")
	w.write("newer/belay-state", "2\n")
	for dir, says := range map[string]string{w.dir: "has a bin that belay did not make", w.home: "your home", w.path("newer"): "version 2"} {
		w.state = state.Dir(dir)
		w.fails(w.try("status"), 1, says, "BELAY_STATE")
	}
	if left := w.sh("ls -A . ../home; stat -c %a ."); w.file("bin/tool") != "mine" || left != ".:\nbin\n\n../home:\n755\n" {
		t.Errorf("belay left %q", left)
	}
}

func TestDeletingTheStateEndsItsAgents(t *testing.T) {
	t.Parallel()
	for _, substrate := range []string{"tmux", "builtin"} {
		for _, supervised := range []bool{true, false} {
			t.Run(fmt.Sprint(substrate, "/supervised=", supervised), func(t *testing.T) {
				t.Parallel()
				w := newWorld(t)
				h := w.realHub(olimpyx.Options{})
				w.spawn("a", w.on(substrate), h.flags, w.fake("-stubborn"))
				w.must(os.Rename(string(w.state), w.path("trash")))
				if !supervised {
					w.killSupervisor()
				}
				w.eventually("all to end", func() bool { return len(w.processes()) == 0 && h.open() == 0 })
			})
		}
	}
}
