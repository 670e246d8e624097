package toolfiles

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/base/nolink"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/git"
)

const (
	// maxEntries bounds the names that one scan looks at, and maxFiles the tool files that it keeps.
	maxEntries = 2_000_000
	maxFiles   = 20_000
)

// A place is a path to look at, with what the way to it has shown.
type place struct {
	path string
	match
	// group is the tool's folder or the repository that it belongs to.
	group string
	// top is the work tree, if the place is in a git directory or is named by git's config.
	top string
	// config marks a file that git reads as a config.
	config bool
	// onTheWay marks a link that the path to a tool file passes through.
	onTheWay bool
	// dependency means that it is in one of the dependencies.
	dependency bool
	// moved means that a folder which makes it a tool file may have been put there since the start.
	moved bool
}

// A scan finds the tool files in an Area, the shallowest first.
type scan struct {
	Area
	// since is when the run started.
	since time.Time
	// onFolder is called with each folder once it is listed, and says whether to go into it.
	onFolder func(path string, changed bool) bool
	// onFile is called once with each tool file and repository.
	onFile func(place, file)

	queue, dependencies []place
	// followed holds what links and config files led to.
	followed map[string]bool
	found    map[string]bool
	// failed says why each of these folders could not be listed.
	failed  map[string]error
	entries int
	texts   textBudget
}

func newScan(a Area, since time.Time) *scan {
	s := &scan{
		Area: a, since: since, texts: maxTexts,
		followed: map[string]bool{}, found: map[string]bool{}, failed: map[string]error{},
	}
	for _, root := range a.Roots {
		s.queue = append(s.queue, place{path: root, match: a.matchOf(root)})
	}
	for _, path := range a.Guarded {
		s.follow(place{path: path, match: match{kind: run.KindGit}, group: path})
	}
	return s
}

// matchOf returns the match of a root. A project that lies in a tool's folder is not that tool's settings.
func (a Area) matchOf(root string) (m match) {
	if fspath.Within(a.Dir, root) {
		return m.below(filepath.Base(root))
	}
	for name := range strings.SplitSeq(root, "/") {
		m = m.below(name)
	}
	return m
}

// pending returns the places that have not been looked at yet.
func (s *scan) pending() []place { return slices.Concat(s.queue, s.dependencies) }

// run scans until nothing is pending, ctx ends, or it has seen entries entries in all. It goes into
// dependencies only until it has seen withDependencies.
func (s *scan) run(ctx context.Context, entries, withDependencies int) {
	for ctx.Err() == nil && len(s.found) < maxFiles {
		queue, limit := &s.queue, entries
		if len(s.queue) == 0 {
			queue, limit = &s.dependencies, withDependencies
		}
		if len(*queue) == 0 || s.entries >= limit {
			return
		}
		p := (*queue)[0]
		*queue = (*queue)[1:]
		s.visit(p)
	}
}

func (s *scan) add(p place) {
	switch {
	case slices.Contains(s.Hidden, p.path):
	case p.dependency:
		s.dependencies = append(s.dependencies, p)
	default:
		s.queue = append(s.queue, p)
	}
}

// follow adds what a link or a config file leads to, and the links on the way, if the agent can write there.
func (s *scan) follow(p place) {
	links := map[string]string{}
	target, err := fspath.Resolve(p.path, links)
	for link := range links {
		if s.holds(link) && !s.found[link] && !s.followed[link] {
			s.followed[link] = true
			s.add(place{path: link, match: p.match, group: p.group, dependency: p.dependency, onTheWay: true})
		}
	}
	if err == nil && s.holds(target) && !s.followed[target] {
		s.followed[target] = true
		p.path = target
		s.add(p)
	}
}

func (s *scan) visit(p place) {
	entries, changed, err := s.list(p.path)
	switch {
	case errors.Is(err, unix.ENOTDIR) || errors.Is(err, nolink.ErrLink):
		s.visitFile(p)
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) && outOfReach(p.path):
	case err != nil:
		s.failed[p.path] = err
	case s.onFolder(p.path, changed):
		s.visitFolder(p, entries, changed)
	}
}

// list returns a folder's entries, and whether it has changed or moved since the start.
func (s *scan) list(path string) (entries []fs.DirEntry, changed bool, err error) {
	dir, err := nolink.OpenDir(path)
	if err != nil {
		return nil, false, err
	}
	defer dir.Close()
	const most = maxEntries / 4
	entries, err = dir.ReadDir(most)
	s.entries += 1 + len(entries)
	if len(entries) == most {
		err = nolink.ErrTooMany
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, false, fmt.Errorf("read %s: %w", path, err)
	}
	var st unix.Stat_t
	err = unix.Fstat(int(dir.Fd()), &st)
	return entries, nolink.StatChangedSince(&st, s.since), err
}

// outOfReach reports whether a folder is another user's, which an agent can neither enter nor open up.
func outOfReach(path string) bool {
	var st unix.Stat_t
	return unix.Lstat(path, &st) == nil && int(st.Uid) != os.Geteuid() && unix.Access(path, unix.X_OK) != nil
}

func (s *scan) visitFolder(p place, entries []fs.DirEntry, changed bool) {
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), name) })
	}
	whole := isRepository(has)
	dotGit := strings.EqualFold(filepath.Base(p.path), ".git")
	// The folder that a commondir names needs no HEAD, and the git directory of a linked worktree has no objects.
	if dotGit || has("objects") && has("refs") || has("commondir") {
		p.begun = append(slices.Clip(p.begun), &rules().gitDir)
		p.group, p.top = p.path, p.path
		if dotGit {
			p.top = filepath.Dir(p.path)
		}
	}
	if whole {
		s.keep(place{path: p.path, group: p.path, dependency: p.dependency}, readFolder(p.path))
	}
	p.moved = p.moved || changed && p.matters()
	for _, e := range entries {
		s.visitEntry(p, e)
	}
}

func isRepository(has func(name string) bool) bool {
	return has("HEAD") && has("objects") && has("refs")
}

func (s *scan) visitEntry(folder place, e fs.DirEntry) {
	p := place{match: folder.below(e.Name()), dependency: folder.dependency}
	if !e.IsDir() && strings.EqualFold(e.Name(), ".git") {
		p.kind = run.KindGit
	}
	if !e.IsDir() && !p.matters() {
		return
	}
	p.path = filepath.Join(folder.path, e.Name())
	p.dependency = p.dependency || dependencies[e.Name()]
	if p.matters() {
		p.group = p.path
		p.top = folder.top
		p.moved = folder.moved
		if folder.matters() && folder.group != "" {
			p.group = folder.group
		}
	}
	if e.IsDir() {
		s.add(p)
	} else if !slices.Contains(s.Hidden, p.path) {
		s.visitFile(p)
	}
}

// visitFile keeps a tool file, or a link that stands where a tool would look for a folder.
func (s *scan) visitFile(p place) {
	if !p.matters() || len(s.found) >= maxFiles {
		return
	}
	f, exists := readFile(p.path, &s.texts)
	if !exists {
		return
	}
	f.Kind = p.kind
	isLink := f.Mode&fs.ModeSymlink != 0
	if isLink && f.Kind == "" {
		f.Kind = p.begun[0].kind
	}
	if f.Kind == "" {
		return
	}
	s.keep(p, f)
	name := filepath.Base(p.path)
	p.config = p.config || p.top != "" && (name == "config" || name == "config.worktree")
	switch {
	case p.onTheWay || name == ".git": // a git directory is known by what it holds
	case isLink:
		s.follow(p)
	case p.config:
		s.followConfig(p, string(f.Text))
	}
}

func (s *scan) followConfig(config place, text string) {
	includes, hookDirs := git.NamedBy(text, config.path, config.top)
	for i, path := range slices.Concat(includes, hookDirs) {
		p := config
		p.path = path
		p.match = match{kind: run.KindGit}
		p.config = i < len(includes)
		s.follow(p)
	}
}

func (s *scan) keep(p place, f file) {
	if !s.found[p.path] {
		s.found[p.path] = true
		s.onFile(p, f)
	}
}
