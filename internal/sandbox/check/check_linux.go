package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/belay/belay/internal/base/proc"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/confine"
	"github.com/belay/belay/internal/sandbox/credential"
	"github.com/belay/belay/internal/sandbox/limits"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// killTimeout bounds the wait for a process that is stuck in the kernel.
const killTimeout = 30 * time.Second

// Config describes one check.
type Config struct {
	// Agent and Secrets are those of the agent whose work is checked. Agent has the command.
	Agent   spec.Resolved
	Secrets spec.Secrets
	// Dir is a folder for Run to make and remove, out of every agent's reach.
	Dir string
	// Home and Layers, if set, are kept, and used in place of fresh ones in Dir.
	Home, Layers string
	// ID names the cgroup, and Executable is the path of belay.
	ID, Executable string
	Timeout        time.Duration
	Limits         limits.Limits

	// Network returns the hosts that the check may reach. Closed is as in egress.Gate.
	Network func() policies.Network
	Closed  func(host string, port uint16) string
	// Credentials are for the check's own broker, which leaves out every model key.
	Credentials credential.Config

	// Started is called when the sandbox stands. The command runs only if it returns nil.
	Started func(run.Tree, run.LimitsReport) error
}

// A Result is what Run has seen. Its output is redacted.
type Result struct {
	run.TurnCheck
	// Ran means that the command failed or passed on its own merits: it exited, or it broke a limit.
	Ran bool
	// OutputCut means that the output is only the end of what was printed.
	OutputCut bool
	// Lingers means that the check's processes were not seen to end.
	Lingers bool
	// Level is that of its sandbox.
	Level policies.Level
}

// Run runs a check, and returns when all its processes are gone. They also die with the calling process.
// If ctx ends first, the check is cut off.
func Run(ctx context.Context, c Config) Result {
	c.Home = cmp.Or(c.Home, filepath.Join(c.Dir, "home"))
	c.Layers = cmp.Or(c.Layers, filepath.Join(c.Dir, "layers"))
	r := &runner{Config: c}
	began := time.Now()
	err := r.run(ctx)
	switch {
	case err != nil && ctx.Err() != nil:
		r.result.Why, r.result.CutOff = "was cut off", true
	case err != nil:
		r.result.Why = "could not run: " + scrub.Line(c.Secrets.Redact(err.Error()), 400)
	case r.result.Lingers && r.result.Why == "":
		r.result.Why = "left processes that were not seen to end"
	}
	if err := statedir.RemoveAll(c.Dir); err != nil {
		slog.Warn("cannot remove a check's folder", "err", err)
	}
	result := r.result
	result.Command = Shown(c.Agent.Check.Command, c.Secrets)
	result.Passed = result.Why == "" && *result.ExitCode == 0
	result.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
	result.Output, result.OutputCut = r.log.text(c.Secrets, !result.Passed)
	return result
}

type runner struct {
	Config
	broker *credential.Broker
	box    *confine.Sandbox
	log    log
	result Result
}

// run returns nil only if the result has an exit code, or says why it has none.
func (r *runner) run(ctx context.Context) (err error) {
	if err := r.makeBroker(); err != nil {
		return err
	}
	if err := r.openSandbox(ctx); err != nil {
		return err
	}
	r.result.Level = r.box.Report.Level
	serving, stopServing := context.WithCancel(ctx)
	var services sync.WaitGroup
	var guard *limits.Guard
	defer func() {
		r.kill()
		stopServing()
		services.Wait()
		r.box.CloseFiles()
		if guard != nil {
			_ = guard.Close() // an empty cgroup that is left does no harm
		}
	}()
	guard, err = limits.Apply(r.ID, r.box.Tree.Init, r.Limits)
	if err != nil {
		return err
	}
	if err := r.Started(r.box.Tree, guard.Report()); err != nil {
		return err
	}
	command, err := r.command(r.serveNetwork(serving, &services))
	if err != nil {
		return err
	}
	_ = r.box.Stdin.Close()
	services.Go(func() { _ = proc.CopyOutput(&r.log, r.box.Stdout, serving.Done()) })
	if _, err := r.box.Start(ctx, command); err != nil {
		return err
	}
	return r.await(ctx, guard)
}

func (r *runner) openSandbox(ctx context.Context) (err error) {
	grants := r.Agent.Grants
	grants.Login = ""
	s := confine.SpecFor(grants, r.Agent.Name, r.Network())
	s.Executable = r.Executable
	s.Home = r.Home
	s.Temp = filepath.Join(r.Dir, "tmp")
	s.Layers = r.Layers
	for _, addr := range s.Loopback {
		if r.broker.Claims(addr.Addr().String(), addr.Port()) {
			s.Divert = append(s.Divert, addr)
		}
	}
	if err := errors.Join(statedir.RemoveAll(r.Dir), os.MkdirAll(r.Dir, 0o700), os.MkdirAll(s.Home, 0o700)); err != nil {
		return err
	}
	r.box, err = confine.Open(ctx, s)
	return err
}

// await returns when the command has exited or has broken a limit.
func (r *runner) await(ctx context.Context, guard *limits.Guard) error {
	timer := time.NewTimer(r.Timeout)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-timer.C:
		r.result.Why = fmt.Sprintf("ran out of time after %s", policies.Duration{Duration: r.Timeout})
	case why := <-guard.Exceeded():
		r.result.Why = "was killed: " + why
	case <-r.box.Ended():
		r.result.ExitCode = new(r.box.Exit().Code)
		if why := guard.Check(); why != "" {
			r.result.Why = "was killed: " + why
		}
	}
	r.result.Ran = true
	return nil
}

func (r *runner) kill() {
	ctx, cancel := context.WithTimeout(context.Background(), killTimeout)
	defer cancel()
	if err := r.box.Close(ctx); err != nil {
		slog.Error("cannot see a check's processes end", "err", err)
		r.result.Lingers = true
	}
}
