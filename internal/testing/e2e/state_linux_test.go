package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/testing/fakes/fakehub"
	"github.com/belay/belay/supervisor"
)

func TestStateAtAnyPath(t *testing.T) {
	t.Parallel()
	for _, substrate := range []string{"tmux", "builtin"} {
		t.Run(substrate, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.must(os.Symlink(w.mkdir("real"), w.path("link")))
			w.state = statedir.Dir(w.path("link/it's #{a} 100%?;/" + strings.Repeat("long", 50) + "/state"))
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

func TestAnUpgradeLosesNoAgent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	before := map[string]supervisor.Status{}
	for _, substrate := range []string{"tmux", "builtin"} {
		before[substrate] = w.spawn(substrate, w.on(substrate), w.fake())
	}
	// A later release is this binary with another version and build id.
	version := decode[struct{ Version string }](w, w.belay("version", "--json")).Version
	later := "v9.9." + strings.Repeat("9", len(version)-5)
	image, err := os.ReadFile(binary("belay"))
	w.must(err)
	id := regexp.MustCompile(`[\w-]{20}(/[\w-]{20}){3}`).FindString(string(image[:64<<10]))
	upgraded := w.write("later/belay", strings.NewReplacer("belay\t"+version, "belay\t"+later, id, strings.ToUpper(id)).Replace(string(image)))
	program := func(pid int) string { return strings.TrimSpace(w.sh(fmt.Sprintf("/proc/%d/exe version", pid))) }
	w.eventually("the later belay to supervise", func() bool {
		return strings.Contains(program(decode[supervisor.Overview](w, w.sh(upgraded+" status --json")).SupervisorPID), later)
	})

	// The earlier belay still works, and undoes nothing.
	for name, was := range before {
		w.belay("send", name, "hello")
		if now := w.status(name); now.PID != was.PID || now.SessionID != was.SessionID || strings.Contains(program(now.KeeperPID), later) {
			t.Errorf("the run was %+v, and is %+v", was, now)
		}
		w.belay("restart", name)
		w.contains(program(w.status(name).KeeperPID), later)
	}
	w.checkPrompts("hello", "hello")
}

func TestAFolderOfTheUsersIsNotTakenForState(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("project/bin/tool", "mine")
	w.write("newer/belay-state", "2\n")
	for dir, says := range map[string]string{w.dir: "has a bin that belay did not make", w.home: "your home", w.path("newer"): "version 2"} {
		w.state = statedir.Dir(dir)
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
				h := w.realHub(fakehub.Options{})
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
