package git

import (
	"bufio"
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/lazy"
	"github.com/belay/belay/internal/model/redact"
)

// This file has the checks of a pack in quarantine that git's own fsck does not make.

// maxTreeDepth keeps every path within what a file system takes.
const maxTreeDepth = 1000

func (q *quarantine) names(wanted func(newObject) bool) (names []string) {
	for _, o := range q.added {
		if wanted(o) {
			names = append(names, o.name)
		}
	}
	return names
}

// each calls visit with the content of each new object that is wanted.
func (q *quarantine) each(ctx context.Context, wanted func(newObject) bool, visit func(string, []byte) error) error {
	names := q.names(wanted)
	if len(names) == 0 {
		return nil
	}
	call := q.call(Revisions(names, nil), "cat-file", "--batch=%(objectsize)", "--buffer")
	return q.repo.stream(ctx, call, func(out *bufio.Reader) error {
		for _, name := range names {
			var size int
			if _, err := fmt.Fscanf(out, "%d\n", &size); err != nil {
				return fmt.Errorf("cannot read the object %s: %w", name, err)
			}
			content := make([]byte, size+1)
			if _, err := io.ReadFull(out, content); err != nil {
				return err
			}
			if err := visit(name, content[:size]); err != nil {
				return err
			}
		}
		return nil
	})
}

// A treeNode is a new tree. Its depth and paths are zero until they are counted.
type treeNode struct {
	entries      int
	subtrees     []string
	depth, paths int
}

// checkTrees refuses a few small trees that name each other so often that no checkout or diff of them would end.
func (q *quarantine) checkTrees(ctx context.Context) error {
	trees := map[string]*treeNode{}
	err := q.each(ctx, func(o newObject) bool { return o.kind == "tree" }, func(name string, content []byte) error {
		node := &treeNode{}
		trees[name] = node
		for size := len(name) / 2; len(content) > 0; node.entries++ {
			about, rest, _ := bytes.Cut(content, []byte{0})
			if len(rest) < size {
				return fmt.Errorf("the tree %s is damaged", name)
			}
			if bytes.HasPrefix(about, []byte("40000 ")) {
				node.subtrees = append(node.subtrees, hex.EncodeToString(rest[:size]))
			}
			content = rest[size:]
		}
		return nil
	})
	for _, node := range trees {
		if err == nil && !node.fits(trees, 1, q.Limits.Paths) {
			err = fmt.Errorf("a commit has over %d new paths, or folders over %d deep", q.Limits.Paths, maxTreeDepth)
		}
	}
	return err
}

func (n *treeNode) fits(trees map[string]*treeNode, level, most int) bool {
	if n.depth == 0 && level <= maxTreeDepth {
		n.depth, n.paths = 1, n.entries
		for _, name := range n.subtrees {
			sub := trees[name]
			if sub == nil {
				continue
			}
			if !sub.fits(trees, level+1, most) || n.paths > most {
				return false
			}
			n.depth, n.paths = max(n.depth, sub.depth+1), n.paths+sub.paths
		}
	}
	return level <= maxTreeDepth && n.depth <= maxTreeDepth && n.paths <= most
}

// checkPaths looks at every new commit, since a file that a later one deletes is still in the history.
func (q *quarantine) checkPaths(ctx context.Context) error {
	commits := q.names(func(o newObject) bool { return o.kind == "commit" })
	if q.Withheld == nil || len(commits) == 0 {
		return nil
	}
	call := q.call(Revisions(commits, nil), "diff-tree", "--stdin", "-r", "-c", "--root", "--name-only", "-z",
		"--no-commit-id", "--no-renames")
	return q.repo.stream(ctx, call, func(out *bufio.Reader) error {
		for {
			path, err := out.ReadString(0)
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			if path = strings.TrimSuffix(path, "\x00"); path != "" && q.Withheld(path) {
				return fmt.Errorf("a commit changes %.200q, which is copied or hidden, and must stay out of git", path)
			}
		}
	})
}

// remoteHelper matches a URL for which git would run the program that it names.
var remoteHelper = lazy.Regexp(`^\s*([\w+.-]*::|(ext|fd)://)`)

// checkSubmodules refuses a new submodule URL that runs a program, and notes any other.
func (q *quarantine) checkSubmodules(ctx context.Context) error {
	var killed error
	urls := func(commit string) []string {
		// Git fails if there is no such file or key, and also if it cannot read the file, as it then always will.
		out, err := q.git(ctx, nil, "config", "--no-includes", "--blob", commit+":.gitmodules", "-z", "--get-regexp",
			`^submodule\..*\.url$`)
		if ExitCode(err) < 0 {
			killed = err
		}
		return strings.FieldsFunc(out, func(c rune) bool { return c == 0 })
	}
	now := urls(q.Tip)
	var before []string
	if len(now) > 0 && IsObjectName(q.Base) {
		before = urls(q.Base)
	}
	if killed != nil {
		return fmt.Errorf("cannot read .gitmodules: %w", killed)
	}
	for _, entry := range now {
		_, url, _ := strings.Cut(entry, "\n")
		switch {
		case slices.Contains(before, entry):
		case remoteHelper().MatchString(url):
			return fmt.Errorf(".gitmodules has the URL %.100q, which would run a program", redact.Text(url))
		case len(q.Notes) < maxNotes:
			q.Notes = append(q.Notes, fmt.Sprintf(".gitmodules has the new URL %.200q", redact.Text(url)))
		}
	}
	return ctx.Err()
}

const maxNotes = 10

// An OpenSubmodule is one that a commit has, and of which the operator has a repository.
type OpenSubmodule struct {
	*Repo
	// Path is relative to the top, and Commit is what the outer commit has there.
	Path, Commit string
}

// OpenSubmodules opens the operator's copy of each submodule of a commit. The caller must close each.
func (r *Repo) OpenSubmodules(ctx context.Context, commit string) (all []OpenSubmodule) {
	out, _ := r.Output(ctx, "config", "--no-includes", "--blob", commit+":.gitmodules", "-z", "--get-regexp",
		`^submodule\..*\.path$`) // most projects have none
	for entry := range strings.SplitSeq(out, "\x00") {
		key, path, _ := strings.Cut(entry, "\n")
		name := strings.TrimSuffix(strings.TrimPrefix(key, "submodule."), ".path")
		if link := r.Gitlink(ctx, commit, path); link != "" {
			if sub := r.openSubmodule(name, path); sub != nil {
				all = append(all, OpenSubmodule{Repo: sub, Path: path, Commit: link})
			}
		}
	}
	return all
}

// Gitlink returns the commit of the submodule that a commit has at a path, or "".
func (r *Repo) Gitlink(ctx context.Context, commit, path string) string {
	if path == "" || !IsObjectName(commit) {
		return ""
	}
	out, _ := r.Capture(ctx, Call{
		Args: []string{"ls-tree", "-z", commit, "--", path}, Env: []string{"GIT_LITERAL_PATHSPECS=1"},
	})
	about, found, _ := strings.Cut(out, "\t")
	if link, ok := strings.CutPrefix(about, "160000 commit "); ok && found == path+"\x00" {
		return link
	}
	return ""
}

// openSubmodule opens a submodule's repository, but none that a link or a .git file places outside this one.
func (r *Repo) openSubmodule(name, path string) *Repo {
	top := r.Top + "/" + path
	if c, ok := r.store.Locate(top); ok && c.Top == top && isExact(top) && anyHolds([]string{r.Common, top}, c.Common) {
		sub, _ := c.open()
		return sub
	}
	if gitDir := r.GitDir + "/modules/" + name; isExact(gitDir) {
		sub, _ := r.store.OpenGitDir(gitDir)
		return sub
	}
	return nil
}
