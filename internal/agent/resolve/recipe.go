// Package resolve turns what an operator asked for into a captured recipe: all
// that a run needs, resolved and checked before anything starts, so that a
// restart depends on no file that may since have changed.
package resolve

import (
	"errors"
	"path/filepath"

	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
)

// Spec is a Request with the methods that read files for it.
type Spec spec.Request

// Captured is a recipe that has just been made from a Spec. Beside it stands what consent must know of its files.
type Captured struct {
	spec.Resolved
	claims claims
}

// Worktree returns the one that it asks for, or nil.
func (s Spec) Worktree() (*git.Worktree, error) {
	if s.Branch == "" {
		return nil, nil
	}
	dir, err := filepath.Abs(s.Dir)
	if err = errors.Join(err, spec.CheckName(s.Name)); err != nil {
		return nil, err
	}
	w, err := git.NewWorktree(dir, s.Name, s.Branch)
	return &w, err
}
