package landing

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/check"
	"github.com/belay/belay/internal/sandbox/clone"
	"github.com/belay/belay/internal/sandbox/credential"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/sandbox/hostrules"
	"github.com/belay/belay/internal/sandbox/limits"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// run makes a checkout as the agent's clone was made, and runs the setup and then the check there.
func (t trial) run(ctx context.Context) (Verdict, error) {
	hostrules.EnterProfile()
	defer func() { _ = statedir.RemoveAll(t.Dir) }() // in case the parent has been killed
	t.Agent, t.Secrets = t.Agent.WithCloneAt(t.Dir+"/clone", t.Secrets)
	checkout := t.Agent.Clone
	setup := checkout.Setup
	checkout.Setup, checkout.From = "", nil // the seal must come before the setup, which runs the agent's code
	checkout.Commit = t.Commit
	config := t.config(ctx)
	options := clone.Options{Hides: len(config.Agent.View.StandIns) > 0}
	if err := clone.Make(ctx, git.Store(t.State.Repos()), *checkout, options); err != nil {
		return Verdict{}, err
	}
	if err := clone.Prepare(ctx, config); err != nil {
		return Verdict{}, err
	}
	made, err := clone.Load(*checkout)
	if err != nil {
		return Verdict{}, err
	}
	sealed, err := sealCheckout(checkout.Path, checkout.Copy)
	if err != nil {
		return Verdict{}, err
	}
	config.Home, config.Layers = t.Dir+"/home", t.Dir+"/layers"
	if setup != "" {
		result, err := runSealed(ctx, config, setup, sealed)
		if err != nil || !result.Passed {
			result.Why = fmt.Sprintf("did not run: the setup, %.200s, %s", result.Command, result.Verdict())
			result.Command, result.ExitCode = check.Shown(t.Command, t.Secrets), nil
			return result, err
		}
	}
	verdict, err := runSealed(ctx, config, t.Command, sealed)
	verdict.LeftOut = made.LeftOut()
	return verdict, err
}

// runSealed runs a command. That passes only if it leaves the tree as it was, since it has otherwise tested another.
func runSealed(ctx context.Context, config check.Config, command string, sealed seal) (Verdict, error) {
	config.Agent.Check = spec.Check{Command: command}
	result := check.Run(ctx, config)
	if !result.Ran || result.Lingers {
		return Verdict{}, errors.New("it " + result.Verdict())
	}
	if changed := sealed.broken(); result.Passed && len(changed) > 0 {
		result.Passed, result.Why = false, "changed files of the tree that it was to leave as it is: "+somePaths(changed)
	}
	return Verdict{TurnCheck: result.TurnCheck, Sandbox: result.Level}, nil
}

// config describes the agent's sandbox, without the hosts that it has only for its CLI.
func (t trial) config(ctx context.Context) check.Config {
	policy, grants := t.Agent.Policy, t.Agent.Grants
	grants.Hosts = nil
	network := grants.Network(policy)
	network.Allow = slices.Concat(network.Allow, t.Allowed)
	runner := resolve.CommandRunner(t.Agent, t.Secrets, trust.Of(t.State))
	return check.Config{
		Agent:      t.Agent,
		Secrets:    t.Secrets,
		Dir:        t.Dir + "/check",
		ID:         "land-" + filepath.Base(t.Dir),
		Executable: t.Executable,
		Timeout:    t.Agent.Check.Limit(),
		Limits:     limits.Limits{Memory: policy.Limits.Memory.Bytes, Processes: policy.Limits.Processes},
		Network:    func() policies.Network { return network },
		Closed:     func(string, uint16) string { return "" },
		Credentials: credential.Config{
			Credentials: policy.Credentials,
			Policy:      func() policies.Policy { return policy },
			Values:      t.Secrets.Credentials,
			Run:         func(c policies.Command) (string, error) { return runner.Run(ctx, c) },
			Sent:        func(string, string) {},
			Withheld:    func(spec.LeftOut) {},
		},
		Started: func(run.Tree, run.LimitsReport) error { return nil },
	}
}
