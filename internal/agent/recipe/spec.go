package recipe

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/conf"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/spell"
	"github.com/belay/belay/internal/model/spec"
)

// A ValueError says that one argument's value is invalid or missing.
type ValueError struct {
	Name string
	Err  error
}

func (e ValueError) Error() string { return fmt.Sprintf("%.64s: %v", e.Name, e.Err) }
func (e ValueError) Unwrap() error { return e.Err }

// value checks the value that a caller gives for an argument, and returns its canonical text.
func (r Recipe) value(name string, given any) (string, error) {
	a, declared := r.Args[name]
	switch err := checkArgName(name); {
	case err != nil:
		return "", err
	case len(r.Args) == 0:
		return "", hint.With(errors.New("there is no such argument"), "only a recipe with [args] takes values")
	case !declared:
		return "", hint.With(errors.New("there is no such argument"),
			"did you mean %s?", spell.Nearest(name, slices.Sorted(maps.Keys(r.Args))))
	}
	text, err := a.parse(given)
	if err == nil && a.Fixed && text != a.Default {
		err = hint.With(fmt.Errorf("the recipe has set it to %.100q", a.Default),
			"leave it out, or use the recipe that this one delegates to")
	}
	return text, err
}

// ParseValues reads entries of the form NAME=VALUE. Its error is worded to follow the name of the flag that
// took them.
func ParseValues(entries []string) (map[string]any, error) {
	values := map[string]any{}
	for _, entry := range entries {
		name, value, ok := strings.Cut(entry, "=")
		if _, twice := values[name]; !ok || twice {
			return nil, errors.New("takes NAME=VALUE, once for each name")
		}
		values[name] = value
	}
	return values, nil
}

// WithDefaults returns the recipe with these defaults in place of its own.
func (r Recipe) WithDefaults(defaults map[string]string) (Recipe, error) {
	r.Args = merge(r.Args, nil)
	for _, name := range slices.Sorted(maps.Keys(defaults)) {
		text, err := r.value(name, defaults[name])
		if err != nil {
			return r, ValueError{name, err}
		}
		a := r.Args[name]
		a.Default = text
		r.Args[name] = a
	}
	return r, nil
}

// Spec returns the agent that the recipe describes with the given values. dir is the agent's absolute
// directory, and relative paths are taken from it. A value is never split into words.
func (r Recipe) Spec(given map[string]any, dir string) (resolve.Spec, error) {
	values := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		var err error
		values[name], err = r.value(name, given[name])
		if err != nil {
			return resolve.Spec{}, ValueError{name, err}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Args)) {
		a := r.Args[name]
		if _, set := values[name]; !set {
			values[name], set = a.Default.(string)
			if !set {
				err := hint.With(fmt.Errorf("the recipe needs this %s, and has no default", a.Type),
					"give it with --set %s=VALUE, or in a team file under set", name)
				return resolve.Spec{}, ValueError{name, err}
			}
		}
		if a.Type == "path" {
			values[name] = r.pathValue(dir, values[name])
		}
	}
	room := conf.MaxSize
	var read []string
	fill := func(text, dir string) string {
		if slices.Contains(placeholder().FindAllString(text, -1), "{"+ownDir+"}") && !slices.Contains(read, dir) {
			read = append(read, dir)
		}
		text, _ = template{text, dir}.fill(values, &room)
		return text
	}
	s := resolve.Spec{
		Dir:       dir,
		Harness:   r.Harness,
		Policy:    r.Policy,
		Env:       r.Env,
		MCP:       r.MCP,
		Restart:   r.Restart,
		Timeout:   r.timeout.Duration,
		MaxCost:   r.MaxCost,
		MaxTokens: r.MaxTokens,
		Prompt:    fill(r.Prompt, r.promptDir),
		Seat:      spec.Seat{Instructions: fill(r.Instructions, r.instructionsDir)},
		Skills:    r.Skills,
		Artifacts: r.Artifacts,
		Actions:   r.Actions,
		Origin:    spec.Origin{Recipe: r.Path, Singleton: r.Singleton, Values: values},
		Files:     r.files,
	}
	for _, arg := range r.Command {
		s.Command = append(s.Command, fill(arg, r.commandDir))
	}
	s.Check, s.Attempts, s.CheckTimeout = fill(r.Check, r.checkDir), r.Attempts, r.checkTimeout.Duration
	s.Clone, s.Base, s.Copy, s.Setup = r.Clone, r.Base, r.Copy, fill(r.Setup, r.setupDir)
	s.Read = read
	if room < 0 {
		return resolve.Spec{}, hint.With(errors.New("the values come to more than 1 MB where they are used"),
			"put long text in a file, and give its path")
	}
	return s, nil
}
