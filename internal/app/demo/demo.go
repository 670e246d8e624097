// Package demo shows a backlog becoming signed commits, and belay's guarantee on real processes, through the same
// client as every command. All that it prints is read back or measured.
package demo

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/hub/hubserver"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/supervisor"
)

//go:embed agent.sh
var script string

type demo struct {
	out    io.Writer
	root   string
	state  statedir.Dir
	client *supervisor.Client
	agents map[string]supervisor.Status
	steps  int
}

// Run plays the demo in a temporary directory, and leaves nothing behind.
func Run(ctx context.Context, out io.Writer) (err error) {
	d := &demo{out: out, agents: map[string]supervisor.Status{}}
	d.root, err = os.MkdirTemp("", "belay-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, statedir.RemoveAll(d.root)) }()
	executable, err := os.Executable()
	if err != nil {
		return err
	}
	d.state = statedir.Dir(filepath.Join(d.root, "state"))
	d.client, err = supervisor.NewClient(supervisor.Options{StateDir: string(d.state), Executable: executable})
	if err != nil {
		return err
	}
	defer d.client.Close()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for _, step := range []func(context.Context) error{d.backlog, d.start, d.prompt, d.task, d.kill} {
		err = step(ctx)
		if err != nil {
			break
		}
	}
	return errors.Join(err, d.shutDown(context.WithoutCancel(ctx)))
}

func (d *demo) say(format string, args ...any) { fmt.Fprintf(d.out, format+"\n", args...) }

// step starts a numbered paragraph.
func (d *demo) step(format string, args ...any) {
	if d.steps > 0 {
		d.say("")
	}
	d.steps++
	d.say("%d. %s", d.steps, fmt.Sprintf(format, args...))
}

func (d *demo) start(ctx context.Context) error {
	d.step("belay spawn: two live agents, each in a pane and a sandbox, with a session on the embedded hub.")
	for _, name := range []string{"dev", "qa"} {
		dir := filepath.Join(d.root, name)
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, "agent.sh"), []byte(script), 0o600); err != nil {
			return err
		}
		spec := supervisor.Spec{Name: name, Command: []string{"sh", "agent.sh"}, Dir: dir, Substrate: "builtin"}
		st, err := d.client.Spawn(ctx, spec, false)
		if err != nil {
			return err
		}
		if !st.State.Booted() {
			return hint.With(fmt.Errorf("%s did not start (%s): %s", name, st.EndReason, st.Error), "%s", st.Hint)
		}
		d.agents[name] = st
		d.say("   %-3s  pid %d, %s (tier %d), sandbox %s, session %s", name, st.PID, st.Substrate, st.Tier, st.Sandbox.Level,
			st.SessionID)
	}
	return nil
}

func (d *demo) prompt(ctx context.Context) error {
	d.step("Send dev two prompts. It can write its own directory, and cannot read qa's.")
	for _, text := range []string{"fix the cart", "read ../qa/agent.sh"} {
		if err := d.send(ctx, "dev", text); err != nil {
			return err
		}
	}
	lines, err := d.idleScreen(ctx, "dev")
	for _, line := range lines {
		d.say("   | %s", line)
	}
	return err
}

func (d *demo) kill(ctx context.Context) error {
	dev := d.agents["dev"]
	tree, err := proc.Descendants(dev.InitPID)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(tree, func(p proc.Process) bool { return p.PID == dev.PID })
	if i < 0 {
		return errors.New("dev is no longer running")
	}
	d.step("dev is %d processes; its helpers ignore HUP and TERM, and one has left its session.", len(tree))
	d.say("   kill -9 %d", dev.PID)
	killed := time.Now()
	if err := tree[i].Signal(syscall.SIGKILL); err != nil {
		return err
	}
	ended := supervisor.Condition{Target: supervisor.Target{Name: "dev"}, Until: []supervisor.State{lifecycle.Ended}}
	st, err := d.client.Wait(ctx, ended)
	if err != nil {
		return err
	}
	sessions, err := d.sessions(ctx)
	if err != nil {
		return err
	}
	left := alive(tree)
	session := sessions[dev.SessionID]
	if left > 0 || session.EndedAt.IsZero() {
		return fmt.Errorf("the guarantee did not hold: %d processes are left, and the session is live: %t", left,
			session.Live)
	}
	d.say("   the run ended (%s), with %d of its %d processes left", st.EndReason, left, len(tree))
	d.say("   its session ended on the hub %.1f ms after the kill; left alone it would last up to 90 s",
		session.EndedAt.Sub(killed).Seconds()*1000)
	d.say("   qa's session is live: %t", sessions[d.agents["qa"].SessionID].Live)
	return nil
}

func (d *demo) shutDown(ctx context.Context) error {
	var tree []proc.Process
	if qa, ok := d.agents["qa"]; ok {
		tree, _ = proc.Descendants(qa.KeeperPID)
	}
	if _, err := d.client.Shutdown(ctx, time.Second); err != nil || len(tree) == 0 {
		return err
	}
	sessions, err := d.sessions(ctx)
	open := 0
	for _, s := range sessions {
		if s.Live {
			open++
		}
	}
	if err == nil {
		d.step("Shut down: %d processes and %d open sessions are left.", alive(tree), open)
	}
	return err
}

func alive(tree []proc.Process) int {
	return len(slices.DeleteFunc(slices.Clone(tree), func(p proc.Process) bool { return !p.Alive() }))
}

// sessions reads the hub's own database, rather than trusting what the supervisor reports.
func (d *demo) sessions(ctx context.Context) (map[string]hubserver.Session, error) {
	h, err := hubserver.Open(d.state.HubStore())
	if err != nil {
		return nil, err
	}
	defer h.Close()
	list, err := h.Sessions(ctx)
	byID := map[string]hubserver.Session{}
	for _, s := range list {
		byID[s.ID] = s
	}
	return byID, err
}
