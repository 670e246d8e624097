package wake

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

	"github.com/belay/belay/internal/repo"
	"github.com/belay/belay/internal/scrub"
)

const gitTimeout = time.Minute

// Dirty lists the paths that differ from the commit since: committed, staged,
// changed or untracked. git runs on a git directory of belay's own that borrows
// the index and the objects, so it reads no config or hook that an agent could have written.
func Dirty(ctx context.Context, c repo.Checkout, since string) ([]string, error) {
	own, err := os.MkdirTemp("", "belay-git-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(own)
	head, config := since, ""
	if since == "" {
		head = "ref: refs/heads/unborn"
	}
	if max(len(since), len(c.Head)) > 40 {
		config = "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
	}
	err = errors.Join(os.Mkdir(own+"/refs", 0o700), os.Symlink(filepath.Join(c.Common, "objects"), own+"/objects"),
		os.WriteFile(own+"/HEAD", []byte(head+"\n"), 0o600), os.WriteFile(own+"/config", []byte(config), 0o600))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	// Looking into a submodule would run git under that one's own config.
	cmd := exec.CommandContext(ctx, "git", "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty")
	cmd.Dir, cmd.Env = c.Top, []string{
		"GIT_DIR=" + own, "GIT_WORK_TREE=" + c.Top, "GIT_INDEX_FILE=" + filepath.Join(c.GitDir, "index"),
		"GIT_OPTIONAL_LOCKS=0", "GIT_CONFIG_NOSYSTEM=1", "HOME=" + own,
	}
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("git status: %w: %s", err, scrub.Line(string(exit.Stderr), 200))
	}
	var paths []string
	for entry := range strings.SplitSeq(string(out), "\x00") {
		if len(entry) > 3 {
			paths = append(paths, entry[3:])
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), err
}
