package minimux_test

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/creack/pty"

	"github.com/belay/belay/adapters"
	"github.com/belay/belay/internal/term/paneproto"
	"github.com/belay/belay/internal/testing/testenv"
)

// viewer is a process that is attached to a pane, and the terminal it runs on.
type viewer struct {
	rig
	cmd      *exec.Cmd
	terminal *os.File
	mu       sync.Mutex
	shown    string
}

func (r rig) view(p adapters.Pane) *viewer {
	self, err := os.Executable()
	r.must(err)
	v := &viewer{rig: r, cmd: exec.Command(self, "__attach", r.dir, p.ID, r.program)}
	v.terminal, err = pty.StartWithSize(v.cmd, &pty.Winsize{Cols: 90, Rows: 20})
	r.must(err)
	var display sync.WaitGroup
	display.Go(func() {
		for buf := make([]byte, 4096); ; {
			n, err := v.terminal.Read(buf)
			if err != nil {
				return
			}
			v.mu.Lock()
			v.shown += string(buf[:n])
			v.mu.Unlock()
		}
	})
	r.Cleanup(func() {
		_ = v.cmd.Process.Kill()
		_ = v.cmd.Wait()
		display.Wait()
		_ = v.terminal.Close()
	})
	return v
}

// sees returns all that was shown, once it holds text.
func (v *viewer) sees(text string) (shown string) {
	v.Helper()
	testenv.Eventually(v, "the terminal to get "+text, func() bool {
		v.mu.Lock()
		defer v.mu.Unlock()
		shown = v.shown
		return strings.Contains(shown, text)
	})
	return shown
}

func (v *viewer) press(keys string) {
	_, err := v.terminal.WriteString(keys)
	v.must(err)
}

func TestAttachFollowsTheSizeAndGivesItBackWhenKilled(t *testing.T) {
	r := newBuiltin(t)
	p := r.open(shell("a", `while :; do printf '\r%s  ' "$(stty size)"; sleep 0.02; done`))
	v := r.view(p)
	r.await(p, "20 90")
	r.must(pty.Setsize(v.terminal, &pty.Winsize{Cols: 70, Rows: 15}))
	r.await(p, "15 70")
	r.must(v.cmd.Process.Kill())
	r.await(p, "40 120")
}

func TestDetachInEveryEncoding(t *testing.T) {
	r := newBuiltin(t)
	p := r.open(shell("a", `printf '\033[?1049h\033[?2004h\033[>1uready'; exec cat`))
	r.await(p, "ready")
	for _, key := range []string{"\x1d", "\x1b[93;5u", "\x1b[93;133:1u", "\x1b[1098::93;5u", "\x1b[27;5;93~"} {
		v := r.view(p)
		v.sees("\x1b[?2004h")
		v.press(key)
		r.must(v.cmd.Wait())
		v.sees(paneproto.ResetTerminal + "\x1b[999H")
	}
	if got := r.text(p); got != "ready" {
		t.Errorf("a detach key reached the pane: %q", got)
	}
}

func TestViewersAreNotAsked(t *testing.T) {
	r := newBuiltin(t)
	p := r.open(shell("a", `echo ready; read go; stty raw -echo; printf '\033[c\033[?u\033]52;c;?\007asked '; exec cat -v`))
	v := r.view(p)
	v.sees("ready")
	v.press("\r")
	shown := v.sees("^[[?62;")
	for _, query := range []string{"\x1b[c", "\x1b[?u", "\x1b]52"} {
		if strings.Contains(shown, query) {
			t.Errorf("the viewer got %q", query)
		}
	}
}
