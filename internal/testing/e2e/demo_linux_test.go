package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testing/testenv"
)

// demo runs belay demo, which must show the kill and leave nothing behind.
func (w *world) demo() string {
	w.Helper()
	before := w.sh("cd ..; find . | sort")
	shown := w.belay("demo")
	w.contains(shown, "noted in notes.txt", "with 0 of its 5 processes left", "ms after the kill",
		"0 processes and 0 open sessions")
	if after := w.sh("cd ..; find . | sort"); after != before || len(w.processes()) > 0 {
		w.Errorf("the demo left %q and %v", after, w.processes())
	}
	return shown
}

func TestDemo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// This user has no git identity, and settings with which no commit can be made.
	w.write("home/.gitconfig", "[commit]\ngpgSign = true\n[gpg]\nprogram = false\n[core]\nautocrlf = true\n")
	w.contains(w.demo(), "cart     landed as", "invoice  did not land", "price: not found",
		`valid: by cart; check "sh test.sh" passed`, "valid: by rename", "refused: it has no landing statement")
}

func TestDemoWithoutGit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	bin := w.mkdir("bin")
	for _, name := range strings.Fields("sh sleep setsid cat find sort") {
		w.must(os.Symlink(testenv.Program(t, name), bin+"/"+name))
	}
	w.env[0] = "PATH=" + bin
	w.contains(w.demo(), "The backlog is left out, since it needs git")
}
