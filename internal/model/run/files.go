package run

import (
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/scrub"
)

// A Fingerprint is the state of the hooks and config of an agent's
// repositories, in a form that can be stored. The zero value never changes.
type Fingerprint struct {
	// Tops are the work trees, and Paths what was watched in them.
	Tops  []string `json:"tops,omitempty"`
	Paths []string `json:"paths,omitempty"`
	// Within, if set, are the only folders that are looked into. An agent can make a config name any path.
	Within []string `json:"within,omitempty"`
	// Sums has an entry for each file at or below Paths.
	Sums map[string]string `json:"sums,omitempty"`
}

// A FileChange is a changed file outside the write scope.
type FileChange struct {
	// Path is relative to the agent's directory.
	Path string `json:"path"`
	// How is committed, staged, modified, deleted, untracked, or ignored for what git leaves out.
	How string `json:"how"`
}

// Ignored is the How of a file that git is told to leave out.
const Ignored = "ignored"

// A ToolFilesReport lists changes to tool files: files that the operator's tools execute or obey. All its text
// is safe to print.
type ToolFilesReport struct {
	// Changes lists the first changes, and Count is how many there are in all.
	Changes []ToolFileChange `json:"changes,omitempty"`
	Count   int              `json:"count"`
	// Incomplete says why there may be more.
	Incomplete string `json:"incomplete,omitempty"`
}

// A ToolFileChange is one tool file or repository.
type ToolFileChange struct {
	Path string `json:"path"`
	// Kind names a section of rules.txt in package toolfiles.
	Kind string `json:"kind"`
	// How is "added", "modified", "removed", or "written" if it is not known what was there before.
	How string `json:"how"`
	// Diff has the lines that differ, as in a unified diff, and remarks in round brackets.
	Diff []string `json:"diff,omitempty"`
}

// Besides lists the changes to other paths than these, as in "/src/.envrc (added)".
func (r ToolFilesReport) Besides(paths []string) (names []string) {
	for _, c := range r.Changes {
		if !slices.Contains(paths, c.Path) {
			names = append(names, fmt.Sprintf("%s (%s)", c.Path, c.How))
		}
	}
	return names
}

// Lines returns each change with its difference, and then what was left out.
func (r ToolFilesReport) Lines() (lines []string) {
	for _, c := range r.Changes {
		lines = append(lines, fmt.Sprintf("%s %s (%s)", c.How, c.Path, c.Kind))
		for _, line := range c.Diff {
			lines = append(lines, "  "+line)
		}
	}
	if more := r.Count - len(r.Changes); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	if r.Incomplete != "" {
		lines = append(lines, "there may be more: "+r.Incomplete)
	}
	return lines
}

// GitPaths returns the changed git hooks and config files, and each changed repository in which no file is
// listed.
func (r ToolFilesReport) GitPaths() (paths []string) {
	for _, c := range r.Changes {
		inside := func(other ToolFileChange) bool { return other.Kind == KindGit && fspath.Within(other.Path, c.Path) }
		if c.Kind == KindGit || c.Kind == KindRepository && !slices.ContainsFunc(r.Changes, inside) {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

// The kinds of ToolFileChange that are not only defined in rules.txt.
const (
	KindGit        = "git"
	KindRepository = "repository"
)

// Baseline is the state of the agent's repositories before it starts.
type Baseline struct {
	Fingerprint
	// Head is the current commit of the repository that holds the agent's directory.
	Head   string `json:"head,omitempty"`
	Branch string `json:"branch,omitempty"`
}

func (Baseline) kind() string { return "git" }

func (e Baseline) apply(f *Facts, _ time.Time) error {
	f.Branch = scrub.Line(e.Branch, 200)
	return nil
}
