package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/nolink"
)

// A work tree follows its branch in three steps. Git checks the new files out into a private folder, on a copy of the
// index. belay puts each in its place with one rename, and follows no link: an agent may be at work in that tree. The
// copy then replaces the index. A file is always whole, old or new, so after a kill the steps are simply done again.

const (
	modeAbsent     = "000000"
	modeExecutable = "100755"
	modeLink       = "120000"
	modeSubmodule  = "160000"

	maxIndexCopy = 1 << 30
)

// A Version is what a tree has at a path. Its Mode is "000000" if it has nothing.
type Version struct{ Mode, Object string }

// IsAbsent reports whether the tree has nothing there.
func (v Version) IsAbsent() bool { return v.Mode == modeAbsent }

// IsFile reports whether it is a regular file.
func (v Version) IsFile() bool { return strings.HasPrefix(v.Mode, "100") }

// A PathChange is a path at which two trees differ.
type PathChange struct {
	Path     string
	Old, New Version
}

// TreeChanges lists the paths at which two trees or commits differ. A rename is a removal and an addition.
func (r *Repo) TreeChanges(ctx context.Context, from, to string) ([]PathChange, error) {
	if err := checkObjectNames(from, to); err != nil {
		return nil, err
	}
	out, err := r.Output(ctx, "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to)
	return parseRawDiff(out), err
}

func parseRawDiff(out string) (all []PathChange) {
	for pair := range slices.Chunk(strings.Split(out, "\x00"), 2) {
		if f := strings.Fields(strings.TrimPrefix(pair[0], ":")); len(pair) == 2 && len(f) == 5 {
			all = append(all, PathChange{Path: pair[1], Old: Version{f[0], f[2]}, New: Version{f[1], f[3]}})
		}
	}
	return all
}

// A follower brings one work tree from one commit to another.
type follower struct {
	repo     *Repo
	checkout Checkout
	settings inForce
	env      []string
	// dir holds the copy of the index, and the new files.
	dir     string
	changes []PathChange
	// inLFS has the changed paths that the user's git would give to git-lfs.
	inLFS map[string]bool
	// stamps has each path that may be replaced, as it was when that was decided.
	stamps map[string]string
	// inTheWay are the paths at which the user has work.
	inTheWay []string
}

func (f *follower) index() string { return f.dir + "/index" }
func (f *follower) stage() string { return f.dir + "/files" }
func (f *follower) close()        { _ = os.RemoveAll(f.dir) }

// newFollower looks at a work tree, and prepares its new files and index. It changes nothing there.
func (r *Repo) newFollower(ctx context.Context, c Checkout, a Advance) (*follower, error) {
	dir, err := os.MkdirTemp(r.own, "follow-")
	if err != nil {
		return nil, err
	}
	f := &follower{repo: r, checkout: c, dir: dir, settings: a.User.settingsIn(c), stamps: map[string]string{}}
	steps := []func(context.Context, Advance) error{
		f.setUp, f.checkStaged, f.checkOut, f.checkFilters, f.fillLFS, f.survey,
	}
	for _, step := range steps {
		if err := step(ctx, a); err != nil {
			f.close()
			return nil, err
		}
	}
	return f, nil
}

func (f *follower) git(ctx context.Context, workTree, input string, args ...string) (string, error) {
	call := Call{Args: args, Stdin: strings.NewReader(input), WorkTree: workTree, Index: f.index(), Env: f.env}
	return f.repo.Capture(ctx, call)
}

// setUp gives git the index, and those of the user's settings that decide a file's bytes and run no program.
func (f *follower) setUp(ctx context.Context, a Advance) (err error) {
	if f.changes, err = f.repo.TreeChanges(ctx, a.Old, a.New); err != nil {
		return err
	}
	attributes := cmp.Or(expandHome(f.settings.last("core.attributesfile").value, a.User.Home), a.User.Attributes)
	all := []setting{{key: "core.splitindex", value: "false"}, {key: "core.attributesfile", value: attributes}}
	for _, name := range []string{"autocrlf", "eol", "symlinks", "sparsecheckout", "sparsecheckoutcone"} {
		if e := f.settings.last("core." + name); e.key != "" {
			all = append(all, e.setting)
		}
	}
	f.env = asVariables(all)
	own, c := f.repo.own, f.checkout
	err = errors.Join(
		os.Mkdir(f.stage(), 0o700),
		os.MkdirAll(own+"/info", 0o700),
		os.WriteFile(own+"/info/attributes", readStart(c.Common+"/info/attributes", maxText), 0o600),
		os.WriteFile(own+"/info/sparse-checkout", readStart(c.GitDir+"/info/sparse-checkout", maxText), 0o600),
		copyIndex(c.GitDir+"/index", f.index()),
	)
	beside, _ := listDir(c.GitDir, maxWalk)
	for _, path := range beside {
		if name := filepath.Base(path); strings.HasPrefix(name, "sharedindex.") {
			err = errors.Join(err, copyIndex(path, own+"/"+name))
		}
	}
	return err
}

// copyIndex keeps the file's time, by which git tells the entries whose own times it cannot rely on.
func copyIndex(from, to string) error {
	info, err := os.Lstat(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	data, err := nolink.Read(from, maxIndexCopy)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(to, data, 0o600), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

func (f *follower) hasFilter(name string) bool {
	return slices.ContainsFunc([]string{"clean", "smudge", "process"}, func(key string) bool {
		return f.settings.last("filter."+name+"."+key).value != ""
	})
}

// checkStaged refuses an index that has a third version of a changed path.
func (f *follower) checkStaged(ctx context.Context, a Advance) error {
	out, err := f.git(ctx, f.stage(), "",
		"diff-index", "--cached", "-z", "--no-renames", "--ignore-submodules=none", a.Old)
	if err != nil {
		return err
	}
	staged := map[string]Version{}
	for _, c := range parseRawDiff(out) {
		staged[c.Path] = c.New
	}
	for _, c := range f.changes {
		if v, ok := staged[c.Path]; ok && v != c.New {
			f.inTheWay = append(f.inTheWay, c.Path)
		}
	}
	return f.refusal()
}

func (f *follower) checkOut(ctx context.Context, a Advance) error {
	_, err := f.git(ctx, f.stage(), "", "read-tree", "-m", "-u", a.Old, a.New)
	if ExitCode(err) > 0 && !a.finishing { // what worked before the branch moved more likely lacks room now
		return &InTheWayError{f.checkout.Top, "git cannot check the change out: " + err.Error(), "see git status there"}
	}
	return err
}

// checkFilters refuses a file that needs one of the user's filters. A filter is a command, which may well be a script
// that the change itself has rewritten.
func (f *follower) checkFilters(ctx context.Context, _ Advance) error {
	f.inLFS = map[string]bool{}
	var paths strings.Builder
	for _, c := range f.changes {
		paths.WriteString(c.Path + "\x00")
	}
	out, err := f.git(ctx, f.stage(), paths.String(), "check-attr", "--cached", "-z", "--stdin", "filter")
	for fields := range slices.Chunk(strings.Split(out, "\x00"), 3) {
		switch {
		case len(fields) < 3 || !f.hasFilter(fields[2]):
		case fields[2] == "lfs":
			f.inLFS[fields[0]] = true
		default:
			why := fmt.Sprintf("%.200q needs the filter %.60q, which belay does not run", fields[0], fields[2])
			return &InTheWayError{f.checkout.Top, why, "run git switch --detach there, land, and switch back"}
		}
	}
	return err
}

// refusal names the user's work that is in the way, if there is any.
func (f *follower) refusal() error {
	if len(f.inTheWay) == 0 {
		return nil
	}
	slices.Sort(f.inTheWay)
	paths := slices.Compact(slices.Clone(f.inTheWay))
	why := fmt.Sprintf("%.200q has uncommitted work that would be overwritten", paths[0])
	if len(paths) > 1 {
		why = fmt.Sprintf("%.200q and %d more have uncommitted work that would be overwritten", paths[0], len(paths)-1)
	}
	return &InTheWayError{f.checkout.Top, why, "commit it, stash it or move it away, and land again"}
}

func (f *follower) submodules() (paths []string) {
	for _, c := range f.changes {
		if c.New.Mode == modeSubmodule {
			paths = append(paths, c.Path)
		}
	}
	return paths
}

// writeIndex replaces the user's index, whose lock the caller holds.
func (f *follower) writeIndex(ctx context.Context, l locker, name string) error {
	// Without this, the user's next git command reads the new files once.
	_, _ = f.git(ctx, f.checkout.Top, "", "update-index", "-q", "--ignore-submodules", "--refresh")
	info, err := os.Stat(f.index())
	if err != nil {
		return err
	}
	data, err := os.ReadFile(f.index())
	if err != nil {
		return err
	}
	temp := name + ".belay"
	if err := l.writeNew(temp, string(data)); err != nil {
		return err
	}
	if err := l.root.Chtimes(temp, info.ModTime(), info.ModTime()); err != nil {
		return err
	}
	return l.root.Rename(temp, name)
}
