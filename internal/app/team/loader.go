package team

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/belay/belay/internal/agent/recipe"
	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/conf"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/policies"
)

// A loader turns the entries of a team file into agents.
type loader struct {
	document
	file      *conf.File
	path, dir string
	recipes   map[string]recipe.Recipe
}

func (l loader) agent(name string, at conf.Place) (a Agent, err error) {
	e := l.Agents[name]
	if err := spec.CheckName(name); err != nil {
		return a, at.Wrong(err)
	}
	r, err := l.recipe(strings.TrimSpace(e.Recipe), at.At("recipe"))
	if err != nil {
		return a, err
	}
	if e.WriteScope != nil && len(e.WriteScope) == 0 && e.Policy == "" && r.Policy == "" {
		e.Policy = policies.ReadOnly
	}
	r, err = r.Overlay(e.Body, at, l.dir)
	if err != nil {
		return a, err
	}
	a = Agent{Spec: resolve.Spec{Name: name, Dir: recipe.Path(l.dir, e.Dir)}, After: e.After, Needs: e.Needs, at: at}
	if err := a.setHost(e); err != nil {
		return a, err
	}
	place := func(path string) string { return recipe.Path(l.dir, path) }
	if a.usesHostsFiles() {
		place = remotePath
	} else if err := r.CheckHarness(); err != nil {
		return a, err
	}
	if r.Clone && e.Worktree {
		return a, at.At("worktree").Refuse("leave one of them out", "an agent cannot have both a worktree and a clone")
	}
	dir, err := a.checkout(e)
	if err != nil {
		return a, err
	}
	s, err := r.Spec(e.Set, dir)
	if wrong, ok := errors.AsType[recipe.ValueError](err); ok {
		return a, at.At("set").At(wrong.Name).Wrong(wrong.Err)
	} else if err != nil {
		return a, at.At("set").Wrong(err)
	}
	s.Name = a.Name
	s.Dir = a.Dir
	s.Branch = a.Branch
	s.Origin.Team = l.path
	s.Answers = standInAnswers(s.Prompt)
	kind, socket, named := strings.Cut(strings.TrimSpace(e.Substrate), ":")
	s.Substrate = strings.ToLower(kind)
	if named {
		s.Substrate += ":" + place(socket)
	} else if s.Substrate != "" && !slices.Contains(spec.Hosting, s.Substrate) {
		return a, at.At("substrate").Refuse("use one of "+strings.Join(spec.Hosting, ", "),
			"%.40q is not a substrate that a team can use", e.Substrate)
	}
	if e.Identity != "" {
		s.Identity = place(e.Identity)
	}
	a.Spec = s
	if a.usesHostsFiles() {
		if err := a.inlinePolicy(); err != nil {
			return a, err
		}
	}
	err = a.setRole(e)
	return a, err
}

// checkout gives the agent its branch, and returns the directory that it will work in.
func (a *Agent) checkout(e entry) (string, error) {
	if info, err := os.Stat(a.Dir); !a.usesHostsFiles() && (err != nil || !info.IsDir()) {
		return "", a.at.At("dir").Refuse("a relative path is taken from the team file's folder", "%s is not a directory",
			a.Dir)
	}
	if !e.Worktree && e.Branch != "" {
		return "", a.at.At("branch").Refuse("add worktree = true", "only a worktree has a branch of its own")
	}
	if e.Worktree {
		a.Branch = cmp.Or(strings.TrimSpace(e.Branch), "belay/"+a.Name)
		if err := git.CheckBranch(a.Branch); err != nil {
			return "", a.at.At("branch").Wrong(err)
		}
	}
	if a.usesHostsFiles() {
		return ".", nil // only that host can say more
	}
	if !e.Worktree {
		return a.Dir, nil
	}
	w, err := a.Worktree()
	if err != nil {
		return "", a.at.At("worktree").Wrong(err)
	}
	return w.Dir(), nil
}

// recipe reads an import only when an agent uses it, so that an unused broken import is no error.
func (l loader) recipe(ref string, at conf.Place) (r recipe.Recipe, err error) {
	r, known := l.recipes[ref]
	if known || ref == "" {
		return r, nil
	}
	target, imported := l.Imports[ref]
	switch direct := recipe.IsPath(ref) || strings.Contains(ref, "/"); {
	case imported && direct:
		return r, at.Refuse("give the import a plain name",
			"%.100q is ambiguous: it is both an import and a recipe's own name", ref)
	case imported:
		at = l.file.At("imports." + ref)
	case direct:
		target = ref
	default:
		advice := fmt.Sprintf(`add %.64s = "PATH.toml" or "SKILL/RECIPE" under [imports]`, ref)
		return r, at.Refuse(suggest(ref, slices.Sorted(maps.Keys(l.Imports)), advice), "nothing is imported as %.100q", ref)
	}
	l.recipes[ref], err = recipe.Roots(l.dir).LoadAt(target, l.dir, at)
	return l.recipes[ref], err
}
