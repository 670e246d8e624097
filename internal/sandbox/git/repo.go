package git

import (
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/base/fspath"
)

const (
	maxText    = 1 << 20
	maxEntries = 1000
)

// repository is a work tree with its git directory. In a linked worktree,
// common is the directory that holds the objects, the hooks and the config.
type repository struct{ top, gitDir, common string }

// findRepository returns the repository whose work tree holds dir. Unlike git it stops at a damaged one, since an agent
// could otherwise damage its own repository to be given the one above.
func findRepository(dir string) (repository, bool) {
	for ; ; dir = filepath.Dir(dir) {
		if r, ok := repositoryAt(dir); ok || dir == "/" || fspath.Exists(dir+"/.git") {
			return r, ok
		}
	}
}

// repositoryAt returns the repository whose work tree starts at top.
func repositoryAt(top string) (repository, bool) {
	r := repository{top: top, gitDir: fspath.Real(filepath.Join(top, ".git"))}
	if target, ok := strings.CutPrefix(readLine(r.gitDir), "gitdir: "); ok {
		r.gitDir = fspath.Real(fspath.From(top, target))
	}
	r.common = r.gitDir
	if target := readLine(r.gitDir + "/commondir"); target != "" {
		r.common = fspath.Real(fspath.From(r.gitDir, target))
	}
	return r, fspath.Exists(r.gitDir+"/HEAD") && fspath.Exists(r.common+"/objects")
}

// ownsWorkTree reports whether the git directory names this work tree as its own. A
// .git file alone proves nothing: an agent could point one at any repository.
func (r repository) ownsWorkTree() bool {
	dotGit := filepath.Join(r.top, ".git")
	if r.common != r.gitDir {
		back := fspath.From(r.gitDir, readLine(r.gitDir+"/gitdir"))
		whole := fspath.Exists(r.common+"/HEAD") && fspath.Exists(r.common+"/refs")
		listed := whole && filepath.Dir(r.gitDir) == r.common+"/worktrees"
		return listed && filepath.Base(back) == ".git" && fspath.Real(filepath.Dir(back)) == r.top
	}
	if r.gitDir == dotGit {
		return true
	}
	workTree := r.config(User{}).last("core.worktree")
	return workTree != "" && fspath.Real(fspath.From(r.gitDir, workTree)) == r.top
}
