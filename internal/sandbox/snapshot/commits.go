package snapshot

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"slices"
	"strings"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/git"
)

// DiffCommits is [Diff] between two commits of the operator's repository. It is for work that spans several runs.
// secrets are what a redacted patch must not show.
func DiffCommits(
	ctx context.Context, repo *git.Repo, from, to string, q api.DiffOptions, secrets *scrub.Blanker,
) (d run.Diff, err error) {
	d.BaseCommit, d.HeadCommit = from, to
	if d.Base, err = repo.TreeOf(ctx, from); err != nil {
		return d, err
	}
	if d.Head, err = repo.TreeOf(ctx, to); err != nil {
		return d, err
	}
	c := comparison{DiffOptions: q, files: []run.ChangedFile{}}
	paths, err := ChangedPaths(ctx, repo, d.Base, d.Head)
	if err != nil {
		return d, err
	}
	for _, p := range paths {
		one := change{Old: file{Path: p.Path, Mode: plainMode}, New: file{Path: p.Path, Mode: plainMode}}
		if p.Added {
			one.Old.Mode = 0
		} else if p.Deleted {
			one.New.Mode = 0
		}
		c.shown = append(c.shown, one)
	}
	out, in := io.Pipe()
	defer out.Close() // which ends git, if the patch is too large
	go func() { in.CloseWithError(repo.Run(ctx, git.Call{Args: c.arguments(d.Base, d.Head), Stdout: in})) }()
	if err := c.parse(bufio.NewReader(out)); err != nil {
		return d, err
	}
	if q.Redacted {
		clean := []byte(secrets.All(string(c.patch)))
		c.patch, c.blanked = clean, !bytes.Equal(clean, c.patch)
	}
	return c.result(d.Changes), nil
}

// A ChangedPath differs between two trees.
type ChangedPath struct {
	Path           string
	Added, Deleted bool
}

// Spelled returns the path in a form that JSON can hold.
func (p ChangedPath) Spelled() string { return spell(p.Path) }

// ChangedPaths lists what differs between two trees or commits, by path.
func ChangedPaths(ctx context.Context, repo *git.Repo, from, to string) (paths []ChangedPath, err error) {
	changes, err := repo.TreeChanges(ctx, from, to)
	if err != nil {
		return nil, err
	}
	for _, c := range changes {
		paths = append(paths, ChangedPath{Path: c.Path, Added: c.Old.IsAbsent(), Deleted: c.New.IsAbsent()})
	}
	slices.SortFunc(paths, func(a, b ChangedPath) int { return strings.Compare(a.Path, b.Path) })
	return paths, nil
}
