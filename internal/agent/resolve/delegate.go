package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/gateway"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/internal/store/trust"
	"github.com/belay/belay/policies"
)

// Order turns the Spec into a manager's request. It is called inside the manager's sandbox, and reads the
// Spec's files there.
func (s Spec) Order() (o spec.DelegateRequest, err error) {
	if s.Origin.Singleton != "" {
		return o, errors.New("only the operator can start a singleton")
	}
	if s.Base != "" || len(s.Copy) > 0 {
		return o, errors.New("only the operator can choose the base of a clone, or what is copied into it")
	}
	o = spec.DelegateRequest{
		Name: s.Name, Dir: fspath.Real(s.Dir), Command: s.Command, Harness: s.Harness, Env: s.Env,
		Instructions: s.Seat.Instructions, Prompt: s.Prompt,
		MCP: s.MCP, Restart: s.Restart, Timeout: s.Timeout, Artifacts: s.Artifacts, Actions: s.Actions,
		Clone: s.Clone, Setup: s.Setup,
	}
	o.Caps = s.caps()
	o.Check = s.turnCheck()
	if _, notPreset := policies.Preset(s.Policy); notPreset == nil {
		o.Policy = new(fmt.Sprintf("extends = %q", s.Policy))
	} else if s.Policy != "" {
		text, _, err := trust.Ledger{}.Read(s.Policy, spec.OpaqueSource)
		if err != nil {
			return o, fmt.Errorf("cannot read the policy %s: %w", s.Policy, err)
		}
		o.Policy = new(string(text))
	}
	o.Skills, err = LoadSkills(s.Skills, s.Dir)
	return o, err
}

// Delegate returns the launch settings of an agent that the manager r starts. r.Policy must be the manager's
// current policy.
//
// It starts from nothing. Each step adds one kind of grant, and only what r has itself, so a grant that no step
// knows of is not passed on. Nothing comes from the caller's environment.
func Delegate(
	r spec.Resolved, o spec.DelegateRequest, s spec.Secrets, dir statedir.Dir,
) (spec.Resolved, spec.Secrets, error) {
	c := capture{state: dir, ledger: trust.Of(dir), dir: r.View.Dir, home: r.Home, ceiling: &r.View}
	c.spec = Spec{
		Harness: o.Harness, Prompt: o.Prompt, MCP: o.MCP, Artifacts: o.Artifacts, Actions: o.Actions,
		Seat: spec.Seat{ReportsTo: r.Seat.Role, Instructions: o.Instructions}, Origin: spec.Origin{Manager: r.Name},
	}
	c.Resolved = spec.Resolved{
		Version: spec.Version, Name: o.Name, Command: o.Command, Skills: o.Skills,
		Home: r.Home, SigningKey: r.SigningKey, Waivers: r.Waivers,
	}
	c.Restart = cmp.Or(lifecycle.Restart(o.Restart), lifecycle.Never)
	c.Timeout.Duration = max(o.Timeout, 0)
	c.Sources.Caps = o.Caps
	c.Check = o.Check
	if err := c.check(); err != nil {
		return spec.Resolved{}, spec.Secrets{}, err
	}
	if o.Dir != r.View.Dir {
		err := fmt.Errorf("a manager starts agents only in its own directory, %s", r.View.Dir)
		return spec.Resolved{}, spec.Secrets{}, err
	}
	d := delegation{capture: &c, manager: r, managerSecrets: s, request: o}
	for _, step := range []func() error{
		d.ownClone, d.substrate, d.policy, d.harness, d.env, d.credentials, d.program, d.ssh,
		d.viewOrClone, d.tools, d.hosts, d.seat,
		d.cli, c.takeActions, c.checkAttempts, c.separate,
	} {
		if err := step(); err != nil {
			return spec.Resolved{}, spec.Secrets{}, err
		}
	}
	return c.Resolved, c.secrets, nil
}

// delegation is a capture that is limited to what a manager has.
type delegation struct {
	*capture
	manager        spec.Resolved
	managerSecrets spec.Secrets
	request        spec.DelegateRequest
}

// substrate uses the manager's substrate, unless that is the operator's own terminal.
func (d delegation) substrate() error {
	d.Substrate = d.manager.Substrate
	if d.Substrate.Name == spec.Plain {
		d.Substrate = spec.Substrate{Name: "builtin"}
	}
	return nil
}

// harness uses the manager's captured profile for the same CLI.
func (d delegation) harness() error {
	if cmp.Or(d.request.Harness, filepath.Base(d.Command[0])) == d.manager.Harness.Name {
		d.Harness = d.manager.Harness
	}
	return d.findHarness()
}

// seat keeps an agent that may write all that its manager may within the manager's write scope.
func (d delegation) seat() error {
	if len(d.manager.Seat.WriteScope) > 0 && slices.Equal(d.Policy.Sandbox.Write, d.manager.Policy.Sandbox.Write) {
		d.spec.Seat.WriteScope = d.manager.Seat.WriteScope
	}
	return d.takeSeat()
}

// ErrBeyond returns the error for an agent that would have more access than its manager.
func ErrBeyond(name string, wider []policies.Change) error {
	var lines []string
	for _, c := range wider {
		lines = append(lines, c.String())
	}
	return hint.With(fmt.Errorf("the policy of %s is wider than your own: %s", name, strings.Join(lines, "; ")),
		"only the operator can change either")
}

// policy makes the agent follow the manager's policy file, so that an edit which narrows it narrows both
// agents.
func (d delegation) policy() (err error) {
	asked := d.manager.Policy
	asked.Manage = policies.Manage{}
	if d.request.Policy != nil {
		asked, err = asked.Extend("the policy", []byte(*d.request.Policy))
		if err != nil {
			return err
		}
	}
	var refused []policies.Change
	d.Policy, refused = d.manager.Policy.Delegate(asked)
	if len(refused) > 0 {
		return ErrBeyond(d.Name, refused)
	}
	d.Sources = spec.Sources{Policy: d.manager.Sources.Policy, Given: d.Policy, Capped: true}
	d.Sources.Default = d.manager.Sources.Default
	d.Sources.Caps = d.request.Caps
	d.Prices, d.Sources.Prices = d.manager.Prices, d.manager.Sources.Prices
	return d.readBudget()
}

// env passes on those of the manager's variables that the agent's policy, harness or request names. It takes no
// value from the request, because a base URL could send a key elsewhere.
func (d delegation) env() error {
	has := d.managerSecrets.All()
	for _, entry := range d.request.Env {
		if _, found := has[entry]; !found {
			name, _, _ := strings.Cut(entry, "=")
			return fmt.Errorf("cannot set %.64s: a manager passes on its own variables, and no others", name)
		}
	}
	env := map[string]string{}
	pass := func(names ...string) {
		for _, name := range names {
			if value, found := has[name]; found {
				env[name] = value
			}
		}
	}
	pass(slices.Concat(spec.OrdinaryVariables, gitIdentity, d.Policy.Sandbox.Env, d.request.Env)...)
	pass(slices.Concat(d.Harness.Env, d.Harness.URLEnv)...)
	for _, name := range spec.ShellSettings() {
		if !slices.Contains(d.manager.Asked.Env, name) && !slices.Contains(d.manager.Built.Env, name) {
			pass(name) // one that the manager asked for may hold a password
		}
	}
	pass(gateway.URLVariables(env)...) // a key goes only where it goes for the manager
	d.Asked.Env = slices.Sorted(slices.Values(d.request.Env))
	d.Asked.Passed = d.Asked.Env
	d.secrets = spec.Secrets{
		Version: spec.Version, Agent: env, Umask: d.managerSecrets.Umask,
		Keeper: d.managerSecrets.Keeper, Certificates: d.managerSecrets.Certificates,
	}
	return nil
}

// program finds the agent's program, among the files that the manager can see.
func (d delegation) program() error {
	name := d.Command[0]
	dirs := []string{""}
	if !strings.Contains(name, "/") {
		dirs = filepath.SplitList(cmp.Or(d.secrets.Agent["PATH"], "/usr/local/bin:/usr/bin:/bin"))
	}
	for _, dir := range dirs {
		d.Program = filepath.Join(dir, name)
		if !filepath.IsAbs(d.Program) {
			d.Program = filepath.Join(d.dir, d.Program)
		}
		if _, err := exec.LookPath(d.Program); err == nil && d.manager.View.Exposes(fspath.Real(d.Program)) {
			return nil
		}
	}
	return hint.With(fmt.Errorf("cannot run %.200q: there is no such program in your sandbox", name),
		"a manager starts only what it could run itself")
}

// view gives the agent the manager's view, unless its policy has fewer paths. Even then, all that was hidden or
// guarded stays so.
func (d delegation) view() error {
	had, built := d.manager.View, d.manager.Built
	d.Asked.Read = d.manager.Asked.Read
	asked := d.Policy.Sandbox
	if slices.Equal(built.Write, asked.Write) && slices.Equal(built.Read, asked.Read) &&
		slices.Equal(built.Hide, asked.Hide) {
		d.View = had
		return nil
	}
	d.leaveClone(d.manager.Grants)
	if err := d.makeView(); err != nil {
		return err
	}
	d.Clone, d.dir = nil, had.Dir // a manager's clone stays the manager's
	for _, path := range had.Hide {
		if d.View.Exposes(path) {
			d.View.Hide = append(d.View.Hide, path)
		}
	}
	d.View.Protect(had.Guards)
	d.View.HomeFiles = maps.Clone(had.HomeFiles)
	git.NoteHidden(&d.View)
	d.View.Git.NoSystemConfig, d.View.Git.PushesToUpstream = had.Git.NoSystemConfig, had.Git.PushesToUpstream
	if len(spec.WiderView(had, d.View)) > 0 {
		return fmt.Errorf("cannot start %s: it would have access to a path that you cannot access", d.Name)
	}
	return nil
}

// hosts allows the hosts that the harness needs, if the manager can reach them.
func (d delegation) hosts() error {
	if err := d.allowHarness(); err != nil {
		return err
	}
	reach := func(r spec.Resolved) policies.Policy { return policies.Policy{Network: r.Network(r.Policy)} }
	if wider := reach(d.manager).Wider(reach(d.Resolved)); len(wider) > 0 {
		return ErrBeyond(d.Name, wider)
	}
	return nil
}

// ExceedsManager lists what r allows and its manager does not. Both must carry their current policies. It
// leaves out what the operator chose for a seat, where that grants no more access.
func ExceedsManager(r spec.Resolved, manager spec.Resolved) []policies.Change {
	// Until a restart, a running sandbox may differ from its policy.
	built := policies.Policy{Sandbox: manager.Built}.Wider(policies.Policy{Sandbox: r.Built})
	manager.Check = spec.Check{} // it judges only the manager's own turns
	if r.Clone == nil && r.View.Dir == manager.View.Dir {
		manager.Clone = nil // it works in the manager's clone
	}
	wider := slices.DeleteFunc(r.Wider(manager.Grants), func(c policies.Change) bool {
		switch {
		case isPolicyKey(c.Key):
			return slices.Contains(built, c)
		case c.Key == spec.ChangePrice: // each has the operator's prices from the time of its launch
			return true
		case c.Key == spec.ChangeEnv: // a manager's own agent has its variables from the manager
			return r.Origin.Manager != ""
		}
		return c.Key != spec.ChangeDir || r.Origin.Manager != ""
	})
	return append(built, wider...)
}
