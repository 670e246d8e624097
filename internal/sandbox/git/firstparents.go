package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/hint"
)

// maxCommit is the size of the largest commit that is read.
const maxCommit = 16 << 20

// A StoredCommit is what a commit's own bytes say, whatever a graft or a shallow clone makes of it.
type StoredCommit struct {
	Name, Tree string
	Parents    []string
	Subject    string
}

// ReadCommits reads commits by their full names.
func (r *Repo) ReadCommits(ctx context.Context, names ...string) ([]StoredCommit, error) {
	commits := make([]StoredCommit, len(names))
	var unread error
	err := r.ReadObjects(ctx, names, maxCommit, func(i int, content []byte, err error) {
		commits[i] = parseStoredCommit(names[i], string(content))
		if commits[i].Tree == "" {
			unread = fmt.Errorf("cannot read the commit %s: %w", names[i], cmp.Or(err, errors.New("it has no tree")))
		}
	})
	return commits, cmp.Or(err, unread)
}

func parseStoredCommit(name, text string) StoredCommit {
	c := StoredCommit{Name: name}
	header, message, _ := strings.Cut(text, "\n\n")
	subject, _, _ := strings.Cut(message, "\n")
	c.Subject = strings.Clone(subject)
	for i, line := range strings.Split(header, "\n") {
		switch key, value, _ := strings.Cut(line, " "); {
		case i == 0 && key == "tree":
			c.Tree = strings.Clone(value)
		case i > 0 && key == "parent":
			c.Parents = append(c.Parents, strings.Clone(value))
		default:
			return c
		}
	}
	return c
}

// FirstParents returns the commits on the first-parent line of a range such as origin/main..HEAD, newest first.
// It fails if a shallow clone lacks a part of that line.
func (r *Repo) FirstParents(ctx context.Context, revisions string) ([]StoredCommit, error) {
	if revisions == "" || strings.HasPrefix(revisions, "-") {
		return nil, fmt.Errorf("%.100q is not a range of commits", revisions)
	}
	named, err := r.withRefs()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(named)
	parse := Call{Args: []string{"rev-parse", "--revs-only", revisions, "--"}, Env: []string{"GIT_DIR=" + named}}
	listed, err := r.Capture(ctx, parse)
	ends := strings.Fields(listed)
	if err == nil {
		listed, err = r.Output(ctx, slices.Concat([]string{"rev-list", "--first-parent"}, ends, []string{"--"})...)
	}
	if err != nil {
		return nil, hint.With(fmt.Errorf("cannot find the commits %.100q: %w", revisions, err),
			"name them as for git log, such as origin/main..HEAD; a shallow clone may need git fetch --unshallow")
	}
	commits, err := r.ReadCommits(ctx, strings.Fields(listed)...)
	if err != nil {
		return nil, err
	}
	shallow := strings.Fields(string(readStart(r.own+"/shallow", maxPackedRefs)))
	for _, c := range commits {
		if len(c.Parents) > 0 && slices.Contains(shallow, c.Name) && !slices.Contains(ends, "^"+c.Parents[0]) {
			return nil, hint.With(fmt.Errorf("this clone is shallow, and lacks the commits before %.12s", c.Name),
				"run git fetch --unshallow")
		}
	}
	return commits, nil
}

// withRefs makes a further temporary git directory, in which git can read the repository's refs.
func (r *Repo) withRefs() (string, error) {
	dir, err := os.MkdirTemp(r.own, "named-")
	if err != nil {
		return "", err
	}
	err = os.WriteFile(dir+"/HEAD", []byte(readLine(r.GitDir+"/HEAD")+"\n"), 0o600)
	for _, target := range []string{
		r.own + "/objects", r.own + "/config", r.own + "/shallow",
		r.Common + "/refs", r.Common + "/packed-refs", r.Common + "/logs",
		r.GitDir + "/FETCH_HEAD", r.GitDir + "/ORIG_HEAD",
	} {
		err = errors.Join(err, os.Symlink(target, filepath.Join(dir, filepath.Base(target))))
	}
	return dir, err
}
