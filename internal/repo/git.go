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

const (
	statusTimeout = time.Minute
	maxGitOutput  = 64 << 20
)

// bounded is a buffer that refuses to grow past maxGitOutput.
type bounded struct{ text strings.Builder }

func (b *bounded) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > maxGitOutput {
		return 0, errors.New("git said too much")
	}
	return b.text.Write(p)
}

// git runs with none of the caller's settings or variables, and can fetch nothing.
func git(ctx context.Context, dir string, env []string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env = dir, append(env, "GIT_OPTIONAL_LOCKS=0", "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=", "PATH="+os.Getenv("PATH"))
	var out, complaint bounded
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &out, &complaint, time.Second
	err := cmd.Run()
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("git %s: %w", args[0], ctx.Err())
	} else if errors.As(err, new(*exec.ExitError)) {
		lines := strings.Split(strings.TrimSpace(complaint.text.String()), "\n")
		err = fmt.Errorf("git %s: %w: %s", args[0], err, scrub.Line(lines[len(lines)-1], 400))
	}
	return out.text.String(), err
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

// committed lists the paths that differ from the commit since to the head, or
// in any commit on the way. With no such commit, that is the whole history.
func (c Checkout) committed(ctx context.Context, since string) ([]string, error) {
	names := func(command string, args ...string) ([]string, error) {
		return c.borrow(ctx, c.Head, slices.Concat([]string{command, "--name-only", "-z", "--no-renames", "--ignore-submodules=none"}, args, []string{"--"})...)
	}
	if since == "" {
		return names("log", "--format=", c.Head)
	}
	onTheWay, err := names("log", "--format=", since+".."+c.Head)
	if err != nil {
		return onTheWay, err
	}
	net, err := names("diff-tree", "-r", since, c.Head)
	return append(onTheWay, net...), err
}
