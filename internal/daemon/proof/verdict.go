package proof

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/evidence"
	"github.com/belay/belay/internal/model/redact"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// maxReason is the length of the longest reason for a verdict, in bytes.
const maxReason = 2000

// A Reviewer is the run of an agent that asks to see or judge the work of others.
type Reviewer struct {
	Dir      statedir.Run
	Settings spec.Resolved
	Facts    run.Facts
}

// CheckSeat refuses an agent that may not accept QA.
func (r Reviewer) CheckSeat() error {
	if r.Settings.Seat.MayQAAccept {
		return nil
	}
	return hint.With(errors.New("you may not review the work of others: your seat lacks may_qa_accept"),
		"only the operator can give it, in a team file or with --may-qa-accept")
}

// CheckMayReview refuses the work of an agent in a repository that the reviewer cannot read, and any work that is the
// reviewer's own or its manager's. The first error does not tell whether the agent exists.
func (r Reviewer) CheckMayReview(name string, author spec.Resolved) error {
	if err := r.CheckSeat(); err != nil {
		return err
	}
	switch {
	case strings.EqualFold(name, r.Settings.Name):
		return errors.New("you cannot review your own work")
	case author.Clone == nil || !r.sees(*author.Clone, ".") && !r.sees(*author.Clone, author.Clone.Sub):
		return hint.With(fmt.Errorf("no agent named %.60q has work in a repository that you can read", name),
			"see belay qa list")
	case r.Settings.ReportsTo(author):
		return fmt.Errorf("you cannot review the work of %s, since you report to it", name)
	}
	return nil
}

// sees reports whether the reviewer can read a path of the repository that a clone was made from.
func (r Reviewer) sees(c spec.Clone, path string) bool {
	top := c.Repo
	if w := r.Settings.Worktree; w != nil && w.Of == c.Repo {
		top = w.Path
	}
	return r.Settings.OriginView().Exposes(strings.TrimSuffix(top+"/"+path, "/."))
}

// Verdict checks what a reviewer says of the change that is on offer now, and returns it as its trace is to hold it.
func (r Reviewer) Verdict(offer api.QAChange, p api.QAParams) (run.QAVerdict, error) {
	v := run.QAVerdict{Author: offer.Author, Base: offer.Base, Commit: offer.Commit, Accepted: p.Accept}
	reason := strings.TrimSpace(p.Reason)
	look := "run belay qa show " + offer.Author + ", and give the full name of the commit that it prints"
	switch {
	case len(p.Commit) != len(offer.Commit):
		return v, hint.With(fmt.Errorf("%.70q is not the full name of a commit", p.Commit), "%s", look)
	case !strings.EqualFold(p.Commit, offer.Commit):
		return v, hint.With(fmt.Errorf("the work of %s is not at %.12q now", offer.Author, p.Commit), "%s", look)
	case len(reason) > maxReason:
		return v, fmt.Errorf("a reason may have at most %d bytes", maxReason)
	case reason == "" && !p.Accept:
		return v, hint.With(errors.New("a rejection needs a reason"), "say with --reason what must change")
	}
	secrets, err := runlog.LoadSecrets(r.Dir.Agent())
	if !r.Facts.Private {
		v.Reason = scrub.Text(redact.Text(secrets.Redact(reason)))
	}
	return v, err
}

// Record stores a verdict with the work's author, once the reviewer's trace holds it at or before mark. So removing
// the reviewer undoes no verdict.
func (r Reviewer) Record(author statedir.Agent, said run.QAVerdict, mark run.Mark) (evidence.Verdict, error) {
	v := evidence.Verdict{
		QAVerdict: said, Time: time.Now().UTC().Truncate(time.Second), Trace: mark,
		Reviewer: r.Settings.Name, Role: r.Settings.Seat.Role, Generation: r.Facts.Generation, RunID: r.Facts.RunID,
	}
	overruled := func(old evidence.Verdict) bool { return old.Reviewer == v.Reviewer && old.Commit == v.Commit }
	if err := replaceInList(author.Verdicts(), v, overruled); err != nil {
		return v, fmt.Errorf("cannot store the verdict: %w", err)
	}
	return v, nil
}
