package tmux_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/adapters/adaptertest"
	"github.com/belay/belay/adapters/tmux"
	"github.com/belay/belay/internal/testing/testenv"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// private configures a private server, in a directory too long for a socket address.
func private(t testing.TB) tmux.Config {
	c := tmux.Config{
		Program: testenv.Program(t, "tmux"),
		Dir:     filepath.Join(t.TempDir(), "a #{b} "+strings.Repeat("long", 30)),
	}
	must(t, os.Mkdir(c.Dir, 0o700))
	t.Cleanup(func() { must(t, tmux.New(c).Shutdown(context.Background())) })
	return c
}

const userConfig = `set -g base-index 1
set -g pane-base-index 1
set -g remain-on-exit on
set -g detach-on-destroy off
set -g pane-border-status top
set -g mouse on
bind -n h kill-pane
`

// users starts a server such as a person has, and checks at the end that it is as it was.
func users(t testing.TB) tmux.Config {
	c := private(t)
	conf := filepath.Join(t.TempDir(), "conf")
	must(t, os.WriteFile(conf, []byte(userConfig), 0o600))
	control(t, c, "-f", conf, "new-session", "-d", "-s", "mine", "sleep", "600")
	control(t, c, strings.Fields("set -t mine destroy-unattached off ; set -g destroy-unattached on")...)
	state := func() string {
		return control(t, c, strings.Fields("show -s ; show -g ; show -gw ; show-hooks -g ; showenv -g ; "+
			"list-keys ; list-buffers ; list-panes -a -F #{session_name}#{pane_id}")...)
	}
	before := state()
	t.Cleanup(func() {
		if after := state(); after != before {
			t.Errorf("the user's server changed from\n%s\nto\n%s", before, after)
		}
	})
	return tmux.Config{Program: c.Program, Dir: c.Dir, Socket: filepath.Join(c.Dir, "tmux.sock")}
}

// command is tmux as a person would run it on the test's server.
func command(c tmux.Config, args ...string) *exec.Cmd {
	cmd := exec.Command(c.Program, append([]string{"-u", "-S", "tmux.sock"}, args...)...)
	cmd.Dir, cmd.Env = c.Dir, []string{"PATH=/usr/bin:/bin"}
	return cmd
}

func control(t testing.TB, c tmux.Config, args ...string) string {
	t.Helper()
	out, err := command(c, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("tmux %q: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func conform(t *testing.T, setup func(testing.TB) tmux.Config) {
	adaptertest.Run(t, func(t *testing.T) func() adapters.Adapter {
		c := setup(t)
		return func() adapters.Adapter { return tmux.New(c) }
	})
}

func TestConformance(t *testing.T) {
	t.Setenv("LC_ALL", "C")
	t.Setenv("TERM", "no-such-terminal")
	conform(t, private)
}

func TestConformanceOnUsersServer(t *testing.T) { conform(t, users) }
