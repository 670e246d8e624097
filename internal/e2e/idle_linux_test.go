package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/belay/belay/internal/testenv"
)

func TestIdleAgentsCauseNoForks(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("bin/tmux", fmt.Sprintf("#!/bin/sh\necho >> %s\nexec %s \"$@\"\n", w.path("forks"), testenv.Program(t, "tmux")))
	w.env[0] = strings.Replace(w.env[0], "PATH=", "PATH="+w.path("bin")+":", 1)
	forks := func() int {
		log, err := os.ReadFile(w.path("forks"))
		w.must(err)
		return len(log)
	}
	for i := range 10 {
		w.spawn(fmt.Sprint("a", i), w.on("tmux"), []string{"--no-wait"}, w.fake())
	}
	// Longer than the slowest poll of a pane that is still watched.
	const window = 4 * time.Second
	var before int
	w.eventually("the forks to cease", func() bool {
		before = forks()
		time.Sleep(window)
		return forks() == before
	})
	supervisor := w.overview().SupervisorPID
	w.signal(supervisor, syscall.SIGSTOP)
	time.Sleep(window)
	w.signal(supervisor, syscall.SIGCONT)
	for _, st := range w.overview().Agents {
		if time.Sleep(window / 20); st.State != "idle" {
			t.Errorf("%s is %s", st.Name, st.State)
		}
	}
	if after := forks(); after != before {
		t.Errorf("a pause and a status caused %d forks", after-before)
	}
}
