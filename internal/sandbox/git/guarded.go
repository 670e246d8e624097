package git

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/model/spec"
)

// openConfigs makes a config file that is listed under write truly writable. Git renames a new file onto it, so it
// cannot be a mount of its own, and its folder must be writable.
func openConfigs(v *spec.View, guards []spec.Guard) error {
	for _, g := range guards {
		if g.Stub != configStub || !slices.Contains(v.Write, g.Path) {
			continue
		}
		if dir := filepath.Dir(g.Path); !v.Writable(dir) {
			err := fmt.Errorf("cannot let the agent write %s alone: git replaces that file, so it needs the folder", g.Path)
			return hint.With(err, "add %s to [sandbox] write, or take the file out", dir)
		}
		v.Write = slices.DeleteFunc(v.Write, func(path string) bool { return path == g.Path })
	}
	return nil
}

// copiedConfig returns the repository's config if the agent is to work on a copy of it, or "".
func (r repository) copiedConfig(v spec.View) string {
	path := r.common + "/config"
	info, err := os.Lstat(path)
	if r.gitDir == "" || err != nil || !info.Mode().IsRegular() || info.Size() > maxText {
		return ""
	}
	if !slices.Contains(v.Guarded(), path) || !v.Exposes(path) {
		return ""
	}
	return path
}

// explainGuards says, for belay why, what the guards of the agent's repository refuse.
func (r repository) explainGuards(v spec.View) (notes []spec.LeftOut) {
	note := func(path, toWrite, reason string) {
		if r.gitDir != "" && slices.Contains(v.Guarded(), path) {
			notes = append(notes, spec.LeftOut{
				Kind: spec.LeftOutGit, Subject: path, Reason: "at level full " + reason, Quiet: true, Public: true,
				OnlyAtFull: true,
				Fix:        fmt.Sprintf("sandbox.write = [\".\", %q]", cmp.Or(toWrite, path)),
			})
		}
	}
	note(r.common+"/config", "", "the agent changes its own copy of git's config, since yours decides what your git "+
		"runs and where it pushes; only the tracking of branches is saved to yours")
	note(r.common+"/hooks", "", "git's hooks are read-only, since your git runs them")
	note(r.gitDir+"/modules", "SUBMODULE",
		"the git directories of submodules are read-only, since your git obeys their config")
	return notes
}
