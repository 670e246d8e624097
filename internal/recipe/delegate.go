package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/fspath"
	"github.com/belay/belay/internal/harness"
	"github.com/belay/belay/internal/hint"
	"github.com/belay/belay/internal/lifecycle"
	"github.com/belay/belay/internal/skill"
	"github.com/belay/belay/internal/state"
	"github.com/belay/belay/policies"
)

// An Order is the part of a Spec that a manager may choose. It holds the text
// of files, not their paths, so that nothing is read for it outside its sandbox.
type Order struct {
	Name string `json:"name"`
	// Dir must be the manager's own, where the paths of a policy mean the same to both.
	Dir     string   `json:"dir"`
	Command []string `json:"command"`
	Harness string   `json:"harness,omitempty"`
	// Policy is TOML. With none, the agent has the manager's.
	Policy       *string             `json:"policy,omitempty"`
	Env          []string            `json:"env,omitempty"`
	Instructions string              `json:"instructions,omitempty"`
	Skills       []skill.Skill       `json:"skills,omitempty"`
	Prompt       string              `json:"prompt,omitempty"`
	MCP          map[string][]string `json:"mcp,omitempty"`
	Restart      string              `json:"restart,omitempty"`
	Timeout      time.Duration       `json:"timeout_ns,omitempty"`
	Artifacts    []string            `json:"artifacts,omitempty"`
	Actions      map[string]Action   `json:"actions,omitempty"`
}

// Order is called inside the manager's sandbox, and reads the Spec's files there.
func (s Spec) Order() (o Order, err error) {
	if s.Origin.Singleton != "" {
		return o, errors.New("only the operator can start a singleton")
	}
	o = Order{
		Name: s.Name, Dir: fspath.Real(s.Dir), Command: s.Command, Harness: s.Harness, Env: s.Env, Instructions: s.Seat.Instructions, Prompt: s.Prompt,
		MCP: s.MCP, Restart: s.Restart, Timeout: s.Timeout, Artifacts: s.Artifacts, Actions: s.Actions,
	}
	if _, notPreset := policies.Preset(s.Policy); notPreset == nil {
		o.Policy = new(fmt.Sprintf("extends = %q", s.Policy))
	} else if s.Policy != "" {
		text, err := readFile(s.Policy, false)
		if err != nil {
			return o, fmt.Errorf("cannot read the policy %s: %w", s.Policy, err)
		}
		o.Policy = new(string(text))
	}
	o.Skills, err = LoadSkills(s.Skills, s.Dir)
	return o, err
}

// Delegate returns the recipe of an agent that a run of r starts, when r.Policy is the one in force.
// It is made from r and its secrets, not from the caller's environment, and has nothing that r has not.
func (r Recipe) Delegate(o Order, s Secrets, dir state.Dir) (Recipe, Secrets, error) {
	c := capture{Recipe: r, state: dir, dir: r.View.Dir, home: r.Home, secrets: s, spec: Spec{
		Harness: o.Harness, Prompt: o.Prompt, MCP: o.MCP, Artifacts: o.Artifacts, Actions: o.Actions,
		Seat: Seat{ReportsTo: r.Seat.Role, Instructions: o.Instructions}, Origin: Origin{Manager: r.Name},
	}}
	c.Name, c.Command, c.Skills, c.Timeout.Duration = o.Name, o.Command, o.Skills, max(o.Timeout, 0)
	c.Restart = cmp.Or(lifecycle.Restart(o.Restart), lifecycle.Never)
	c.Identity, c.Worktree, c.MCP, c.Pipes, c.Unnamed = "", nil, nil, false, false
	if r.Substrate.Name == Plain {
		c.Substrate = Substrate{Name: "builtin"}
	}
	if err := c.check(); err != nil {
		return Recipe{}, Secrets{}, err
	} else if o.Dir != r.View.Dir {
		return Recipe{}, Secrets{}, fmt.Errorf("a manager starts agents only in its own directory, %s", r.View.Dir)
	}
	if cmp.Or(o.Harness, filepath.Base(o.Command[0])) != r.Harness.Name {
		c.Harness = harness.Profile{}
	}
	d := delegation{&c, r, o}
	for _, step := range []func() error{d.policy, d.env, d.program, c.findHarness, d.view, d.hosts, c.takeSeat, c.takeActions} {
		if err := step(); err != nil {
			return Recipe{}, Secrets{}, err
		}
	}
	c.Env, c.Built = slices.Sorted(maps.Keys(c.secrets.Agent)), c.Policy.Sandbox
	return c.Recipe, c.secrets, nil
}

type delegation struct {
	*capture
	manager Recipe
	order   Order
}

// ErrBeyond refuses a manager an agent that has more than it does.
func ErrBeyond(name string, wider []policies.Change) error {
	var lines []string
	for _, c := range wider {
		lines = append(lines, c.String())
	}
	return hint.With(fmt.Errorf("the policy of %s is wider than your own: %s", name, strings.Join(lines, "; ")), "only the operator can change either")
}

// policy has the agent follow the manager's file, so that what is taken from the one is taken from both.
func (d delegation) policy() (err error) {
	asked := d.manager.Policy
	if asked.Manage = (policies.Manage{}); d.order.Policy != nil {
		if asked, err = policies.Parse("the policy", []byte(*d.order.Policy)); err != nil {
			return err
		}
	}
	var refused []policies.Change
	if d.Policy, refused = d.manager.Policy.Delegate(asked); len(refused) > 0 {
		return ErrBeyond(d.Name, refused)
	}
	d.Sources.Given, d.Sources.Capped = d.Policy, true
	return d.readBudget()
}

// env takes no value from the manager: one for a base URL would lead a key elsewhere.
func (d delegation) env() error {
	env := maps.Clone(d.secrets.Agent)
	for _, name := range d.manager.Built.Env {
		if !slices.Contains(slices.Concat(d.Policy.Sandbox.Env, d.order.Env, ordinary, d.manager.Harness.Env, d.manager.Harness.URLEnv), name) {
			delete(env, name)
		}
	}
	for _, entry := range d.order.Env {
		if _, has := env[entry]; !has {
			name, _, _ := strings.Cut(entry, "=")
			return fmt.Errorf("cannot set %.64s: a manager passes on its own variables, and no others", name)
		}
	}
	d.secrets.Agent = env
	return nil
}

// program looks only where the manager can.
func (d delegation) program() error {
	name, dirs := d.Command[0], []string{""}
	if !strings.Contains(name, "/") {
		dirs = filepath.SplitList(cmp.Or(d.secrets.Agent["PATH"], "/usr/local/bin:/usr/bin:/bin"))
	}
	for _, dir := range dirs {
		if d.Program = filepath.Join(dir, name); !filepath.IsAbs(d.Program) {
			d.Program = filepath.Join(d.dir, d.Program)
		}
		if _, err := exec.LookPath(d.Program); err == nil && d.manager.View.Exposes(fspath.Real(d.Program)) {
			return nil
		}
	}
	return hint.With(fmt.Errorf("cannot run %.200q: there is no such program in your sandbox", name), "a manager starts only what it could run itself")
}

// view is the manager's own, unless the policy has fewer paths. Even then it keeps all that was hidden or guarded.
func (d delegation) view() error {
	had := d.manager.View
	if slices.Equal(d.manager.Built.Write, d.Policy.Sandbox.Write) && slices.Equal(d.manager.Built.Read, d.Policy.Sandbox.Read) {
		return nil
	}
	if err := d.makeView(); err != nil {
		return err
	}
	for _, path := range had.Hide {
		if d.View.Exposes(path) {
			d.View.Hide = append(d.View.Hide, path)
		}
	}
	d.View.Protect(had.Guards)
	if d.View.HomeFiles = had.HomeFiles; newlyExposed(had, d.View) != "" {
		return fmt.Errorf("cannot start %s: it would have access to a path that you have not", d.Name)
	}
	return nil
}

// hosts holds those that the harness needs to what the manager can reach.
func (d delegation) hosts() error {
	if err := d.allowHarness(); err != nil {
		return err
	}
	reach := func(r Recipe) policies.Policy { return policies.Policy{Network: r.Network(r.Policy)} }
	if wider := reach(d.manager).Wider(reach(d.Recipe)); len(wider) > 0 {
		return ErrBeyond(d.Name, wider)
	}
	return nil
}

// ReportsTo reports whether a manager started r's agent, or is above it in their team file.
func (r Recipe) ReportsTo(manager Recipe) bool {
	return r.Name != manager.Name && (same(r.Origin.Manager, manager.Name) || same(r.Origin.Team, manager.Origin.Team) && r.Seat.ReportsTo == manager.Seat.Role)
}

// Beyond lists what r allows and its manager's does not, when each has the policy in force.
// What the operator chose for a seat, and that lets it do no more, is left out.
func (r Recipe) Beyond(manager Recipe) []policies.Change {
	// Until a restart, the sandboxes that stand may differ from the policies.
	built := policies.Policy{Sandbox: manager.Built}.Wider(policies.Policy{Sandbox: r.Built})
	wider := slices.DeleteFunc(r.Wider(manager, manager.Policy), func(c policies.Change) bool {
		return slices.Contains([]string{"harness", "identity", "recipe_dir"}, c.Key) || slices.Contains(built, c)
	})
	return append(built, wider...)
}
