package landing

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/sandbox/git"
)

const (
	// workTrailer ends the message of each landing, and names the work. A squash has no other link to that.
	workTrailer  = "Belay-Work: "
	agentTrailer = "Belay-Agent: "
	// lookBack is how many commits of the branch are searched for earlier landings.
	lookBack    = 1000
	maxSubjects = 20
)

// history is what a branch has taken in.
type history struct {
	// head has the tree of the branch's head, and descends from that and from all work that was squashed into it. So a
	// merge with later work of the same agent, or of one that needed it, does not bring the earlier work again.
	head string
	// landings has the commit with which each work landed.
	landings map[string]string
}

func (a *attempt) readHistory(ctx context.Context) error {
	r := &a.result
	const format = "--format=%H %P%n%B"
	out, err := a.repo.Output(ctx, "log", "--first-parent", "-z", "-n", strconv.Itoa(lookBack), format, r.Head)
	if err != nil {
		return err
	}
	a.past = history{head: r.Head, landings: map[string]string{}}
	var squashed []string
	for entry := range strings.SplitSeq(out, "\x00") {
		lines := strings.Split(strings.TrimSpace(entry), "\n")
		work, ok := strings.CutPrefix(lines[len(lines)-1], workTrailer)
		if names := strings.Fields(lines[0]); ok && git.IsObjectName(work) && a.past.landings[work] == "" {
			a.past.landings[work] = names[0]
			if !slices.Contains(names, work) {
				squashed = append(squashed, work)
			}
		}
	}
	if err := a.absorb(ctx, squashed); err != nil {
		return err
	}
	has, err := a.has(ctx, r.Work)
	switch {
	case !has:
	case r.Work == a.job.Clone.Commit:
		r.Outcome = run.LandingEmpty
	default:
		r.Outcome, r.Commit = run.LandingAlready, cmp.Or(a.past.landings[r.Work], r.Head)
		err = a.record(a.job.Name, a.job.Folder, run.Landed{Branch: r.Branch, Commit: r.Commit, Work: a.job.AgentsCommit})
	}
	return err
}

// absorb makes history.head descend from those of some commits that the repository still has.
func (a *attempt) absorb(ctx context.Context, squashed []string) error {
	if len(squashed) == 0 {
		return nil
	}
	names := strings.NewReader(strings.Join(squashed, "\n") + "\n")
	found, err := a.repo.Capture(ctx, git.Call{Args: []string{"cat-file", "--batch-check"}, Stdin: names})
	if err != nil {
		return err
	}
	parents := []string{a.result.Head}
	for line := range strings.Lines(found) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[1] == "commit" {
			parents = append(parents, fields[0])
		}
	}
	tree, err := a.repo.TreeOf(ctx, a.result.Head)
	if err != nil {
		return err
	}
	a.past.head, err = a.repo.Commit(ctx, git.Commit{Tree: tree, Parents: parents, Message: a.result.Branch})
	return err
}

// has reports whether the branch has a commit, merged or squashed.
func (a *attempt) has(ctx context.Context, commit string) (bool, error) {
	return a.repo.IsAncestor(ctx, commit, a.past.head)
}

// checkPassengers refuses work that would bring other commits than its agent's onto the branch, under its name.
func (a *attempt) checkPassengers(ctx context.Context) error {
	clone := a.job.Clone
	if a.job.Work != a.job.AgentsCommit {
		why := fmt.Errorf("its branch is at %.12s, and the agent left it at %.12s", a.job.Work, a.job.AgentsCommit)
		if err := a.needsConsent(why, "if you moved it"); err != nil {
			return err
		}
	}
	for _, commit := range slices.Concat([]string{clone.Commit}, clone.From) {
		aboard, err := a.isPassenger(ctx, commit)
		if err == nil && aboard {
			err = a.admitPassenger(commit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *attempt) admitPassenger(commit string) error {
	branch, clone := a.result.Branch, a.job.Clone
	owner, governed := "", false
	if a.job.Owner != nil {
		owner, governed = a.job.Owner(commit)
	}
	unlanded := fmt.Errorf("it builds on the work of %s, which has not landed on %s",
		cmp.Or(owner, fmt.Sprintf("another agent (%.12s)", commit)), branch)
	switch {
	case governed:
		return refuse(unlanded, "land %s first: its policy has rules for that, which --accept does not lift", owner)
	case owner != "" || commit != clone.Commit:
		return a.needsConsent(unlanded, "land that first; or to land both as one")
	case a.job.Onto != "" && a.job.Onto != clone.Onto:
		a.note("it started from %.12s, so that commit and its history come to %s too", commit, branch)
		return nil
	}
	why := fmt.Errorf("it started from %.12s, which %s does not have", commit, branch)
	return a.needsConsent(why, "to bring that commit and its history along")
}

// isPassenger reports whether the work has a commit that the branch lacks.
func (a *attempt) isPassenger(ctx context.Context, commit string) (bool, error) {
	if _, err := a.repo.TreeOf(ctx, commit); err != nil {
		return false, ctx.Err() // git has pruned it, so the work does not descend from it
	}
	inWork, err := a.repo.IsAncestor(ctx, commit, a.job.Work)
	if err != nil || !inWork {
		return false, err
	}
	has, err := a.has(ctx, commit)
	return !has, err
}

func (a *attempt) needsConsent(why error, when string) error {
	if !a.job.Accept {
		return refuse(why, "%s: %s", when, a.again("--accept"))
	}
	a.note("accepted: %v", why)
	return nil
}

// message holds no prompt or answer, since the commit will be published.
func (a *attempt) message(ctx context.Context) (string, error) {
	text := strings.TrimSpace(a.job.Message)
	if text == "" {
		out, err := a.repo.Output(ctx, "log", "--no-merges", "--reverse", "--format=%ce %s", a.job.Work, "^"+a.past.head)
		if err != nil {
			return "", err
		}
		text = summary(a.job.Name, out)
	}
	return fmt.Sprintf("%s\n\n%s%s\n%s%s\n", text, agentTrailer, a.job.Name, workTrailer, a.job.Work), nil
}

// summary is made from lines of a committer's address and a subject. It leaves out the commits that belay made.
func summary(name, log string) string {
	var subjects []string
	for line := range strings.Lines(log) {
		if committer, subject, _ := strings.Cut(strings.TrimSpace(line), " "); committer != git.Belay.Email && subject != "" {
			subjects = append(subjects, scrub.Line(subject, 200))
		}
	}
	switch more := len(subjects) - maxSubjects; {
	case len(subjects) == 0:
		return "Land " + name
	case len(subjects) == 1:
		return "Land " + name + ": " + subjects[0]
	case more > 0:
		subjects = append(subjects[:maxSubjects], fmt.Sprintf("and %d more", more))
	}
	return "Land " + name + "\n\n- " + strings.Join(subjects, "\n- ")
}
