package work

import (
	"context"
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
	// Head has the tree of the branch's head, and descends from that and from all work that was squashed into it. So a
	// merge with later work of the same agent, or of one that needed it, does not bring the earlier work again.
	Head string
	// Landings has the commit with which each work landed.
	Landings map[string]string
}

// ReadHistory finds the landings on the first-parent line of a commit.
func ReadHistory(ctx context.Context, repo *git.Repo, head string) (History, error) {
	h := History{Head: head, Landings: map[string]string{}}
	out, err := repo.Output(ctx, "log", "--first-parent", "-z", "-n", strconv.Itoa(lookBack), "--format=%H %P%n%B", head)
	if err != nil {
		return h, err
	}
	var squashed []string
	for entry := range strings.SplitSeq(out, "\x00") {
		lines := strings.Split(strings.TrimSpace(entry), "\n")
		work, ok := strings.CutPrefix(lines[len(lines)-1], Trailer)
		if names := strings.Fields(lines[0]); ok && git.IsObjectName(work) && h.Landings[work] == "" {
			h.Landings[work] = names[0]
			if !slices.Contains(names, work) {
				squashed = append(squashed, work)
			}
		}
	}
	if len(squashed) == 0 {
		return h, nil
	}
	if squashed, err = repo.Present(ctx, squashed...); err != nil {
		return h, err
	}
	tree, err := repo.TreeOf(ctx, head)
	if err != nil {
		return h, err
	}
	h.Head, err = repo.Commit(ctx, git.Commit{Tree: tree, Parents: append([]string{head}, squashed...), Message: head})
	return h, err
}
