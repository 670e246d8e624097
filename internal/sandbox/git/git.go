package git

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/fspath"
)

const (
	statusTimeout = time.Minute
	maxGitOutput  = 64 << 20
)

// bounded is a buffer that refuses to grow past maxGitOutput.
type bounded struct{ text strings.Builder }

func (b *bounded) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > maxGitOutput {
		return 0, errors.New("git printed too much")
	}
	return b.text.Write(p)
}

// systemPath is where a process with no PATH, such as a keeper, looks for git.
const systemPath = "/usr/local/bin:/usr/bin:/bin:/run/current-system/sw/bin:/nix/var/nix/profiles/default/bin:" +
	"/home/linuxbrew/.linuxbrew/bin"

// program finds git. It passes over a folder of PATH that an agent could have written, such as a project's own bin.
func (c Checkout) program() (string, error) {
	for _, dir := range filepath.SplitList(cmp.Or(os.Getenv("PATH"), systemPath)) {
		path, err := exec.LookPath(dir + "/git")
		if err != nil || !filepath.IsAbs(dir) {
			continue
		}
		links := map[string]string{}
		target, _ := fspath.Resolve(path, links)
		planted := func(path string) bool { return fspath.Within(path, c.Top) || c.store.everWritable(path) }
		if !planted(target) && !slices.ContainsFunc(slices.Collect(maps.Keys(links)), planted) {
			return target, nil
		}
	}
	return "", errors.New("there is no git on PATH, other than where an agent could write")
}

// git runs git on the temporary git directory own. It gets none of the caller's settings or variables, and can
// fetch nothing. It returns what git printed, split at each NUL.
func (c Checkout) git(ctx context.Context, own, index string, args ...string) ([]string, error) {
	program, err := c.program()
	if err != nil {
		return nil, err
	}
	r := Repo{Checkout: c, own: own, program: program}
	out, err := r.Capture(ctx, Call{Args: args, WorkTree: c.Top, Index: index})
	return strings.FieldsFunc(out, func(c rune) bool { return c == 0 }), err
}

// gitAt runs git at a commit, on a temporary git directory that uses the repository's index and objects. So
// git reads no config or hook that an agent could have written.
func (c Checkout) gitAt(ctx context.Context, commit string, args ...string) (entries []string, err error) {
	own, err := c.ownGitDir(commit)
	defer os.RemoveAll(own)
	if err != nil {
		return nil, err
	}
	return c.git(ctx, own, filepath.Join(c.GitDir, "index"), args...)
}

// unignored lists every file of the work tree that these patterns leave in. It reads no index and no ignore file.
func (c Checkout) unignored(ctx context.Context, patterns string) ([]string, error) {
	own, err := c.ownGitDir("")
	defer os.RemoveAll(own)
	if err == nil {
		err = os.WriteFile(own+"/ignore", []byte(patterns), 0o600)
	}
	if err != nil {
		return nil, err
	}
	return c.git(ctx, own, own+"/index", "ls-files", "-z", "--others", "--exclude-from", own+"/ignore")
}

// ownGitDir makes a temporary git directory whose head is commit. It goes in the Store, since an agent may be
// able to write $TMPDIR.
func (c Checkout) ownGitDir(commit string) (string, error) {
	if c.store != "" {
		if err := c.store.make(); err != nil {
			return "", err
		}
	}
	own, err := os.MkdirTemp(string(c.store), "belay-git-")
	if err != nil {
		return "", err
	}
	config := "[core]\nuntrackedCache = false\n"
	if max(len(commit), len(c.Head)) > 40 {
		config += "repositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	return own, errors.Join(
		os.Mkdir(own+"/refs", 0o700),
		os.Symlink(filepath.Join(c.Common, "objects"), own+"/objects"),
		os.WriteFile(own+"/HEAD", []byte(cmp.Or(commit, "ref: refs/heads/unborn")+"\n"), 0o600),
		os.WriteFile(own+"/config", []byte(config), 0o600),
	)
}

// Dirty lists the paths that differ from the commit since: committed, staged, changed or untracked.
func (c Checkout) Dirty(ctx context.Context, since string) ([]string, error) {
	return c.status(ctx, since, "--untracked-files=all")
}

func (c Checkout) status(ctx context.Context, since string, flags ...string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	// Looking into a submodule would run git under that one's own config.
	args := append([]string{"status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty"}, flags...)
	entries, err := c.gitAt(ctx, since, args...)
	var paths []string
	for _, entry := range entries {
		if len(entry) > 3 {
			paths = append(paths, entry[3:])
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), err
}

// committed lists the paths that differ between the commit since and the head, or in any commit on the way. If
// since is empty, it covers the whole history.
func (c Checkout) committed(ctx context.Context, since string) ([]string, error) {
	names := func(command string, args ...string) ([]string, error) {
		start := []string{command, "--name-only", "-z", "--no-renames", "--ignore-submodules=none"}
		return c.gitAt(ctx, c.Head, slices.Concat(start, args, []string{"--"})...)
	}
	switch {
	case c.Head == since:
		return nil, nil
	case c.Head == "":
		return nil, errors.New("the repository's head names no commit")
	case since == "":
		return names("log", "--format=", c.Head)
	}
	onTheWay, err := names("log", "--format=", since+".."+c.Head)
	if err != nil {
		return onTheWay, err
	}
	net, err := names("diff-tree", "-r", since, c.Head)
	return append(onTheWay, net...), err
}
