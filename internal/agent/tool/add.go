package tool

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/belay/belay/internal/agent/preflight"
	"github.com/belay/belay/internal/agent/recipe"
	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// A Registry adds and checks the tools of a state directory.
type Registry struct {
	State statedir.Dir
	// Ready runs the pre-launch checks.
	Ready func(resolve.Spec) ([]run.Check, error)
}

// A Report lists the steps of adding or checking a tool, up to the first that failed.
type Report struct {
	Name     string             `json:"name"`
	Recipe   string             `json:"recipe"`
	Dir      string             `json:"dir"`
	Schema   *jsonschema.Schema `json:"schema,omitempty"`
	Steps    []run.Check        `json:"steps"`
	Saved    bool               `json:"saved"`
	Callable bool               `json:"callable"`
}

func (r *Report) step(name, detail string, err error) bool {
	r.Steps = append(r.Steps, preflight.Outcome(name, detail, err))
	return err == nil
}

var (
	// validName leaves room for what SpecFor adds to make an agent's name, and for a harness's prefix.
	validName = lazy.Regexp(`^[a-z][a-z0-9_-]{0,31}$`)
	ownName   = lazy.Regexp(`^(status|send|read|wait|spawn|stop|receipts|ground|(hub|memory|lock)(_.*)?)$`)
)

func checkName(name string) error {
	if !validName().MatchString(name) {
		return hint.With(fmt.Errorf("%.60q cannot name a tool", name),
			"use up to 32 lower-case letters, digits, '-' and '_', and start with a letter")
	} else if ownName().MatchString(name) {
		return hint.With(fmt.Errorf("%s is kept for belay's own tools", name), "choose another name")
	}
	return nil
}

// Add checks a tool and saves it. t.Recipe may be any recipe reference. Nothing is changed unless every check
// before the save passes.
func (g Registry) Add(t spec.Tool) Report {
	report := Report{Name: t.Name, Recipe: t.Recipe, Dir: t.Dir}
	if !report.step("name", t.Name, checkName(t.Name)) {
		return report
	}
	r, err := recipe.Roots(t.Project).Load(t.Recipe, t.Project)
	if !report.step("recipe", r.Path, err) {
		return report
	}
	t.Recipe, report.Recipe = r.Path, r.Path
	r, err = r.WithDefaults(t.Defaults)
	for name, value := range t.Defaults {
		if policies.SecretIn(value) != "" {
			err = hint.With(fmt.Errorf("the default of %.64s looks like a secret, and every caller would see it", name),
				"name a variable in the recipe's env")
		}
	}
	schema := Schema(r)
	if !report.step("schema", signature(schema), err) {
		return report
	}
	report.Schema = schema
	s, err := sample(t, r)
	var agent resolve.Captured
	if err == nil {
		agent, _, err = resolve.Capture(s, g.State)
	}
	if !report.step("agent", fmt.Sprintf("%s in %s", agent.Program, t.Dir), err) {
		return report
	}
	t.Allowed = spec.Allowed{Policy: agent.Policy, Asked: agent.Asked, Harness: agent.Harness.Name}
	replaced := false
	// Adding a tool is the operator's consent to what its recipe grants.
	err = agent.Remember()
	if err == nil {
		replaced, err = save(t, g.State)
	}
	how := "as a new tool"
	if replaced {
		how = "in place of the old one"
	}
	report.Saved = report.step("saved", how, err)
	if report.Saved {
		report.Callable = report.step("callable", "now, through belay mcp", g.probe(t, r))
	}
	return report
}

// Check says whether a saved tool is callable now.
func (g Registry) Check(t spec.Tool) Report {
	report := Report{Name: t.Name, Recipe: t.Recipe, Dir: t.Dir, Saved: true}
	r, err := Open(t)
	if report.step("recipe", t.Recipe, err) {
		report.Schema = Schema(r)
		report.Callable = report.step("callable", "now, through belay mcp", g.probe(t, r))
	}
	return report
}

// probe does everything that a call of the tool does, except start the agent.
func (g Registry) probe(t spec.Tool, r recipe.Recipe) error {
	s, err := sample(t, r)
	if err == nil {
		_, err = Admit(t, s, g.State)
	}
	if err != nil {
		return err
	}
	checks, err := g.Ready(s)
	return errors.Join(err, preflight.Err(checks))
}

func signature(s *jsonschema.Schema) string {
	var args []string
	for name, p := range s.Properties {
		arg := name + " " + p.Type
		if p.Default != nil {
			arg += " = " + string(p.Default)
		}
		args = append(args, arg)
	}
	slices.Sort(args)
	return "(" + strings.Join(args, ", ") + ")"
}
