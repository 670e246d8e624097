package e2e

import (
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/belay/belay/internal/base/proc"
)

// standIn is a terminal that runs one belay command, and keeps what it is shown.
type standIn struct {
	*world
	master *os.File
	wait   func()

	mu    sync.Mutex
	shown []byte
}

func (w *world) onTerminal(args ...string) *standIn {
	master, tty, err := proc.OpenPTY()
	w.must(err)
	defer tty.Close()
	w.must(pty.Setsize(tty, &pty.Winsize{Cols: 100, Rows: 30}))
	cmd := w.command(args...)
	cmd.Env = append(cmd.Env, "TERM=xterm-256color")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr.Setctty = true
	w.must(cmd.Start())
	s := &standIn{world: w, master: master}
	var reading sync.WaitGroup
	reading.Go(func() {
		for buf := make([]byte, 4096); ; {
			n, err := master.Read(buf)
			if err != nil {
				return
			}
			s.mu.Lock()
			s.shown = append(s.shown, buf[:n]...)
			s.mu.Unlock()
		}
	})
	s.wait = func() {
		w.must(cmd.Wait())
		reading.Wait()
	}
	w.Cleanup(func() { _ = master.Close() })
	return s
}

var keyRequest = regexp.MustCompile(`\x1b\[([<>])(\d*)u|\x1b\[>4(?:;(\d))?m`)

// modes says which kitty flags and which level of modifyOtherKeys it is in, as "FLAGS/LEVEL".
func (s *standIn) modes() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var flags, level string
	for _, m := range keyRequest.FindAllStringSubmatch(string(s.shown), -1) {
		switch m[1] {
		case ">":
			flags = m[2]
		case "<":
			flags = ""
		default:
			level = m[3]
		}
	}
	return flags + "/" + level
}

func (s *standIn) awaitModes(want string) {
	s.Helper()
	s.eventually("the terminal to be in the modes "+want, func() bool { return s.modes() == want })
}

func (s *standIn) press(keys string) {
	_, err := s.master.WriteString(keys)
	s.must(err)
}

// keyReader writes what it reads to a file. It pushes kitty flags at its start, pops them at P, and asks for
// modifyOtherKeys at M and for its flags at Q.
const keyReader = `import os, tty
tty.setraw(0)
os.write(1, b"\x1b[>5uready")
while data := os.read(0, 99):
    open("got", "ab").write(data)
    for key, sequence in {b"P": b"\x1b[<u", b"M": b"\x1b[>4;2m", b"Q": b"\x1b[?u"}.items():
        if key in data:
            os.write(1, sequence)
`

func TestModifiedKeys(t *testing.T) {
	t.Parallel()
	for _, substrate := range []string{"builtin", "tmux", "own-tmux"} {
		t.Run(substrate, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			on := []string{"--substrate", substrate}
			if substrate == "own-tmux" {
				d := w.desk(80, 24)
				d.tmux("set", "-s", "extended-keys", "on")
				on[1] = "tmux:" + d.socket
			}
			w.spawn("a", on, []string{"--", "/usr/bin/python3", "-c", keyReader})
			w.waitText("a", "ready")
			s := w.onTerminal("attach", "a")
			var want string
			reads := func(sent, read string) {
				t.Helper()
				want += read
				w.eventually("the agent to read", func() bool { return len(w.file("got")) >= len(want) })
				if got := w.file("got"); got != want {
					t.Fatalf("after %q the agent has read %q, want %q", sent, got, want)
				}
			}
			gets := func(sent, read string) {
				t.Helper()
				s.press(sent)
				reads(sent, read)
			}
			getsEscape := func(read string) {
				t.Helper()
				w.belay("keys", "a", "Escape")
				reads("Escape", read)
			}
			const kitty, xterm = "\x1b[13;2u", "\x1b[27;2;13~"
			s.awaitModes("5/2")
			gets("a"+kitty+"b"+xterm+"\x1b[1;129A\x1b[27;2;65~", "a"+kitty+"b"+kitty+"\x1b[1;129AA")
			gets("Q", "Q\x1b[?5u")
			getsEscape("\x1b[27u")
			gets("P", "P")
			s.awaitModes("/")
			getsEscape("\x1b")
			gets(kitty+"\x1b[99;5u", "\r\x03")
			gets("M", "M")
			s.awaitModes("/2")
			gets(xterm+kitty, xterm+xterm)
			s.press("\x1b[93;133u") // Ctrl-] with Num Lock on
			s.wait()
			s.awaitModes("/")
		})
	}
}

func TestRunRestoresTheKeyboard(t *testing.T) {
	t.Parallel()
	for _, substrate := range []string{"builtin", "tmux", "plain"} {
		t.Run(substrate, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			s := w.onTerminal("run", "--substrate", substrate, "--", "sh", "-c", `stty raw; printf '\033[>1u'; head -c 7 > got`)
			w.eventually("the request", func() bool { return strings.HasPrefix(s.modes(), "1/") })
			s.press("\x1b[13;2u")
			s.wait()
			if s.awaitModes("/"); w.file("got") != "\x1b[13;2u" {
				t.Errorf("the agent read %q", w.file("got"))
			}
		})
	}
}

func TestRealCLIsTakeShiftEnter(t *testing.T) {
	for _, c := range realCLIs {
		withCLI(t, c, "tmux", func(w *world) {
			w.spawn("dev", w.on("tmux"), []string{"--", c.name})
			w.waitFor("dev", "idle")
			s := w.onTerminal("attach", "dev")
			w.eventually("a request for modified keys", func() bool { return s.modes() != "/" })
			// The stand-in sends Shift+Enter as kitty does, and then as xterm does.
			for _, line := range [][2]string{{"Alpha", "\x1b[13;2u"}, {"Beta", "\x1b[27;2;13~"}, {"Gamma", "\r"}} {
				s.press(line[0])
				w.waitText("dev", line[0])
				time.Sleep(500 * time.Millisecond) // codex takes any Enter just after such fast typing for part of a paste
				s.press(line[1])
			}
			w.waitText("dev", "Mock reply")
			if turns := w.turns("Alpha"); len(turns) != 1 || !strings.Contains(turns[0].Head+turns[0].Tail, "Alpha\nBeta\nGamma") {
				w.Errorf("the model got %+v", turns)
			}
			s.press("\x1b[27;5;93~")
			s.wait()
		})
	}
}
