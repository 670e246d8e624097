package e2e

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

var onWeb = []string{"--host", "web", "--dir", "shop"}

func TestRemoteAgentsOutliveTheConnectionAndEndTheirSessions(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	web := w.server("web")
	hub := web.embeddedHub()
	st := w.spawn("a", onWeb, web.on("builtin"), web.fake("-stubborn"))
	web.drop()
	web.eventually("sshd and the far end to go", func() bool { return len(web.matching("sshd", "__remote", "__told")) == 0 })
	w.env = append(w.env, "BELAY_HOST=web")
	defer func() { w.env = w.env[:len(w.env)-1] }()
	w.belay("send", "a", "still there?")
	web.checkPrompts("still there?")
	if hub.open() != 1 || len(decode[supervisor.Overview](w, w.belay("status", "--json", "--host", "local")).Agents) != 0 {
		t.Errorf("want one session there and no agent here; the sessions are %v", hub.sessions())
	}
	web.signal(st.KeeperPID, syscall.SIGKILL)
	if st := w.waitFor("a", "ended"); st.EndReason != lifecycle.Killed || st.SessionState != run.SessionEnded {
		t.Errorf("after a kill: %+v", st)
	}
	web.checkOver(hub)
	w.belay("restart", "a")
	w.belay("stop", "a", "--grace", "0")
	web.checkOver(hub)
	w.fails(w.try("stop", "b"), 1, `no agent named "b"`, "the agents are a")
}

func TestRemoteArgumentsStayTextAndOutOfSight(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	web := w.server("web")
	const secret = "s3cret-of-this-test"
	w.env = append(w.env, "TOKEN="+secret, "OTHER="+secret)
	words := []string{"$(touch pwned)", "`touch pwned`", "a'b\"c\\", "; touch pwned #", "two\nlines", "", "*", "~", "--host", "é ü"}
	cmd := w.command(slices.Concat([]string{"run", "--env", "TOKEN"}, onWeb, []string{"--", "sh", "-c",
		`touch up; printf '<%s>' "$@" "$TOKEN" "$OTHER"; cat; echo apart >&2; exit 255`, "sh"}, words)...)
	stdin, err := cmd.StdinPipe()
	w.must(err)
	wait := w.start(cmd)
	w.eventually("the agent", func() bool { return web.has("up") })
	for _, p := range slices.Concat(w.processes(), web.processes()) {
		if carrier := strings.Contains(p.command, "ssh") || strings.Contains(p.command, "belay __"); strings.Contains(p.command, secret) || carrier && strings.Contains(p.command, "pwned") {
			t.Errorf("in sight: %s", p.command)
		}
	}
	bulk := strings.Repeat("\x00\xff\r\n~.", 200_000)
	_, err = stdin.Write([]byte(bulk))
	w.must(err)
	w.must(stdin.Close())
	if r := wait(); r.code != 255 || r.stderr != "apart\n" || r.stdout != "<"+strings.Join(words, "><")+"><"+secret+"><>"+bulk {
		t.Errorf("exit %d, %q, %.300q", r.code, r.stderr, r.stdout)
	}
	if seen := web.file("../../commands"); strings.Contains(seen, "pwned") || !strings.Contains(seen, "belay __remote") {
		t.Errorf("the login shell was given %q", seen)
	}
	if got := w.sh("printf '1\\n2\\n' | while read -r n; do belay --host web policy check workspace >/dev/null 2>&1 || :; belay --host web doctor --prompt stdin -- cat - >/dev/null 2>&1 || :; echo $n; done"); got != "1\n2\n" {
		t.Errorf("a loop saw %q of its input", got)
	}
	w.sh("echo http://127.0.0.1:1/x | belay --host web notify set --on crash_loop --webhook=-")
	for _, host := range []string{"-oProxyCommand=true", "a b", "$(id)", "", "web,"} {
		w.fails(w.try("status", "--host="+host), 2, "as a host")
	}
	w.fails(w.try("stop", "a", "--host", "web,local"), 2, "stop acts on one host")
}

func TestRemoteForegroundRunEndsWithItsCaller(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	web := w.server("web")
	for i, end := range []struct {
		do   func(pid int)
		code int
		says string
	}{
		{func(pid int) { w.must(syscall.Kill(-pid, syscall.SIGINT)) }, 130, ""},
		{func(pid int) { w.signal(pid, syscall.SIGKILL) }, -1, ""},
		{func(int) { web.drop() }, 125, "the connection to web was lost"},
	} {
		cmd := w.command(slices.Concat([]string{"run", "--name", "a"}, onWeb, web.fake("-no-input"))...)
		wait := w.start(cmd)
		w.eventually("the boot", func() bool { return web.facts("a", i+1).Booted })
		end.do(cmd.Process.Pid)
		w.fails(wait(), end.code, end.says)
		if st := web.waitFor("a", "ended"); st.EndReason != lifecycle.Stopped {
			t.Errorf("end %d: %s", i, st.EndReason)
		}
		web.checkOver(web.embeddedHub())
	}
}

func TestRemoteSendSurvivesADropOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	web := w.server("web")
	// It ignores Enter for a while, so a send lasts.
	w.spawn("a", onWeb, web.on("builtin"), web.known(""), web.fake("-box", "-hooks", "-deaf", "700ms"))
	dropDuring := func(text string) result {
		before := len(events[*run.Sending](web.world, "a"))
		wait := w.start(w.command("--host", "web", "send", "a", text))
		w.eventually("the typing", func() bool { return len(events[*run.Sending](web.world, "a")) > before })
		web.down.Store(text == "second")
		web.drop()
		return wait()
	}
	if r := dropDuring("first"); r.code != 0 || r.stdout != "acknowledged\n" {
		t.Errorf("a send over a new link: %+v", r)
	}
	r := dropDuring("second")
	w.fails(r, 1, "cannot tell whether the prompt went in", "cannot reach web", "--id ")
	web.down.Store(false)
	w.belay("--host", "web", "send", "a", "second", "--id", events[*run.Sending](web.world, "a")[1].ID)
	w.contains(r.stderr, events[*run.Sending](web.world, "a")[1].ID)
	web.checkPrompts("first", "second")
}

func TestRemoteBelayIsMissingOrMismatched(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	web := w.server("web")
	web.write("path", "/usr/bin:/bin")
	for says, script := range map[string]string{
		"web has no belay":                         "",
		"the belay on web, v9.0.0, does not match": "echo belay-protocol 9 v9.0.0; cat",
		`it says: unknown command`:                 "echo unknown command >&2; exit 2",
	} {
		if w.must(os.RemoveAll(web.path("home/.local"))); script != "" {
			web.write("home/.local/bin/belay", "#!/bin/sh\n"+script)
		}
		r := w.try("--host", "web", "status")
		w.fails(r, 1, says)
		_, mend, _ := strings.Cut(r.stderr, " it with: ")
		w.sh(mend)
		w.belay("--host", "web", "shutdown")
	}
}

func TestSeveralHosts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	web, db := w.server("web"), w.server("db")
	web.spawn("a", web.on("builtin"), web.fake())
	w.spawn("b", w.on("builtin"), w.fake())
	lines := func(args ...string) (next func() string, end func()) {
		cmd := w.command(args...)
		out, err := cmd.StdoutPipe()
		w.must(err)
		w.must(cmd.Start())
		scanner := bufio.NewScanner(out)
		return func() string {
				t.Helper()
				if !scanner.Scan() {
					t.Fatalf("%v ended early", args)
				}
				return scanner.Text()
			}, func() {
				_, _ = cmd.Process.Kill(), cmd.Wait()
			}
	}
	row := func(line string) string { return strings.Join(strings.Fields(line)[:2], " ") }

	db.silent.Store(true)
	next, end := lines("status", "--host", "db,web", "--host", "local")
	if got := slices.Sorted(slices.Values([]string{row(next()), row(next()), row(next())})); !slices.Equal(got, []string{"HOST NAME", "local b", "web a"}) {
		t.Errorf("while db says nothing: %q", got)
	}
	db.down.Store(true)
	db.drop()
	w.contains(next(), "db", "unreachable")
	end()
	r := w.try("status", "--json", "--host", "web,db")
	w.fails(r, 1, "cannot reach db")
	if got := fmt.Sprint(decode[struct {
		Agents []struct{ Host, Name string }
		Hosts  []struct {
			Host      string
			Reachable bool
		}
	}](w, r.stdout)); got != "{[{web a}] [{web true} {db false}]}" {
		t.Errorf("status --json: %s", got)
	}
	r = w.try("events", "--host", "web,db,local")
	w.fails(r, 1, "cannot reach db")
	w.contains(r.stdout, "web:a/1", "local:b/1")

	next, end = lines("events", "--follow", "--json", "--host", "web,db")
	defer end()
	var seqs []uint64
	seen := map[string]bool{}
	await := func(what string) {
		for !seen[what] {
			e := decode[supervisor.Event](w, next())
			if seen[e.Host+" "+e.Kind] = true; e.Agent == "a" {
				seqs = append(seqs, e.Seq)
			}
		}
	}
	await("db unreachable")
	await("web launched")
	web.down.Store(true)
	web.drop()
	await("web unreachable")
	web.belay("stop", "a", "--grace", "0")
	web.down.Store(false)
	await("web reachable")
	await("web ended")
	for i, seq := range seqs {
		if seq != uint64(i+1) {
			t.Fatalf("across a drop, the events were %v", seqs)
		}
	}
}

func TestRemoteAttach(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	web := w.server("web")
	d := w.desk(90, 30)
	web.spawn("a", web.on("builtin"), []string{"--", "sh", "-c", `echo before; while read -r line; do echo "$line: $(stty size)"; done`})
	d.press("belay --host web attach a; echo code $?", "Enter")
	d.sees("before")
	d.press("typed", "Enter")
	d.sees("typed: 30 90")
	d.tmux("resize-window", "-t", "desk:", "-x", "100", "-y", "25")
	w.eventually("the new size", func() bool {
		d.press("again", "Enter")
		return strings.Contains(web.belay("read", "a"), "again: 25 100")
	})
	d.press("C-]")
	d.sees("code 0")
	web.belay("keys", "a", "Z", "Enter")
	d.press(`was=$(stty -g); belay --host web attach a; echo code $?; [ $was = $(stty -g) ] && echo as it' 'was`, "Enter")
	d.sees("Z: ")
	web.drop()
	d.sees("was lost")
	d.sees("as it was")
}

// It changes PATH, and so is not parallel.
func TestRemoteClient(t *testing.T) {
	w := newWorld(t)
	web := w.server("web")
	t.Setenv("PATH", strings.TrimPrefix(w.env[0], "PATH="))
	t.Setenv("TOKEN", "from-here")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c, err := supervisor.NewClient(supervisor.Options{Host: "web", Batch: true})
	w.must(err)
	defer c.Close()
	a := supervisor.Target{Name: "a"}
	_, err = c.Spawn(ctx, supervisor.Spec{Name: "a", Dir: "shop", Substrate: "builtin", Env: []string{"TOKEN"}, Command: []string{"sh", "-c", "echo $TOKEN; cat"}}, false)
	w.must(err)
	for o, err := range c.Changes(ctx) {
		switch w.must(err); {
		case len(o.Agents) != 1:
			t.Fatalf("the agents are %v", o.Agents)
		case o.Agents[0].Generation == 1:
			web.killSupervisor()
			_, err = c.Restart(ctx, a, supervisor.Restarting{})
			w.must(err)
		default:
			cancel()
		}
	}
	_, err = c.Wait(t.Context(), supervisor.Condition{Target: supervisor.Target{Name: "a", Generation: 2}, Match: "from-here"})
	w.must(err)
	if _, err := c.Wake(t.Context(), a, supervisor.Watch{}, nil); err != nil {
		t.Error(err)
	}
	if o, err := c.Shutdown(t.Context(), 0); err != nil || len(o.Agents) != 1 {
		t.Errorf("shutdown: %v, %v", o, err)
	}
	web.checkOver(web.embeddedHub())
}
