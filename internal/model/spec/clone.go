package spec

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
)

// BranchPrefix starts the name of the branch that holds a clone's work.
const BranchPrefix = "belay/"

// A Clone is an agent's private repository. It is described before it exists, and is made when the agent first starts.
type Clone struct {
	// Repo is the top of the user's work tree, and Common the git directory that holds its objects and branches.
	Repo   string `json:"repo"`
	Common string `json:"common"`
	// Path is the top of the clone's work tree. All else in the folder above it belongs to the clone too.
	Path string `json:"path"`
	// Sub is the agent's directory, relative to either top.
	Sub string `json:"sub"`
	// Branch is the branch that the clone starts on, and the one on which its work comes back.
	Branch string `json:"branch"`

	// Base is the revision that the operator named, if any.
	Base string `json:"base,omitempty"`
	// Commit is the user's commit that the work starts from. With no Base, it is empty until the launch, which takes
	// the head of Onto. A run's saved settings always have it.
	Commit string `json:"commit,omitempty"`
	// Onto is the user's branch that the work would land on. It is empty if the user was on no branch.
	Onto string `json:"onto,omitempty"`
	// From are the commits of the agents whose work this one needs. They are merged into Commit.
	From []string `json:"from,omitempty"`

	// Setup is a command for /bin/sh that runs once, in a sandbox, before the agent first starts.
	Setup string `json:"setup,omitempty"`
	// Copy are the user's untracked files and folders that the clone gets, relative to either top.
	Copy []string `json:"copy,omitempty"`
}

// ClonePath returns the Path of a clone of repo that is kept in folder. It has the same last name as repo, since
// many tools name a project after its directory.
func ClonePath(folder, repo string) string {
	return filepath.Join(folder, cmp.Or(strings.TrimLeft(filepath.Base(repo), "./"), "repo"))
}

// Folder holds the clone and all that belongs to it.
func (c Clone) Folder() string { return filepath.Dir(c.Path) }

// Borrowed holds the user's objects, which the agent can only read.
func (c Clone) Borrowed() string { return filepath.Join(c.Folder(), ".borrowed") }

// Dir is the agent's directory.
func (c Clone) Dir() string { return filepath.Join(c.Path, c.Sub) }

// Origin is the directory that Dir stands for.
func (c Clone) Origin() string { return filepath.Join(c.Repo, c.Sub) }

// Inside returns the path in the clone that stands for one in the user's work tree. It leaves any other as it is.
func (c Clone) Inside(path string) string { return movePath(path, c.Repo, c.Path) }

// Outside is the opposite of Inside.
func (c Clone) Outside(path string) string { return movePath(path, c.Path, c.Repo) }

func movePath(path, from, to string) string {
	if fspath.Within(path, from) {
		return to + path[len(from):]
	}
	return path
}

// asked returns what the operator chose, without what a launch fills in.
func (c *Clone) asked() *Clone {
	if c == nil {
		return nil
	}
	return &Clone{Repo: c.Repo, Sub: c.Sub, Base: c.Base, Setup: c.Setup, Copy: c.Copy}
}

// The keys of the changes to a clone that Wider reports.
const (
	ChangeClone = "clone"
	ChangeCopy  = "copy"
	ChangeSetup = "setup"
)

// widerClone adds what g allows and a clone did not. An agent with no clone had the user's own files.
func (g Grants) widerClone(last Grants, c *changes) {
	if last.Clone == nil {
		return
	}
	if g.Clone == nil {
		c.add(true, ChangeClone, "true", "false")
		return
	}
	for _, path := range g.Clone.Copy {
		c.add(!Under(path, last.Clone.Copy), ChangeCopy, "", path)
	}
	// It runs before the check of a landing, so it can make that pass.
	changed := last.Check.Command != "" && g.Clone.Setup != last.Clone.Setup
	c.add(changed, ChangeSetup, cmp.Or(last.Clone.Setup, "none"), cmp.Or(g.Clone.Setup, "none"))
}

// OriginView returns the view with the user's work tree in place of a clone, so that any two can be compared.
func (g Grants) OriginView() View {
	if g.Clone == nil {
		return g.View
	}
	v := g.View.Moved(g.Clone.Outside)
	v.Read = slices.DeleteFunc(v.Read, func(path string) bool { return path == g.Clone.Borrowed() })
	return v
}

// WithCloneAt returns the settings and variables of a clone's agent for another clone of the repository, in folder.
func (r Resolved) WithCloneAt(folder string, s Secrets) (Resolved, Secrets) {
	was, next := *r.Clone, *r.Clone
	next.Path = filepath.Join(folder, filepath.Base(was.Path))
	move := func(path string) string { return movePath(path, was.Folder(), folder) }
	r.Clone = &next
	r.View = r.View.Moved(move)
	r.Program = move(r.Program)
	r.Scope = movePaths(r.Scope, move)
	s.Agent = MoveVariables(s.Agent, move)
	return r, s
}
