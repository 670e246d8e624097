package recipe

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/agent/skill"
	"github.com/belay/belay/internal/base/conf"
	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/store/trust"
)

// MaxDepth is how many delegations may follow one another.
const MaxDepth = 32

// A Library lists the folders that hold skills. The recipe SKILL/NAME is ROOT/SKILL/recipes/NAME.toml or .json.
type Library []string

// Roots returns the library of a project: the project's skills folder, and then the user's skills folder.
func Roots(project string) Library { return skill.Roots(project) }

var (
	extensions = []string{".toml", ".json"}
	inSkill    = lazy.Regexp(`^([a-z0-9][a-z0-9-]*)/([a-z0-9][a-z0-9_-]*)$`)
)

// IsPath reports whether a reference names a file rather than a skill's recipe.
func IsPath(ref string) bool { return slices.Contains(extensions, strings.ToLower(filepath.Ext(ref))) }

// resolved returns a recipe file's real path. It fails if an agent could have planted a link on the way to it.
func resolved(path string) (string, error) {
	if err := trust.Default().Check(path); err != nil {
		return "", fmt.Errorf("cannot read the recipe file %s: %w", path, err)
	}
	path, err := filepath.Abs(path)
	return fspath.Real(path), err
}

// find returns the one file that a reference, made in dir, can mean.
func (l Library) find(ref, dir string) (string, error) {
	if IsPath(ref) {
		return resolved(Path(dir, ref))
	}
	parts := inSkill().FindStringSubmatch(ref)
	if parts == nil {
		return "", hint.With(fmt.Errorf("%.100q names no recipe", ref),
			"write a path that ends in .toml or .json, or SKILL/RECIPE in lower case")
	}
	var found []string
	for _, root := range l {
		for _, extension := range extensions {
			path, err := resolved(filepath.Join(root, parts[1], "recipes", parts[2]+extension))
			if err != nil {
				return "", err
			}
			if _, err := os.Lstat(path); err == nil && !slices.Contains(found, path) {
				found = append(found, path)
			}
		}
	}
	switch len(found) {
	case 0:
		return "", hint.With(fmt.Errorf("there is no recipe %.100s", ref),
			"it would be %s/recipes/%s.toml under %s; belay recipe list shows what there is",
			parts[1], parts[2], strings.Join(l, " or "))
	case 1:
		return found[0], nil
	}
	return "", hint.With(fmt.Errorf("the recipe %s is ambiguous: it could be %s", ref, strings.Join(found, " or ")),
		"name one by its path, or remove the other")
}

// List returns the references of all the skills' recipes, whether or not they load.
func (l Library) List() (refs []string) {
	for _, root := range l {
		skills, _ := os.ReadDir(root)
		for _, skill := range skills {
			files, _ := os.ReadDir(filepath.Join(root, skill.Name(), "recipes"))
			for _, f := range files {
				extension := filepath.Ext(f.Name())
				if slices.Contains(extensions, extension) && !strings.HasPrefix(f.Name(), ".") {
					refs = append(refs, skill.Name()+"/"+strings.TrimSuffix(f.Name(), extension))
				}
			}
		}
	}
	slices.Sort(refs)
	return slices.Compact(refs)
}

// document is a recipe file.
type document struct {
	Description string         `toml:"description"`
	Use         string         `toml:"use"`
	Singleton   bool           `toml:"singleton"`
	Args        map[string]Arg `toml:"args"`
	Set         map[string]any `toml:"set"`
	Body
}

// Load reads the recipe that ref names, and the recipes that it delegates to. A relative path is taken from
// dir.
func (l Library) Load(ref, dir string) (Recipe, error) {
	r, err := l.load(ref, dir, nil, func(err error) error { return err })
	if err != nil {
		return r, err
	}
	return r, r.CheckHarness()
}

// LoadAt is Load for a reference that is written in a file. If the recipe is not found, the error points at
// that place.
func (l Library) LoadAt(ref, dir string, at conf.Place) (Recipe, error) {
	return l.load(ref, dir, nil, at.Wrong)
}

func (l Library) load(ref, dir string, users []string, blame func(error) error) (r Recipe, err error) {
	path, err := l.find(strings.TrimSpace(ref), dir)
	switch {
	case err != nil:
		return r, blame(err)
	case slices.Contains(users, path):
		err := fmt.Errorf("the recipes are circular: %s", strings.Join(append(users, path), " uses "))
		return r, blame(hint.With(err, "give one of them a command in place of use"))
	case len(users) > MaxDepth:
		return r, blame(hint.With(fmt.Errorf("the recipes delegate more than %d deep", MaxDepth),
			"use the last one more directly"))
	}
	file, source, err := trust.Default().ReadDefinition(path, "recipe")
	if errors.Is(err, os.ErrNotExist) {
		return r, blame(hint.With(err, "a relative path is taken from %s", dir))
	} else if err != nil {
		return r, err
	}
	var d document
	file.Synonyms = map[string]string{
		"extends":  "use",
		"delegate": "use",
		"recipe":   "use",
		"defaults": "args.NAME.default",
	}
	if err := file.Decode(&d); err != nil {
		return r, err
	}
	if d.Use != "" {
		r, err = l.load(d.Use, filepath.Dir(path), append(users, path), file.At("use").Wrong)
		if err != nil {
			return r, err
		}
	}
	r.files = append(slices.Clip(r.files), source)
	return r.under(d, file, path)
}

// under returns the recipe of a file that delegates to r.
func (r Recipe) under(d document, file *conf.File, path string) (_ Recipe, err error) {
	r.Path = path
	r.Description = cmp.Or(d.Description, r.Description)
	r.Args = merge(r.Args, nil) // a copy
	if d.Singleton {
		r.Singleton = cmp.Or(r.Singleton, path)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Args)) {
		at := file.At("args." + name)
		if err := checkArgName(name); err != nil {
			return r, at.Wrong(err)
		}
		r.Args[name], err = d.Args[name].narrow(r.Args[name], at)
		if err != nil {
			return r, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.Set)) {
		a := r.Args[name]
		a.Default, err = r.value(name, d.Set[name])
		if err != nil {
			return r, file.At("set." + name).Wrong(err)
		}
		a.Fixed = true
		r.Args[name] = a
	}
	next, err := r.Overlay(d.Body, file.At(""), filepath.Dir(path))
	if err != nil || d.Policy == "" {
		return next, err
	}
	policy, err := resolve.ReadPolicy(next.Policy)
	if err != nil || r.Policy == "" {
		return next, err
	}
	base, err := resolve.ReadPolicy(r.Policy)
	if wider := base.Wider(policy); err == nil && len(wider) > 0 {
		err = file.At("policy").Refuse(
			"a recipe can only narrow the one that it uses; a team file or --policy can replace a policy",
			"it is wider than %s: %s", r.Policy, wider[0])
	}
	return next, err
}
