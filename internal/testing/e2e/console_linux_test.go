package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"unicode"
)

// shows waits until the desk's screen, without its history, matches a pattern or does not.
func (d desk) shows(pattern string, want bool) {
	d.Helper()
	var screen string
	defer func() {
		if d.Failed() {
			d.Log(screen)
		}
	}()
	re := regexp.MustCompile("(?m)" + pattern)
	d.eventually(fmt.Sprintf("%q on the desk to be %v", pattern, want), func() bool {
		screen = d.tmux("capture-pane", "-p", "-t", "desk:")
		return re.MatchString(screen) == want
	})
}

// tap copies all that the desk's terminal gets to a file of the project.
func (d desk) tap(file string) { d.tmux("pipe-pane", "-t", "desk:", "cat > "+d.dir+"/"+file) }

func TestTop(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	d := w.desk(80, 24)
	w.fails(w.try("top"), 1, "terminal")
	w.spawn("dev", w.on("tmux"), w.fake())
	d.press("belay top; echo code $?", "Enter")
	d.shows(`^ +dev +idle +\w+ +A/DEV +tmux/2 +\w+ +open +- +\d+% +[\d.]+M +0(?s:.*)^ready>`, true)

	w.spawn("qa", w.on("builtin"), w.known(""), []string{"--no-wait"}, w.fake("-box", "-dialog", "0s"))
	d.shows(`1 needs you.*\n.*NAME.*\n! +qa +blocked`, true)
	if d.tmux("display", "-p", "-t", "desk:", "#{window_bell_flag}") != "1\n" {
		t.Error("no bell rang")
	}
	d.press("d")
	d.shows("your keys go to qa", true)
	d.press("y", "C-]")
	w.eventually("the answer", func() bool { return strings.Contains(w.file("answers"), "y") })

	w.killSupervisor()
	d.press("/", "dev", "Enter", "s", "héllo", "Enter")
	d.shows(`took 6 bytes(?s:.*)dev  prompt submitted`, true)
	d.press("Enter")
	d.shows("dev: Ctrl-] detaches", true)
	d.press("typed", "Enter")
	d.shows("took 5 bytes", true)
	d.press("C-]")
	d.shows(`NAME(?s:.*)took 5 bytes`, true)
	w.checkPrompts("héllo", "typed")

	d.press("v")
	d.shows(`receipt of dev, run 1 .*\n(?s:.*)^Sandbox +\S`, true)
	d.press("q", "r", "y")
	d.shows("generation 2 is", true)
	d.press("x", "n", "x")
	d.shows(`stop dev, which is idle\?`, true)
	d.press("y")
	d.shows(`^ +dev +stopped`, true)
	w.belay("shutdown", "--grace", "0")
	d.sees("belay was shut down\ncode 0")
	if left := w.matching(supervisorCommand); len(left) > 0 {
		t.Errorf("top undid the shutdown: %v", left)
	}
}

func TestTopOfSeveralHosts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	web, db := w.server("web"), w.server("db")
	d := w.desk(100, 30)
	web.spawn("a", web.on("builtin"), web.fake())
	w.spawn("b", w.on("builtin"), w.fake())
	db.silent.Store(true)
	d.press("belay top --host web,db,local; belay --host web top; echo code $?", "Enter")
	d.shows(`connecting to db(?s:.*)b@local +idle.*\n +a@web +idle.*\dM`, true)
	db.down.Store(true)
	db.drop()
	d.shows("db is unreachable", true)
	d.press("j", "s", "hello", "Enter")
	d.shows(`took 5 bytes(?s:.*)a@web  prompt submitted`, true)
	d.press("Enter")
	d.shows(`a: Ctrl-\] detaches`, true)
	d.press("C-]")
	d.shows("NAME", true)
	d.press("v")
	d.shows(`receipt of a@web(?s:.*)^Sandbox +\S`, true)
	d.press("q")

	web.down.Store(true)
	web.drop()
	d.shows(`web is unreachable(?s:.*)^\? +a@web`, true)
	web.down.Store(false)
	web.belay("send", "a", "meanwhile")
	d.shows(`^\* +a@web(?s:.*)took 9 bytes`, true)
	web.belay("shutdown")
	d.shows("web was shut down", true)
	web.spawn("a", web.on("builtin"), script("exec cat"))
	d.shows(`^ +a@web +idle`, true)
	d.shows("web was shut down", false)
	d.press("q")
	d.shows(`^ +a +idle`, true) // on one host, it runs there
	d.press("q")
	d.sees("code 0")
	web.checkPrompts("hello", "meanwhile")
}

func TestTopRestoresTheTerminalAndHonoursNoColor(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	d := w.desk(80, 24)
	w.try("spawn", "failed", "--substrate", "builtin", "--", "false")
	colour := regexp.MustCompile(`\x1b\[([\d;]*;)?[39][0-8][;m]`)
	d.press("modes=$(stty -g)", "Enter")
	for i, c := range []struct {
		env    string
		signal syscall.Signal
	}{{"NO_COLOR=1", 0}, {"TERM=unheard-of", syscall.SIGTERM}, {"LC_ALL=C", syscall.SIGHUP}, {"TERM=xterm-256color", syscall.SIGQUIT}} {
		d.press(fmt.Sprintf(`sh -c 'echo $$ >pid; %s exec belay top'; [ "$modes" = "$(stty -g)" ]; echo restored %d $?`, c.env, i), "Enter")
		d.shows(`^! +failed +exited \(1\)`, true)
		if screen := d.tmux("capture-pane", "-ep", "-t", "desk:"); colour.MatchString(screen) == (i == 0) {
			t.Errorf("with %s: %q", c.env, screen)
		}
		if c.signal == 0 {
			d.press("q")
		} else {
			w.signal(decode[int](w, w.file("pid")), c.signal)
		}
		d.sees(fmt.Sprintf("restored %d 0", i))
		if modes := d.tmux("display", "-p", "-t", "desk:", "#{alternate_on}#{cursor_flag}#{wrap_flag}#{keypad_flag}"); modes != "0110\n" {
			t.Errorf("after %v the terminal's modes are %s", c.signal, modes)
		}
	}
}

func TestAttachShowsItsKeyOnEverySubstrate(t *testing.T) {
	t.Parallel()
	for _, substrate := range []string{"tmux", "builtin", "minimux", "herdr"} {
		t.Run(substrate, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			d := w.desk(80, 24)
			w.spawn("a", w.on(substrate), w.fake())
			d.press("belay attach a --read-only; belay attach a; echo code $?", "Enter")
			d.shows(`\A(ready>) +a \(read-only\): Ctrl-\] detaches$`, true)
			d.shows(`Ctrl-\]`, false)
			d.press("unheard", "Enter")
			d.shows(`read-only`, true)
			d.press("C-]")
			d.shows(`\A(ready>) +a: Ctrl-\] detaches$`, true)
			d.press("heard", "Enter")
			d.shows("took 5 bytes", true)
			w.belay("stop", "a", "--grace", "0")
			d.sees("code 0")
			w.checkPrompts("heard")
		})
	}
}

// hostile sets the clipboard and the title, asks for answers and changes modes, in 7 bits and in 8.
const hostile = `\033]52;c;RVZJTA==\007\033]2;EVIL\007\033P+qEVIL\033\\\033[21t\033[?1003h\302\2351337;EVIL\302\234\302\2335i\2335i\005\016`

func TestNoSequenceOfAnAgentsReachesTheTerminal(t *testing.T) {
	t.Parallel()
	for _, substrate := range []string{"tmux", "builtin"} {
		t.Run(substrate, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			d := w.desk(100, 30)
			w.sh("git init -q")
			// It also puts them in the name of a hook, which at this level it can plant, and in its last words.
			script := `printf '` + hostile + `\017\nseen\n'; touch ".git/hooks/$(printf '` + hostile + `')"; read -r _; printf 'last` + hostile + `\017\n'; exit 3`
			w.spawn("a", w.on(substrate), w.policy(at("landlock")), []string{"--no-wait", "--", "sh", "-c", script})
			w.waitText("a", "seen")
			d.tap("terminal")
			d.press("belay top; belay replay a --speed 100; echo over $?", "Enter")
			d.shows("^seen", true)
			var printed strings.Builder
			look := func(commands ...string) {
				for _, command := range commands {
					r := w.try(strings.Fields(command)...)
					printed.WriteString(r.stdout + r.stderr)
				}
			}
			look("read a", "read a --json", "status a --explain", "status a --explain --json", "wait a --match never --timeout 1ms")
			w.belay("keys", "a", "Enter")
			w.waitFor("a", "ended")
			look("read a", "status", "status a", "status --json", "events", "events --json", "replay a", "metrics", "wake a", "stop a", "send a hello")
			look("run --substrate " + substrate + " -- sh " + w.write("project/die.sh", `printf '`+hostile+`'; exit 1`))
			w.contains(printed.String(), "seen", "last", `\u009b5i`)
			if i := strings.IndexFunc(printed.String(), func(c rune) bool { return unicode.IsControl(c) && c != '\n' && c != '\t' }); i >= 0 {
				t.Errorf("a control character in %.100q", printed.String()[max(0, i-50):])
			}
			d.shows(`! +a +exited \(3\)`, true)
			d.press("q")
			d.shows(`^last(?s:.*) a/1 .* end `, true)
			d.press("q")
			w.eventually("the terminal's output", func() bool { return strings.Contains(w.file("terminal"), "over 0") })
			for _, sequence := range []string{"]52;", "]2;EVIL", "\x1bP", "[21t", "[?1003h", "\u009d", "\u009b", "\x9b5i", "\x05"} {
				if strings.Contains(w.file("terminal"), sequence) {
					t.Errorf("the terminal got %q", sequence)
				}
			}
		})
	}
}

func TestHabits(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.contains(w.belay("version"), "belay ", "linux/")
	w.contains(w.belay("participant", "message", "--help"), "belay participant message --body BODY --room ROOM")
	w.belay("__complete", "attach", "")
	if _, err := os.Stat(string(w.state)); err == nil {
		t.Error("a completion made the state directory")
	}
	w.spawn("dev", w.on("builtin"), w.policy("[budget]\ntokens = 5000\n"), []string{"--no-wait", "--", "sh", "-c", "head -c 300M /dev/zero | cksum; cat"})
	if got := w.belay("__complete", "send", "d"); got != "dev\n:4\n" {
		t.Errorf("the completions are %q", got)
	}
	w.contains(w.belay("__complete", "verify", "")+w.belay("__complete", "inspect", "dev", ""), "dev\n:0\n", "trace\n")
	w.contains(w.belay("__complete", "wait", "dev", "--until", "")+w.belay("__complete", "run", "--substrate", ""), "idle\n", "plain\n")
	w.contains(w.belay("status"), "NAME\tGEN\tSTATE\t", "\ndev\t1\t")
	w.fails(w.try("replay", "dev", "--generation", "2"), 1, "no generation 2")
	w.waitText("dev", "314572800")
	metrics := w.belay("metrics")
	for _, want := range []string{`cpu_seconds_total{agent="dev"} [\d.]*[1-9]`, `memory_bytes{agent="dev"} \d{6}`, `token_budget{agent="dev"} 5000`} {
		if !regexp.MustCompile(want).MatchString(metrics) {
			t.Errorf("no %s in:\n%s", want, metrics)
		}
	}
	d := w.desk(120, 24)
	d.press("belay status", "Enter")
	d.shows(`^NAME  GEN  STATE .*\ndev   1    \w`, true)
	d.press("stty cols 80; belay status", "Enter")
	d.shows(`^NAME  STATE .*SESSION *\ndev   [a-z]`, true)
}
