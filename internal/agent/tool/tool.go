package tool

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent/recipe"
	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// Open reads the tool's recipe as it is now, with the tool's defaults in place of its own.
func Open(t spec.Tool) (recipe.Recipe, error) {
	r, err := recipe.Roots(t.Project).Load(t.Recipe, t.Project)
	if err != nil {
		return r, err
	}
	return r.WithDefaults(t.Defaults)
}

// SpecFor returns the agent that a call with these values starts, under a new name.
func SpecFor(t spec.Tool, r recipe.Recipe, values map[string]any) (resolve.Spec, error) {
	s, err := r.Spec(values, t.Dir)
	s.Name = t.Name + "-" + strings.ToLower(rand.Text()[:6])
	return s, err
}

// sample returns an agent like any that the tool starts.
func sample(t spec.Tool, r recipe.Recipe) (resolve.Spec, error) {
	values := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(r.Args)) {
		if a := r.Args[name]; a.Default == nil {
			values[name] = append(slices.Clip(a.Values), "1")[0] // which every other type takes
		}
	}
	return SpecFor(t, r, values)
}

// Admit resolves an agent that the tool is to start. It refuses one with more access than t.Allowed, whoever
// edited the recipe, since a tool's caller is an agent. It also refuses any other growth that needs consent.
func Admit(t spec.Tool, s resolve.Spec, dir statedir.Dir) (resolve.Captured, error) {
	now, _, err := resolve.Capture(s, dir)
	if err != nil {
		return now, err
	}
	then := now.Grants
	then.Policy = t.Allowed.Policy
	then.Asked = t.Allowed.Asked
	then.HarnessName = t.Allowed.Harness
	then.View.Read = slices.DeleteFunc(slices.Clone(then.View.Read), func(path string) bool {
		return slices.Contains(now.Asked.Read, path) && !slices.Contains(then.Asked.Read, path)
	})
	wider := now.Wider(then)
	for _, name := range now.Asked.Env {
		if !slices.Contains(then.Asked.Env, name) {
			wider = append(wider, policies.Change{Key: "env", To: name})
		}
	}
	wider = append(wider, now.NeedingConsent()...)
	if len(wider) > 0 {
		return now, hint.With(fmt.Errorf("the recipe has become wider since the tool was added: %s", wider[0]),
			"an agent can edit a file in its directory; if this is your edit, run belay tool add %s again", t.Name)
	}
	return now, nil
}
