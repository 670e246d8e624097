package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/belay/belay/internal/testing/testenv"
)

// desk is an operator's shell, in a tmux server of their own with habits of its own.
type desk struct {
	*world
	socket string
}

func (w *world) desk(cols, rows int) desk {
	testenv.Program(w.TB, "tmux")
	d := desk{w, w.path("desk.sock")}
	w.write("home/.tmux.conf", "set -g base-index 1\nset -g pane-base-index 1\nset -g status off\nset -g remain-on-exit on\n")
	d.tmux("new-session", "-d", "-s", "desk", "-x", fmt.Sprint(cols), "-y", fmt.Sprint(rows), "env", "PS1=desk$ ", "sh")
	w.Cleanup(func() {
		w.try("shutdown", "--grace", "0")
		d.tmux("kill-server")
	})
	d.sees("desk$")
	return d
}

func (d desk) tmux(args ...string) string {
	d.Helper()
	r := d.start(d.program("tmux", append([]string{"-u", "-S", d.socket}, args...)...))()
	if r.code != 0 {
		d.Errorf("tmux %v: %s", args, r.stderr)
	}
	return r.stdout
}

func (d desk) press(keys ...string) { d.tmux(append([]string{"send-keys", "-t", "desk:"}, keys...)...) }

func (d desk) sees(text string) {
	d.Helper()
	var screen string
	defer func() {
		if d.Failed() {
			d.Log(screen)
		}
	}()
	d.eventually(fmt.Sprintf("%q on the desk", text), func() bool {
		screen = d.tmux("capture-pane", "-p", "-S", "-", "-t", "desk:")
		return strings.Contains(screen, text)
	})
}

func TestAttach(t *testing.T) {
	t.Parallel()
	for _, substrate := range []string{"tmux", "builtin"} {
		t.Run(substrate, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			d := w.desk(90, 30)
			w.spawn("a", w.on(substrate), []string{"--", "sh", "-c", `echo before; while read -r line; do echo "$line: $(stty size)"; done`})
			size := func(want string) {
				t.Helper()
				w.eventually("the size "+want, func() bool {
					w.belay("send", "a", "size")
					w.waitFor("a", "idle")
					return strings.HasSuffix(w.belay("read", "a"), "size: "+want+"\n")
				})
			}
			w.fails(w.try("attach", "a"), 1, "terminal")
			d.press("belay attach a; echo code $?", "Enter")
			d.sees("before")
			size("30 90")
			d.press("typed", "Enter")
			d.sees("typed: 30 90")
			d.tmux("resize-window", "-t", "desk:", "-x", "100", "-y", "25")
			size("25 100")
			d.press("C-]")
			d.sees("code 0")
			size("40 120")
			if sessions := d.tmux("list-sessions", "-F", "#S"); sessions != "desk\n" {
				t.Errorf("the outer tmux has the sessions %q", sessions)
			}
		})
	}
}

func TestRunAtATerminal(t *testing.T) {
	t.Parallel()
	for _, substrate := range []string{"auto", "tmux", "plain"} {
		t.Run(substrate, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			d := w.desk(90, 30)
			run := "belay run --substrate " + substrate
			d.press("modes=$(stty -g); "+run+" -- sh -c 'seq 1000 1100; exit 7'; echo code $?", "Enter")
			d.sees("code 7")
			if d.sees("1100\n"); substrate != "tmux" {
				d.sees("1000\n1001\n") // scrolled off, but not lost
			}
			d.press(run+` -- sh -c 'printf "%s? " name; read -r n; echo "hello $n $(stty size)"; sleep 999'; echo code $?`, "Enter")
			d.sees("name?")
			d.press("you", "Enter")
			d.sees("hello you 30 90")
			d.press("C-c")
			d.sees("code 130")
			d.press(`[ "$modes" = "$(stty -g)" ]; echo restored $?`, "Enter")
			d.sees("restored 0")
			w.checkOver(w.embeddedHub())
		})
	}
}

func TestAUsersOwnTmuxServer(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	d := w.desk(80, 24)
	w.spawn("a", []string{"--substrate", "tmux:" + d.socket}, w.fake())
	w.belay("send", "a", "hello")
	w.checkPrompts("hello")
	w.belay("shutdown")
	if sessions := d.tmux("list-sessions", "-F", "#S"); sessions != "desk\n" {
		t.Errorf("the user's server has the sessions %q", sessions)
	}
}

func TestEachRunHasItsCallersEnvironment(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.write("home/.tmux.conf", "set -g base-index 1\nset -g pane-base-index 1\nset-environment -g LEAK yes\n")
	for name, value := range map[string]string{"old": "old", "new": "new", "large": strings.Repeat("x", 100<<10)} {
		w.env = append(w.env, "K="+value, "LEAK=yes", "LC_ALL=C")
		w.spawn(name, w.on("tmux"), []string{"--env", "K", "--", "sh", "-c", `printf %s "$K$LEAK" >$BELAY_AGENT; printf '日本\tok\n'; cat`})
		if w.waitText(name, `^日本\s+ok$`); w.file(name) != value {
			t.Errorf("%s got %.20q", name, w.file(name))
		}
	}
}
