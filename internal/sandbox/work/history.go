package work

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/sandbox/git"
)

const (
	// Trailer ends the message of each landing, and names the work. A squash has no other link to that.
	Trailer = "Belay-Work: "
	// lookBack is how many commits of a branch are searched for landings.
	lookBack = 1000
)

// History is what a branch has taken in.
type History struct {
	// Head has the tree of the branch's head, and descends from that and from the related work that was squashed into
	// it. So a merge with later work of the same agent, or of one that needed it, does not bring the earlier again.
	Head string
	// Landings has the commit with which each work landed.
	Landings map[string]string
}

// A squash is a commit whose message says that it has some work. Anyone can write that, so it is only a lead.
type squash struct{ commit, parent, work string }

// ReadHistory finds the landings on the first-parent line of head that bear on merging the commit next.
func ReadHistory(ctx context.Context, repo *git.Repo, head, next string) (History, error) {
	h := History{Head: head, Landings: map[string]string{}}
	out, err := repo.Output(ctx, "log", "--first-parent", "-z", "-n", strconv.Itoa(lookBack), "--format=%H %P%n%B", head)
	if err != nil {
		return h, err
	}
	var claimed []squash
	for _, entry := range slices.Backward(strings.Split(out, "\x00")) {
		lines := strings.Split(strings.TrimSpace(entry), "\n")
		work, ok := strings.CutPrefix(lines[len(lines)-1], Trailer)
		switch names := strings.Fields(lines[0]); {
		case !ok || !git.IsObjectName(work) || len(names) < 2:
		case slices.Contains(names[1:], work):
			h.Landings[work] = names[0]
		default:
			claimed = append(claimed, squash{commit: names[0], parent: names[1], work: work})
		}
	}
	if claimed, err = related(ctx, repo, claimed, head, next); err != nil {
		return h, err
	}
	var squashed []string
	for _, s := range claimed {
		genuine, err := s.hasWork(ctx, repo, squashed)
		if err != nil {
			return h, err
		}
		if genuine && !slices.Contains(squashed, s.work) {
			h.Landings[s.work], squashed = s.commit, append(squashed, s.work)
		}
	}
	h.Head, err = descending(ctx, repo, head, squashed)
	return h, err
}

// related keeps the squashes whose work shares a commit with next that head lacks. No other changes their merge.
func related(ctx context.Context, repo *git.Repo, all []squash, head, next string) ([]squash, error) {
	if len(all) == 0 {
		return nil, nil
	}
	own, err := repo.Output(ctx, "rev-list", next, "^"+head)
	if err != nil {
		return nil, err
	}
	shares := map[string]bool{}
	for name := range strings.FieldsSeq(own) {
		shares[name] = true
	}
	var works []string
	for _, s := range all {
		works = append(works, s.work)
	}
	graph, err := repo.Capture(ctx, git.Call{
		Args:  []string{"rev-list", "--ignore-missing", "--parents", "--topo-order", "--reverse", "--stdin"},
		Stdin: git.Revisions(works, []string{head}),
	})
	for line := range strings.Lines(graph) {
		if names := strings.Fields(line); slices.ContainsFunc(names, func(name string) bool { return shares[name] }) {
			shares[names[0]] = true
		}
	}
	return slices.DeleteFunc(all, func(s squash) bool { return !shares[s.work] }), err
}

// hasWork reports whether merging the work again gives the commit's tree: on its parent, as at the landing, or on the
// commit itself, which the user may have amended. earlier is the work that was squashed before.
func (s squash) hasWork(ctx context.Context, repo *git.Repo, earlier []string) (bool, error) {
	want, err := repo.TreeOf(ctx, s.commit)
	if err != nil {
		return false, err
	}
	for _, onto := range []string{s.parent, s.commit} {
		ours, err := descending(ctx, repo, onto, earlier)
		if err != nil {
			return false, err
		}
		tree, err := repo.Merge(ctx, ours, s.work)
		if err != nil && !errors.As(err, new(*git.ConflictError)) && git.ExitCode(err) < 0 {
			return false, err
		}
		if tree == want {
			return true, nil
		}
	}
	return false, nil
}

// descending returns a commit that has the tree of one, and also descends from others.
func descending(ctx context.Context, repo *git.Repo, commit string, others []string) (string, error) {
	if len(others) == 0 {
		return commit, nil
	}
	tree, err := repo.TreeOf(ctx, commit)
	if err != nil {
		return "", err
	}
	return repo.Commit(ctx, git.Commit{Tree: tree, Parents: append([]string{commit}, others...), Message: commit})
}
