package git

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/belay/belay/internal/base/fspath"
)

const (
	maxText    = 1 << 20
	maxEntries = 1000
)

// repository is a work tree with its git directory. In a linked worktree,
// common is the directory that holds the objects, the hooks and the config.
type repository struct{ top, gitDir, common string }

// find returns the repository whose work tree holds dir. Unlike git it stops at a spoiled one,
// since an agent could otherwise spoil its own to be given the one above.
func find(dir string) (repository, bool) {
	for ; ; dir = filepath.Dir(dir) {
		if r, ok := at(dir); ok || dir == "/" || exists(dir+"/.git") {
			return r, ok
		}
	}
}

// at returns the repository whose work tree starts at top.
func at(top string) (repository, bool) {
	r := repository{top: top, gitDir: fspath.Real(filepath.Join(top, ".git"))}
	if target, ok := strings.CutPrefix(line(r.gitDir), "gitdir: "); ok {
		r.gitDir = fspath.Real(from(top, target))
	}
	r.common = r.gitDir
	if target := line(r.gitDir + "/commondir"); target != "" {
		r.common = fspath.Real(from(r.gitDir, target))
	}
	return r, exists(r.gitDir+"/HEAD") && exists(r.common+"/objects")
}

// vouched reports whether the git directory names this work tree as its own. A
// .git file alone proves nothing: an agent could point one at any repository.
func (r repository) vouched() bool {
	dotGit := filepath.Join(r.top, ".git")
	if r.common != r.gitDir {
		back := from(r.gitDir, line(r.gitDir+"/gitdir"))
		whole := exists(r.common+"/HEAD") && exists(r.common+"/refs")
		listed := whole && filepath.Dir(r.gitDir) == r.common+"/worktrees"
		return listed && filepath.Base(back) == ".git" && fspath.Real(filepath.Dir(back)) == r.top
	}
	if r.gitDir == dotGit {
		return true
	}
	workTree := r.config(User{}).last("core.worktree")
	return workTree != "" && fspath.Real(from(r.gitDir, workTree)) == r.top
}

func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// read returns the start of a regular file, and nothing of any other.
func read(path string, limit int64) []byte {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil
	}
	defer f.Close()
	data := make([]byte, min(limit, info.Size()))
	n, _ := io.ReadFull(f, data)
	return data[:n]
}

func line(path string) string { return strings.TrimRight(string(read(path, 4096)), "\r\n") }

// list returns up to limit paths in a directory, and whether that is all of them.
func list(dir string, limit int) (paths []string, all bool) {
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil, !exists(dir)
	}
	defer f.Close()
	names, _ := f.Readdirnames(limit + 1)
	for _, name := range names[:min(limit, len(names))] {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths, len(names) <= limit
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}
