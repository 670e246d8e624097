package resolve

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/clone"
	"github.com/belay/belay/internal/sandbox/git"
)

// ownClone holds an agent that asks for a clone to its manager's check. Work from a clone can land, so a manager
// must not be able to have it judged more lightly than its own. The setup command could make a check pass.
func (d delegation) ownClone() error {
	o, required := d.request, d.manager.Check
	switch {
	case !o.Clone && o.Setup != "":
		return errors.New("cannot use a setup command with no clone")
	case !o.Clone || required.Command == "":
		return nil
	case o.Check.Command != "" && o.Check.Command != required.Command:
		return hint.With(fmt.Errorf("cannot choose a check: the operator requires %.200q", required.Command),
			"leave it out")
	case o.Setup != "" && o.Setup != setupOf(d.manager):
		return hint.With(errors.New("cannot choose a setup command, since the operator requires a check"), "leave it out")
	}
	d.Check = required
	d.Check.Attempts = cmp.Or(o.Check.Attempts, required.Attempts)
	return d.Check.Validate()
}

func setupOf(r spec.Resolved) string {
	if r.Clone == nil {
		return ""
	}
	return r.Clone.Setup
}

// CheckLandsFor refuses to let a manager land an agent that it started before it was held to its present check.
func CheckLandsFor(r, manager spec.Resolved) error {
	same := r.Check.Command == manager.Check.Command && setupOf(r) == setupOf(manager)
	if same || r.Origin.Manager == "" || manager.Check.Command == "" {
		return nil
	}
	return hint.With(fmt.Errorf("cannot land %s: its check is not the one that the operator now requires", r.Name),
		"only the operator can land it")
}

// viewOrClone gives the agent its view, in a clone of its own if it asks for one.
func (d delegation) viewOrClone() error {
	if !d.request.Clone {
		return d.view()
	}
	if d.manager.Worktree != nil {
		return hint.With(errors.New("cannot make a clone for a manager that has a worktree"),
			"the operator can give you a clone in its place")
	}
	request := spec.Request{Name: d.Name, Setup: cmp.Or(d.request.Setup, setupOf(d.manager))}
	own, err := clone.Describe(request, d.manager.BaseDir(), d.state)
	if err != nil {
		return err
	}
	if d.manager.Clone != nil {
		err = d.besideManagersClone(own)
	} else {
		err = d.cloneManagersDir(own)
	}
	if err != nil {
		return err
	}
	isPath := func(key string) bool { return key == spec.ChangeRead || key == spec.ChangeWrite }
	for _, change := range d.Wider(d.manager.Grants) {
		if isPath(change.Key) {
			return fmt.Errorf("cannot start %s: it would have access to %s, and you do not", d.Name, change.To)
		}
	}
	return nil
}

// besideManagersClone gives the agent what it would have had in its manager's clone, in another that is made alike.
func (d delegation) besideManagersClone(own spec.Clone) error {
	if err := d.view(); err != nil {
		return err
	}
	like := *d.manager.Clone
	like.Branch, like.Setup, like.From = own.Branch, own.Setup, nil
	if like.Base == "" && like.Onto != "" {
		like.Commit = "" // the head of that branch at the launch
	}
	d.Clone = &like
	d.Resolved, d.secrets = d.WithCloneAt(own.Folder(), d.secrets)
	d.dir = like.Origin()
	return nil
}

// cloneManagersDir gives the agent a clone of the repository that its manager works in.
func (d delegation) cloneManagersDir(own spec.Clone) error {
	had, objects := d.manager.View, own.Common+"/objects"
	// A manager that can write its directory could have pointed that at a repository which it may only read.
	if !had.Exposes(objects) || had.Writable(had.Dir) && !had.Writable(objects) {
		return fmt.Errorf("cannot make a clone of %s: that repository is not open to you", own.Repo)
	}
	d.Asked.Read = d.manager.Asked.Read
	d.Clone = &own
	if err := d.makeView(); err != nil {
		return err
	}
	for _, path := range had.Hide {
		for _, place := range []string{path, own.Inside(path)} {
			if d.View.Exposes(place) && !fspath.Within(place, own.Path+"/.git") {
				d.View.Hide = append(d.View.Hide, place)
			}
		}
	}
	guards := slices.Clone(had.Guards)
	d.View.Protect(slices.DeleteFunc(guards, func(g spec.Guard) bool { return !d.View.Writable(g.Path) }))
	d.View.HomeFiles = maps.Clone(had.HomeFiles)
	git.NoteHidden(&d.View)
	d.View.Git.NoSystemConfig = had.Git.NoSystemConfig
	return nil
}
