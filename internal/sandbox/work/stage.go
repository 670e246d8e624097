package work

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
)

// This file does in the sandbox what `git add -A` would, but for the files that must not come back.

const (
	gitlinkMode = "160000"
	absentMode  = "000000"
)

// A change is a line of git's raw diff. before and after are each "MODE OBJECT".
type change struct{ path, before, after string }

func fields(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == 0 })
}

func (w *wrapper) diff(command string, args ...string) (changes []change) {
	raw := fields(w.git(nil, append([]string{command, "-z", "--raw", "--no-renames", "--no-abbrev"}, args...)...))
	for ; len(raw) >= 2; raw = raw[2:] {
		if f := strings.Fields(strings.TrimPrefix(raw[0], ":")); len(f) == 5 {
			changes = append(changes, change{path: raw[1], before: f[0] + " " + f[2], after: f[1] + " " + f[3]})
		}
	}
	return changes
}

func (w *wrapper) updateIndex(lines []string, args ...string) {
	if len(lines) > 0 {
		w.git(strings.NewReader(strings.Join(lines, "\x00")+"\x00"), append([]string{"update-index", "-z"}, args...)...)
	}
}

func (w *wrapper) withheld(name string) bool { return w.order.covers(w.order.Top, name) }

// stage brings the index up to date with the files, and returns its tree.
func (w *wrapper) stage(head string) string {
	// Without this, git would store a file again that has only been touched, since the borrowed copy is read-only.
	w.git(nil, "update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh")
	var gone, changed []string
	for _, c := range w.diff("diff-files", "--ignore-submodules=none") {
		switch {
		case w.withheld(c.path):
		case strings.HasPrefix(c.after, absentMode):
			gone = append(gone, c.path)
		case strings.HasPrefix(c.after, gitlinkMode) && !w.knowsSubmodule(c.path):
			w.leave("changes in the submodule %.100q, of which you have no copy", c.path)
		default:
			changed = append(changed, c.path)
		}
	}
	// Git lists a file with a conflict both as absent and as changed.
	gone = slices.DeleteFunc(gone, func(path string) bool { return slices.Contains(changed, path) })
	w.updateIndex(gone, "--force-remove", "--stdin")
	for _, name := range fields(w.git(nil, "ls-files", "-z", "--others", "--exclude-standard")) {
		switch {
		case w.withheld(name):
		case strings.HasSuffix(name, "/"):
			w.leave("the folder %.100q, which is a repository of its own", name)
		default:
			changed = append(changed, name)
		}
	}
	w.updateIndex(changed, "--add", "--remove", "--replace", "--stdin")
	w.updateIndex(w.submoduleEntries(), "--index-info")
	w.updateIndex(w.unwanted(head), "--index-info")
	return w.git(nil, "write-tree")
}

func (w *wrapper) knowsSubmodule(name string) bool {
	return slices.ContainsFunc(w.order.Submodules, func(o order) bool { return o.Top == filepath.Join(w.order.Top, name) })
}

// submoduleEntries wraps up each submodule that is checked out, and returns its new entry for the index.
func (w *wrapper) submoduleEntries() (entries []string) {
	for _, o := range w.order.Submodules {
		name, _ := filepath.Rel(w.order.Top, o.Top)
		isLinked := strings.HasPrefix(w.git(nil, "ls-files", "--stage", "--", name), gitlinkMode)
		if isLinked && fspath.Exists(o.Top+"/.git") && !w.withheld(name) {
			entries = append(entries, gitlinkMode+" "+w.wrapSubmodule(o)+"\t"+name)
		}
	}
	return entries
}

// unwanted returns the entries that take back the uncommitted changes which are withheld, or are not the agent's.
func (w *wrapper) unwanted(head string) (entries []string) {
	uncommitted := map[string]change{}
	for _, c := range w.diff("diff-index", "--cached", "--ignore-submodules=none", head) {
		uncommitted[c.path] = c
		if w.withheld(c.path) {
			entries = append(entries, c.before+"\t"+c.path)
		}
		if strings.HasPrefix(c.after, gitlinkMode) && strings.HasPrefix(c.before, absentMode) {
			w.note("the new submodule %.100q comes without its commits", c.path)
		}
	}
	a := w.order.Aside
	if a == (aside{}) || w.ask("cat-file", "-t", a.Before)+w.ask("cat-file", "-t", a.After) != "treetree" {
		return entries
	}
	for _, c := range w.diff("diff-tree", "-r", "--ignore-submodules=none", a.Before, a.After) {
		if uncommitted[c.path].after == c.after && !w.withheld(c.path) {
			entries = append(entries, c.before+"\t"+c.path)
		}
	}
	return entries
}
