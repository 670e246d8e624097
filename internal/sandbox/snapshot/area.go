package snapshot

import (
	"crypto/sha1"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/git"
)

// An area says which files a run's snapshots cover. It is fixed before the agent starts, so the agent cannot
// take a file out of it.
type area struct {
	// Root is the top of the agent's repository, or else Dir, its directory.
	Root, Dir string
	// Write are the folders that the agent can change. Nothing outside them is covered.
	Write        []string
	Hide         []string
	HidePatterns []spec.HidePattern
	// Stubs has the size of each file that belay keeps in place of a missing one while an agent runs.
	Stubs    map[string]int64
	HashSize int
	// Path is the agent's PATH.
	Path string

	// Repositories and Ignores, the text of each .gitignore, are by the prefix of their folders.
	Repositories map[string]repository
	Ignores      map[string]string
	// Crowded are the prefixes of the folders that had too many untracked files to be covered.
	Crowded []string
	// Excludes are the ignore rules that apply everywhere.
	Excludes string
}

// A repository is one that was in the area at the start.
type repository struct {
	git.Checkout
	Excludes string
}

// looseExcludes apply outside a repository, where nobody had a reason to write them down.
const looseExcludes = "node_modules/\n__pycache__/\n"

func newArea(v spec.View, unconfined bool) area {
	a := area{
		Root: v.Dir, Dir: v.Dir, Write: v.MayWrite(), Hide: v.Hide, HidePatterns: v.HidePatterns,
		Stubs: map[string]int64{}, HashSize: sha1.Size,
		Repositories: map[string]repository{}, Ignores: map[string]string{},
		Excludes: looseExcludes + git.UserExcludes(v),
	}
	if unconfined {
		a.Write = append(a.Write, v.Dir)
	}
	if c, ok := git.Locate(v.Dir); ok {
		a.Root, a.HashSize, a.Excludes = c.Top, c.HashSize(), git.UserExcludes(v)
	}
	for _, g := range v.Guards {
		if !g.Dir {
			a.Stubs[g.Path] = int64(len(g.Stub))
		}
	}
	return a
}

func (a *area) absolute(path string) string { return filepath.Join(a.Root, path) }

// leadsToWrite reports whether the agent can write a real path, or something in it.
func (a *area) leadsToWrite(path string) bool {
	inside := func(write string) bool { return fspath.Within(write, path) }
	return spec.Under(path, a.Write) || slices.ContainsFunc(a.Write, inside)
}

// hides reports whether a path is kept from the agent.
func (a *area) hides(path string) bool {
	if len(a.Hide)+len(a.HidePatterns) == 0 {
		return false
	}
	path = a.absolute(path)
	covers := func(p spec.HidePattern) bool { return p.Covers(path) }
	return slices.Contains(a.Hide, path) || slices.ContainsFunc(a.HidePatterns, covers)
}

func (a *area) isStub(path string, size int64) bool {
	stub, guarded := a.Stubs[a.absolute(path)]
	return guarded && stub == size
}

// lenders returns the repositories that content may have been borrowed from.
func (a *area) lenders() (all []git.Checkout) {
	for _, prefix := range sortedKeys(a.Repositories) {
		all = append(all, a.Repositories[prefix].Checkout)
	}
	return all
}
