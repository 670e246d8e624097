package landing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/agent/resolve"
	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/daemon/proof"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/clone"
	"github.com/belay/belay/internal/sandbox/git"
	"github.com/belay/belay/internal/sandbox/work"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
	"github.com/belay/belay/policies"
)

// A Sender delivers a prompt, and resumes an agent that has ended.
type Sender func(context.Context, api.SendParams) (run.Result, error)

// A Subject is an agent whose work is to land, wherever it ran. The repository has that work.
type Subject struct {
	Conditions Conditions
	Work       run.Work
	// Folder, Owner and Author are those of the [Job].
	Folder statedir.Agent
	Owner  func(commits ...string) (name string, governed bool)
	Author func() (proof.Author, error)
	// Lend lets the agent's clone read the head on which its work did not land.
	Lend func(run.Landing) error
}

// LandAgent lands the work of an agent of this state directory, whose present status is st. send is for the hand-back.
func (l Lander) LandAgent(ctx context.Context, st run.Status, o api.LandOptions, send Sender) run.Landing {
	return l.LandSubject(ctx, st, o, send, func() (Subject, error) { return l.subject(ctx, st) })
}

// LandSubject is LandAgent for any agent. It calls find only if the agent is at rest.
func (l Lander) LandSubject(
	ctx context.Context, st run.Status, o api.LandOptions, send Sender, find func() (Subject, error),
) run.Landing {
	if err := checkAtRest(st); err != nil {
		return Failure(run.Landing{Name: st.Name}, err)
	}
	s, err := find()
	if err != nil {
		return Failure(run.Landing{Name: st.Name}, err)
	}
	job, notes, err := l.jobFor(s, st, o)
	if err != nil {
		return Failure(run.Landing{Name: st.Name}, err)
	}
	result := l.Land(ctx, job)
	if result.Outcome == run.LandingDone || result.Outcome == run.LandingEmpty || result.Check != nil {
		result.Notes = append(result.Notes, notes...)
	}
	if o.HandBack && CanHandBack(result) {
		if err := handBack(ctx, st, s, result, send); err != nil {
			result.Notes = append(result.Notes, "cannot hand it back: "+err.Error())
			result.Hint = hint.Of(err)
		} else {
			result.HandedBack = true
			result.Hint = fmt.Sprintf("%s has been told; when it has finished, land it again", st.Name)
		}
	}
	return result
}

// CheckOptions refuses options that no landing could use.
func CheckOptions(o api.LandOptions) error {
	if o.Onto != "" {
		if git.CheckRef("refs/heads/"+o.Onto) != nil {
			return fmt.Errorf("%.100q cannot name a branch", o.Onto)
		}
	}
	if !utf8.ValidString(o.Message) || strings.ContainsRune(o.Message, 0) {
		return errors.New("cannot use the message: it is not UTF-8 text")
	}
	return spec.Check{Command: o.Check}.Validate()
}

// checkAtRest refuses an agent whose work may be about to change.
func checkAtRest(st run.Status) error {
	inTurn := st.Turn.UnderWay() || st.ClosingTurn() || st.State == lifecycle.Working && !st.Inferred
	switch {
	case st.State == lifecycle.Queued:
		return refuse(errors.New("it is waiting in the queue"), "wait for it: belay queue wait")
	case st.State == lifecycle.Ended && !st.RestartAt.IsZero():
		return refuse(errors.New("it is about to be restarted"), "end it first: belay stop %s", st.Name)
	case st.State != lifecycle.Ended && (inTurn || !st.State.Booted()):
		return refuse(errors.New("it is still at work"), "wait for its turn to finish, or end it with belay stop %s", st.Name)
	}
	return nil
}

func (l Lander) subject(ctx context.Context, st run.Status) (s Subject, err error) {
	agent := l.Dir.Agent(st.Name)
	if s.Conditions, err = loadConditions(agent.Run(st.Generation)); err != nil {
		return s, err
	}
	s.Owner = func(commits ...string) (string, bool) { return l.Owner(st.Name, commits...) }
	s.Author = func() (proof.Author, error) {
		author, err := proof.Describe(agent)
		return author, cmp.Or(checkUnchanged(agent, s.Work), err)
	}
	s.Lend = func(run.Landing) error { return clone.Lend(l.store(), *s.Conditions.Agent.Clone) }
	s.Work, err = work.Latest(agent)
	// On a full disk, the record may not even say that it is outdated.
	if err == nil && (s.Work.Error != "" || st.Work != nil && st.Work.Error != "") {
		s.Work, err = l.bringAgain(ctx, agent.Run(st.Generation))
	}
	return s, err
}

// bringAgain brings back work that did not come, since the cause may have passed, as a full disk or a lock does.
func (l Lander) bringAgain(ctx context.Context, r statedir.Run) (run.Work, error) {
	executable, err := l.Dir.Install(l.Executable) // a sandbox can run only this copy
	if err != nil {
		return run.Work{}, err
	}
	config, err := work.ConfigOf(r, executable)
	if err != nil {
		return run.Work{}, err
	}
	return work.Bring(ctx, config), nil
}

// checkUnchanged refuses work that has been undone, added to or discarded since the landing began. Another agent may
// even have its name now, and would pass for its author.
func checkUnchanged(agent statedir.Agent, was run.Work) error {
	now, err := work.Latest(agent)
	if err != nil || now.Commit == was.Commit {
		return err
	}
	return ErrChanged(agent.Name())
}

// ErrChanged refuses the work of an agent that is no longer what the landing began with.
func ErrChanged(name string) error {
	return refuse(errors.New("its work was changed or discarded during the landing"),
		"see belay diff %s, and land it again", name)
}

// jobFor also returns what the operator should know of the work and its check.
func (l Lander) jobFor(s Subject, st run.Status, o api.LandOptions) (job Job, notes []string, err error) {
	conditions, latest := s.Conditions, s.Work
	switch {
	case latest.Error != "":
		err := errors.New("its latest work has not come back: " + latest.Error)
		return job, nil, refuse(err, "mend that, or have the agent do so with belay send %s, and land it again", st.Name)
	case latest.Commit == "":
		return job, nil, refuse(errors.New("it has brought back no work"), "see belay status %s", st.Name)
	}
	job = Job{
		LandRequest:  api.LandRequest{Name: st.Name, LandOptions: o},
		Clone:        *conditions.Agent.Clone,
		AgentsCommit: latest.Commit,
		Folder:       s.Folder,
		Owner:        s.Owner,
		Command:      conditions.Agent.Check.Command,
		Try:          l.Trials(conditions),
		Author:       s.Author,
	}
	if len(conditions.Lost) > 0 && cmp.Or(o.Check, job.Command) != "" {
		notes = append(notes, fmt.Sprintf("belay keeps no variables of %s, so the check had no %s",
			kindOfRun(st), somePaths(conditions.Lost)))
	}
	if st.Work != nil && st.Work.Error != "" {
		notes = append(notes, "its work has now come back, which had failed: "+st.Work.Error)
		st.Work = &latest
	}
	if judged := st.Judge(); judged.Bad() && judged.Cause != run.ByCheck {
		notes = append(notes, fmt.Sprintf("its last turn was %s, so the work may be unfinished", judged.Outcome))
	}
	for _, left := range latest.LeftBehind {
		notes = append(notes, "only its clone has this: "+left)
	}
	job.Work, err = l.tipOf(job.Clone.Repo, latest)
	return job, notes, err
}

func kindOfRun(st run.Status) string {
	if st.Pod != "" {
		return "a run in a pod"
	}
	return "a foreground run"
}

// tipOf returns the commit that the branch of some work is at. The operator may have added to it, or deleted it.
func (l Lander) tipOf(dir string, w run.Work) (string, error) {
	if w.Branch == "" {
		return w.Commit, nil
	}
	repo, err := l.store().Open(dir)
	if err != nil {
		return "", err
	}
	defer repo.Close()
	tip, err := repo.Ref("refs/heads/" + w.Branch)
	return cmp.Or(tip, w.Commit), err
}

// loadConditions reads the saved launch settings, which no agent can write. So the check is the one that was given.
func loadConditions(dir statedir.Run) (c Conditions, err error) {
	if c.Agent, err = runlog.LoadRecipe(dir); err != nil {
		return c, err
	}
	if c.Agent.Clone == nil {
		return c, refuse(errors.New("it has no clone, and so no work apart from yours"),
			"commit its work with git; only an agent that was queued, or started with --clone, can be landed")
	}
	facts, err := runlog.Read(dir)
	if err != nil {
		return c, err
	}
	c.Agent.Policy, c.Allowed = facts.PolicyOr(c.Agent.Policy), facts.Allowed
	c.Secrets, err = runlog.LoadSecrets(dir.Agent())
	if errors.Is(err, fs.ErrNotExist) {
		c.Secrets, c.Lost, err = resolve.SecretsFromShell(c.Agent, dir.Agent().State())
	}
	return c, err
}

// Owner implements Job.Owner for the work of one agent.
func (l Lander) Owner(except string, commits ...string) (name string, governed bool) {
	agents, _ := l.Dir.Agents() // the work of an agent that is gone needs the operator's consent
	for _, agent := range agents {
		if agent.Name() == except || !HasMade(agent, commits...) {
			continue
		}
		name = agent.Name()
		if author, err := proof.Describe(agent); err != nil || author.Required() != (policies.Land{}) {
			return name, true
		}
	}
	return name, false
}

// HasMade reports whether an agent's work has ever been at one of some commits, other than where it started.
func HasMade(agent statedir.Agent, commits ...string) (made bool) {
	see := func(w run.Work) { made = made || w.Commit != w.Base && slices.Contains(commits, w.Commit) }
	latest, err := work.Latest(agent)
	if err != nil || latest.Commit == "" {
		return false
	}
	see(latest)
	last, _ := agent.Latest()
	_ = runlog.History(agent, last.Generation(), func(e run.Event) { // a pruned run has no events
		if brought, ok := e.(*run.WorkBrought); ok {
			see(brought.Work)
		}
	})
	return made
}

func handBack(ctx context.Context, st run.Status, s Subject, result run.Landing, send Sender) error {
	if err := s.Lend(result); err != nil {
		return err
	}
	id := fmt.Sprintf("%s%d-%d-%.12s", HandBackID, st.Generation, st.Turn.Latest(), result.Head)
	sent, err := send(ctx, api.SendParams{Target: api.Target{Name: st.Name}, ID: id, Text: Prompt(result)})
	if err == nil && !sent.Verdict.OK() {
		return hint.With(errors.New(sent.Reason), "%s; have it run git merge %.12s", sent.Hint, result.Head)
	}
	return err
}
