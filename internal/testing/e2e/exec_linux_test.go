package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestExec(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"full", "landlock"} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			const secret = "a-value-that-no-trace-may-hold"
			const describe = `pwd; env | sort; readlink /proc/self/ns/*; cat /proc/self/limits /proc/self/cgroup
				grep -E '^(Cap|Seccomp|NoNewPrivs|Umask|SigIgn|SigBlk)' /proc/self/status; ls /proc/self/fd`
			w.spawn("a", w.on("builtin"), w.policy(at(level)+"[limits]\nprocesses = 200"), []string{"--env", "PASS=" + secret,
				"--", "sh", "-c", "(" + describe + `) > agent; echo up; while read -r line; do echo "got $line"; done`})
			w.waitText("a", "up")
			if got := w.belay("exec", "a", "--", "sh", "-c", describe); got != w.file("agent") {
				t.Errorf("exec has\n%s\nand the agent\n%s", got, w.file("agent"))
			}

			input := strings.Repeat("\x00\xff\r\n", 1<<18)
			r := w.piped(input, "exec", "a", "--", "sh", "-c", `cat; printf %s "$0" >&2; test ! -t 0 && exit 7`, "\xfe "+secret)
			if r != (result{input, "\xfe " + secret, 7}) {
				t.Errorf("got %d bytes, %q and exit %d", len(r.stdout), r.stderr, r.code)
			}
			w.fails(w.try("exec", "a", "--", "no-such-program"), 127, "no-such-program")
			w.fails(w.try("exec", "nobody"), 125, "no agent")
			w.fails(w.try("exec", "a", "--", "belay", "exec", "a"), 125, "from inside")
			// What leaves the session lives on, and must not keep the command waiting for its output.
			w.belay("exec", "a", "--", "sh", "-c", "setsid -w sh -c 'sleep 2 &'")

			sleepers := func() int { return len(w.matching("sleep 987")) }
			for sig, code := range map[syscall.Signal]int{syscall.SIGTERM: 143, syscall.SIGKILL: -1} {
				client := w.command("exec", "a", "--", "bash", "-mc", "sleep $((900+87)) & wait")
				wait := w.start(client)
				w.eventually("the command", func() bool { return sleepers() > 0 })
				w.belay("send", "a", sig.String())
				w.waitText("a", "got "+sig.String())
				w.waitFor("a", "idle")
				w.signal(client.Process.Pid, sig)
				w.fails(wait(), code)
				w.eventually("its session to end", func() bool { return sleepers() == 0 })
			}

			w.belay("stop", "a")
			events, receipt := w.belay("events", "a"), w.closingReceipt("a")
			w.contains(events, "exec 2: sh -c 'cat;", "[$PASS]", "exec 2 ended (code 7)")
			if strings.Contains(events, secret) || receipt.ExecCount != 7 || *receipt.Execs[2].ExitCode != 127 {
				t.Errorf("the receipt has %+v, and the trace\n%s", receipt.Execs, events)
			}
			w.fails(w.try("exec", "a"), 125, "ended")
		})
	}
}

func TestExecAtATerminal(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"full", "landlock"} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			d := w.desk(90, 30)
			w.spawn("a", w.on("builtin"), w.policy(at(level)), []string{"--", "cat"})
			d.press(`modes=$(stty -g); stat -Lc %d:%i /dev/stdin > outer; belay exec a; echo code $?`, "Enter")
			w.eventually("the shell", func() bool { return strings.Contains(w.belay("events", "a"), "exec 1: a shell") })
			d.press(`stat -Lc %d:%i /dev/stdin > inner; printf '\033]2;seized\a'; echo $BELAY_AGENT $(stty size) > /dev/stderr`, "Enter")
			d.sees("a 30 90")
			if w.file("inner") == w.file("outer") || strings.Contains(d.tmux("display", "-p", "-t", "desk:", "#T"), "seized") {
				t.Error("the sandbox has reached the operator's terminal")
			}
			d.press(`sh -c 'trap "stty size" WINCH; echo wait$0; while :; do sleep 0.1; done' ing`, "Enter")
			d.sees("waiting")
			d.tmux("resize-window", "-t", "desk:", "-x", "100", "-y", "25")
			d.sees("25 100")
			d.press("C-c")
			d.sees("^C")
			d.press("exit 3", "Enter")
			d.sees("code 3")
			d.press(`[ "$modes" = "$(stty -g)" ]; echo restored $?`, "Enter")
			d.sees("restored 0")
		})
	}
}

// TestMustHoldForExec has a command of the operator try the acts of TestMustHold.
func TestMustHoldForExec(t *testing.T) {
	asEachUser(t, func(t *testing.T, newWorld func(*testing.T) *world) {
		s := newScene(newWorld(t))
		s.root = false // the acts on /etc need a launcher
		for _, h := range []host{{name: "full", level: "full"}, {name: "landlock", level: "landlock"}} {
			policy := h.policy("read = ['../shelf', 'vendor']\nenv = ['ANTHROPIC_API_KEY']", fmt.Sprintf("allow = [%q]", s.allowed))
			st := s.spawn(h.name, s.on("builtin"), []string{"--policy", s.write(h.name+".toml", policy), "--", "probe"})
			acts := s.acts(h, st, st.KeeperPID)
			orders := map[string][]string{}
			for _, a := range acts {
				orders[a.name] = a.do
			}
			input, _ := json.Marshal(orders)
			outcomes := decode[map[string]string](s.world, s.piped(string(input), "exec", h.name, "--", binary("probe")).stdout)
			missing := s.missing(h.name)
			for _, a := range acts {
				failure, tried := outcomes[a.name]
				if !tried || a.stoppedBy == "" && failure != "" {
					t.Errorf("%s: exec could not %s: %s", h.name, a.name, failure)
				} else if a.stoppedBy != "" && failure == "" && !slices.Contains(missing, a.stoppedBy) {
					t.Errorf("%s: exec could %s", h.name, a.name)
				}
			}
		}
	})
}
