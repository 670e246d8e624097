package toolfiles

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/spec"
)

// A launch waits for this many entries to be read, or half as many in dependencies.
// On a slow disk it waits for no longer than launchTime.
const (
	launchEntries = 5000
	launchTime    = 2 * time.Second
)

// An Area is where an agent can write.
type Area struct {
	Dir           string
	Roots, Hidden []string
	// Guarded are the hooks and config of its own repositories, some of which only the operator's config names.
	Guarded []string
}

// AreaOf returns the write paths of a view, and the directory of an agent that is not confined to them.
func AreaOf(v spec.View, unconfined bool) Area {
	a := Area{Dir: v.Dir, Hidden: v.Hide}
	if v.Git.Private != "" {
		a.Hidden = append(slices.Clip(a.Hidden), v.Git.Private)
	}
	paths := slices.DeleteFunc(slices.Clone(v.Write), func(path string) bool { return path == v.Git.Private })
	if unconfined {
		paths = append(paths, v.Dir)
	}
	slices.Sort(paths)
	for _, path := range paths {
		if !a.holds(path) {
			a.Roots = append(a.Roots, path)
		}
	}
	for _, g := range v.Guards {
		// The rules find those in a git directory, and know which hooks are only samples.
		if (g.Dir || g.Stub != "") && !readFolder(filepath.Dir(g.Path)).exists() {
			a.Guarded = append(a.Guarded, g.Path)
		}
	}
	return a
}

func (a Area) holds(path string) bool {
	within := func(dir string) bool { return fspath.Within(path, dir) }
	return slices.ContainsFunc(a.Roots, within) && !slices.ContainsFunc(a.Hidden, within)
}

// A Baseline is the tool files of an Area at the start of a run. Its exported fields are all that Compare needs.
// They hold the text of those files, so store them as a secret.
type Baseline struct {
	Area  Area
	Start time.Time
	Files map[string]file
	// Unread are the paths that were not read before they changed, or at all.
	Unread map[string]bool

	scan *scan
}

// Unknown returns the Baseline of a run for which none was taken.
func Unknown(a Area, start time.Time) *Baseline {
	b := &Baseline{Area: a, Start: start, Unread: map[string]bool{}}
	for _, root := range a.Roots {
		b.Unread[root] = true
	}
	return b
}

// Take reads as much as a launch can wait for. Call it before the agent starts.
func Take(ctx context.Context, a Area) *Baseline { return take(ctx, a, launchEntries) }

func take(ctx context.Context, a Area, entries int) *Baseline {
	ctx, cancel := context.WithTimeout(ctx, launchTime)
	defer cancel()
	b := &Baseline{Area: a, Start: time.Now(), Files: map[string]file{}}
	b.scan = newScan(a, b.Start)
	b.scan.onFolder = func(string, bool) bool { return true }
	b.scan.onFile = func(p place, f file) { b.Files[p.path] = f }
	b.scan.run(ctx, entries, entries/2)
	b.noteUnread(nil)
	return b
}

// Finished reports whether Finish has nothing left to read.
func (b *Baseline) Finished() bool { return len(b.scan.pending()) == 0 }

// Finish reads what Take left, until ctx ends. The agent may be running.
func (b *Baseline) Finish(ctx context.Context) {
	var tooLate []string
	b.scan.onFolder = func(path string, changed bool) bool {
		if changed {
			tooLate = append(tooLate, path)
		}
		return !changed
	}
	b.scan.onFile = func(p place, f file) {
		f.Late = nolink.ChangedSince(p.path, b.Start)
		b.Files[p.path] = f
	}
	b.scan.run(ctx, maxEntries, maxEntries)
	b.noteUnread(tooLate)
}

func (b *Baseline) noteUnread(tooLate []string) {
	b.Unread = map[string]bool{}
	for _, path := range tooLate {
		b.Unread[path] = true
	}
	for _, p := range b.scan.pending() {
		b.Unread[p.path] = true
	}
	for path := range b.scan.failed {
		b.Unread[path] = true
	}
}

// unread reports whether a path is at or below one of Unread.
func (b *Baseline) unread(path string) bool {
	for ; len(b.Unread) > 0 && path != "/"; path = filepath.Dir(path) {
		if b.Unread[path] {
			return true
		}
	}
	return false
}
