package repo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/scrub"
)

const statusTimeout = time.Minute

// git runs with none of the caller's settings or variables, and can fetch nothing.
func git(ctx context.Context, dir string, env []string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env = dir, append(env, "GIT_OPTIONAL_LOCKS=0", "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=", "PATH="+os.Getenv("PATH"))
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		lines := strings.Split(strings.TrimSpace(string(exit.Stderr)), "\n")
		err = fmt.Errorf("git %s: %w: %s", args[0], err, scrub.Line(lines[len(lines)-1], 400))
	}
	return string(out), err
}

// borrow runs git at a commit, on a git directory of belay's own that borrows the
// index and the objects. So it reads no config or hook that an agent could have written.
func (c Checkout) borrow(ctx context.Context, commit string, args ...string) (entries []string, err error) {
	own, err := os.MkdirTemp("", "belay-git-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(own)
	head, config := commit, ""
	if commit == "" {
		head = "ref: refs/heads/unborn"
	}
	if max(len(commit), len(c.Head)) > 40 {
		config = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	err = errors.Join(os.Mkdir(own+"/refs", 0o700), os.Symlink(filepath.Join(c.Common, "objects"), own+"/objects"),
		os.WriteFile(own+"/HEAD", []byte(head+"\n"), 0o600), os.WriteFile(own+"/config", []byte(config), 0o600))
	if err != nil {
		return nil, err
	}
	out, err := git(ctx, c.Top, []string{"GIT_DIR=" + own, "GIT_WORK_TREE=" + c.Top, "GIT_INDEX_FILE=" + filepath.Join(c.GitDir, "index"), "HOME=" + own}, args...)
	return strings.FieldsFunc(out, func(c rune) bool { return c == 0 }), err
}

// Dirty lists the paths that differ from the commit since: committed, staged, changed or untracked.
func (c Checkout) Dirty(ctx context.Context, since string) ([]string, error) {
	return c.status(ctx, since, "--untracked-files=all")
}

func (c Checkout) status(ctx context.Context, since string, flags ...string) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	// Looking into a submodule would run git under that one's own config.
	entries, err := c.borrow(ctx, since, append([]string{"status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=dirty"}, flags...)...)
	var paths []string
	for _, entry := range entries {
		if len(entry) > 3 {
			paths = append(paths, entry[3:])
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), err
}
