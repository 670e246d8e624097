package proof

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/policies"
)

// maxNamed is how many paths an error names.
const maxNamed = 5

// ErrRefused starts each error of [Admit] that comes from the author's policy, and not from a failure.
var ErrRefused = errors.New("its policy does not let it land")

// A Change is what a landing would do to a branch.
type Change struct {
	// Parent is the head of the branch, Work the commit to merge, and Tree the result.
	Parent, Work, Tree string
}

// Admit returns what the statement says of governance, or an error that matches [ErrRefused].
func Admit(ctx context.Context, repo *git.Repo, a Author, c Change) (evidence.Governance, error) {
	g := evidence.Governance{Required: a.Required()}
	paths, err := changedPaths(ctx, repo, c.Parent, c.Tree)
	if err != nil {
		return g, err
	}
	outside := slices.DeleteFunc(paths, a.mayChange)
	g.WithinWriteScope = len(outside) == 0
	if g.Required.WithinWriteScope && !g.WithinWriteScope {
		err := fmt.Errorf("%w: it changes %s, outside its write scope", ErrRefused, scrub.Some(outside, maxNamed))
		return g, hint.With(err, "have that taken back: belay send %s --wait '…'", a.Agent)
	}
	g.Verdicts, err = verdictsOnChange(ctx, repo, a, c)
	if err != nil || !g.Required.RequireAcceptance {
		return g, err
	}
	for _, v := range g.Verdicts {
		if !v.Accepted {
			why := evidence.Join(": ", v.Reviewer+" rejected it", scrub.Line(v.Reason, maxReason))
			return g, hint.With(fmt.Errorf("%w: %s", ErrRefused, why),
				"have it mended with belay send %s, and reviewed again", a.Agent)
		}
	}
	if len(g.Verdicts) == 0 {
		return g, hint.With(fmt.Errorf("%w: %s", ErrRefused, a.whyUnaccepted(c.Work)),
			"ask an agent that has may_qa_accept to review it: that agent runs belay qa show %s", a.Agent)
	}
	return g, nil
}

func (a Author) whyUnaccepted(work string) string {
	for _, v := range slices.Backward(a.Verdicts) {
		switch {
		case v.Accepted && v.Commit == work:
			return fmt.Sprintf("on this branch it makes another change than the one that %s accepted", v.Reviewer)
		case v.Accepted:
			return fmt.Sprintf("%s accepted %.12s, and the work is now %.12s", v.Reviewer, v.Commit, work)
		}
	}
	return fmt.Sprintf("no reviewer has accepted %.12s", work)
}

// binding returns the runs whose rules hold: the last that the operator started, and those that managers have
// started since. So a manager can add a rule, and cannot drop one.
func (a Author) binding() []evidence.AuthorRun {
	for i, r := range slices.Backward(a.Runs) {
		if r.Manager == "" {
			return a.Runs[i:]
		}
	}
	return a.Runs
}

// Required returns what must hold before the author's work lands.
func (a Author) Required() policies.Land {
	var all policies.Policy
	for _, r := range a.binding() {
		all = all.Tighter(policies.Policy{Land: r.Grants.Land})
	}
	return all.Land
}

// mayChange reports whether a path of the repository lies in the write scope.
func (a Author) mayChange(name string) bool {
	for _, r := range a.binding() {
		if !inScope(r.Grants.WriteScope, name) {
			return false
		}
	}
	return len(a.Runs) > 0
}

func inScope(scope []string, name string) bool {
	for ; name != "." && name != "/"; name = path.Dir(name) {
		for _, pattern := range scope {
			if matched, _ := path.Match(pattern, name); matched || pattern == name {
				return true
			}
		}
	}
	return slices.Contains(scope, ".")
}

// verdictsOnChange leaves out an acceptance of the same commit that was given for another difference.
func verdictsOnChange(ctx context.Context, repo *git.Repo, a Author, c Change) ([]evidence.Verdict, error) {
	verdicts := []evidence.Verdict{}
	for _, v := range a.VerdictsOn(c.Work) {
		counts := true
		if v.Accepted {
			var err error
			if counts, err = replays(ctx, repo, v.Base, c); err != nil {
				return nil, fmt.Errorf("cannot compare the change with what %s accepted: %w", v.Reviewer, err)
			}
		}
		if counts {
			verdicts = append(verdicts, v)
		}
	}
	return verdicts, nil
}

// replays reports whether the difference from base to the work, applied to the branch, gives exactly the tree.
func replays(ctx context.Context, repo *git.Repo, base string, c Change) (bool, error) {
	// Git cannot be told a merge base, so each side gets a stand-in whose only parent is base.
	sides := []string{c.Parent, c.Work}
	for i, side := range sides {
		tree, err := repo.TreeOf(ctx, side)
		if err != nil {
			return false, err
		}
		sides[i], err = repo.Commit(ctx, git.Commit{Tree: tree, Parents: []string{base}, Message: side})
		if err != nil {
			return false, err
		}
	}
	tree, err := repo.Merge(ctx, sides[0], sides[1])
	if errors.As(err, new(*git.ConflictError)) {
		return false, nil
	}
	return tree == c.Tree, err
}

// changedPaths lists both names of a file that has moved, and submodules too.
func changedPaths(ctx context.Context, repo *git.Repo, from, to string) ([]string, error) {
	changes, err := repo.TreeChanges(ctx, from, to)
	paths := make([]string, len(changes))
	for i, c := range changes {
		paths[i] = c.Path
	}
	return paths, err
}
