package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/belay/belay/internal/app/launch"
	"github.com/belay/belay/internal/base/scrub"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/supervisor"
)

// checkNeeds checks that an agent's prompt uses only the answers of agents that it needs.
func (a Agent) checkNeeds() error {
	for _, name := range spec.AnswersIn(a.Prompt) {
		if !slices.Contains(a.Needs, name) {
			return a.at.At("prompt").Refuse(fmt.Sprintf("add needs = [%.40q]", name),
				"the prompt uses the answer of %.40s, which this agent does not need", name)
		}
	}
	return nil
}

// standInAnswers lets an agent be planned before the answers exist. A start replaces them with the real ones.
func standInAnswers(prompt string) (answers map[string]string) {
	for _, name := range spec.AnswersIn(prompt) {
		if answers == nil {
			answers = map[string]string{}
		}
		answers[name] = "an answer"
	}
	return answers
}

// A finish says how an agent's work ended. Its other fields are valid once known is closed.
type finish struct {
	known  chan struct{}
	status supervisor.Status
	// why is empty if the agent finished well. Otherwise it is a clause that follows "which".
	why string
	// err means that belay stopped waiting, so that nothing is known.
	err error
}

// A launcher makes the changes that start agents, each when its turn comes.
type launcher struct {
	*Reconciler

	// following ends when no agent is waited for any longer.
	following context.Context
	giveUp    context.CancelCauseFunc
	followers sync.WaitGroup
	// unended counts the agents of Until that have not been seen to end.
	unended atomic.Int32
}

// A teammateError is why a team that stops at its first failure starts no more agents.
type teammateError struct{ name string }

func (e teammateError) Error() string { return "its teammate " + e.name + " failed" }

// errTeamDone is why no more agents start once those of Until have ended.
var errTeamDone = errors.New("the team was done before it could start")

func (r *Reconciler) start(ctx context.Context, changes []*Change, tied bool) {
	s := &launcher{Reconciler: r}
	s.following, s.giveUp = context.WithCancelCause(ctx)
	for _, c := range changes {
		if slices.Contains(r.Until, c.Name) {
			s.unended.Add(1)
		}
	}
	inParallel(changes, startsAfter, func(c *Change, before []*Change) {
		if !c.startsRun() || s.admit(ctx, c, before) {
			r.apply(ctx, c, tied)
		}
		r.report(c)
		s.follow(c)
		s.followGoal(c)
	})
	s.giveUp(nil)
	s.followers.Wait()
}

// admit waits for the agents that c needs, and reports whether it may start. If not, c says why.
// before holds the changes that had to be made first.
func (s *launcher) admit(ctx context.Context, c *Change, before []*Change) bool {
	for _, earlier := range before {
		if earlier.Err != nil && !slices.Contains(c.agent.Needs, earlier.Name) {
			c.Err = fmt.Errorf("it comes after %s, which is not up", earlier.Name)
			c.Skipped = earlier.Skipped
			return false
		}
	}
	if len(c.agent.Needs) == 0 {
		return true
	}
	needed := slices.DeleteFunc(before, func(other *Change) bool { return !slices.Contains(c.agent.Needs, other.Name) })
	for _, need := range needed {
		<-need.finish.known
		if need.finish.why != "" {
			c.skip(fmt.Errorf("it needs %s, which %s", need.Name, need.finish.why))
			return false
		}
		c.Err = cmp.Or(c.Err, need.finish.err)
	}
	c.Err = cmp.Or(c.Err, context.Cause(s.following))
	if _, teammate := errors.AsType[teammateError](c.Err); teammate || errors.Is(c.Err, errTeamDone) {
		c.skip(c.Err)
	}
	if c.Err == nil {
		c.Err = takeAnswers(ctx, c, needed)
	}
	if c.Err == nil {
		c.Err = replan(ctx, c)
	}
	return c.Err == nil
}

func (c *Change) skip(why error) {
	c.Skipped = true
	c.Err = fmt.Errorf("skipped: %w", why)
}

// takeAnswers gives c the answers that its prompt uses, as plain text.
func takeAnswers(ctx context.Context, c *Change, needed []*Change) error {
	c.agent.Answers = map[string]string{}
	for _, need := range needed {
		if !slices.Contains(spec.AnswersIn(c.agent.Prompt), need.Name) {
			continue
		}
		st := need.finish.status
		result, err := need.client.TurnResult(ctx, launch.TargetOf(st), st.Turn.Latest())
		switch {
		case err != nil:
			return fmt.Errorf("cannot read the answer of %s: %w", need.Name, err)
		case result.AnswerCut:
			return fmt.Errorf("cannot use the answer of %s: it is over %d bytes", need.Name, run.MaxTurnText)
		case result.Answer != nil:
			c.agent.Answers[need.Name] = strings.TrimSpace(scrub.Text(*result.Answer))
		}
		if c.agent.Answers[need.Name] == "" {
			return fmt.Errorf("cannot fill in {needs.%s.answer}: %[1]s gave no answer", need.Name)
		}
	}
	return nil
}

// replan plans a start again, since other agents have worked on the files. Consent covers only what was first planned.
func replan(ctx context.Context, c *Change) error {
	now, err := c.client.Survey(ctx)
	if err != nil {
		return err
	}
	plan, err := c.client.Plan(ctx, c.agent.Spec, now)
	if err != nil {
		return err
	}
	if len(plan.Wider) > 0 && !slices.Equal(plan.Wider, c.Wider) {
		return spec.ErrWider(c.Name, plan.Wider)
	}
	c.Plan = plan
	return nil
}

// follow starts to wait for an agent's work to end, if another needs it, or if its failure is to hold back all others.
func (s *launcher) follow(c *Change) {
	needed := slices.ContainsFunc(s.Agents, func(a Agent) bool { return slices.Contains(a.Needs, c.Name) })
	if !needed && (!s.FailFast || !s.staged()) {
		return
	}
	c.finish = &finish{known: make(chan struct{})}
	s.followers.Go(func() {
		f := c.finish
		defer close(f.known)
		switch {
		case c.Skipped:
			f.why = "was skipped"
			return
		case c.Err != nil && (c.Status == nil || !c.Status.Judge().Bad()):
			f.why = "is not up"
		default:
			f.status, f.err = awaitWork(s.following, c, needed)
			if f.err == nil {
				f.why = whyUnfinished(f.status)
			}
		}
		if f.why != "" && s.FailFast {
			s.giveUp(teammateError{c.Name})
		}
	})
}

// staged reports whether any agent waits for the work of another.
func (s *launcher) staged() bool {
	return slices.ContainsFunc(s.Agents, func(a Agent) bool { return len(a.Needs) > 0 })
}

// followGoal starts to wait for an agent of Until. The last of them to end ends all other waits.
func (s *launcher) followGoal(c *Change) {
	if c.Err != nil || !slices.Contains(s.Until, c.Name) || !s.staged() {
		return
	}
	s.followers.Go(func() {
		st, err := awaitStatus(s.following, c, func(st supervisor.Status) bool { return !live(st) })
		// With FailFast, follow ends the waits after a failure, and names it.
		if err == nil && (!s.FailFast || !failed(st)) && s.unended.Add(-1) == 0 {
			s.giveUp(errTeamDone)
		}
	})
}

// awaitWork returns when an agent has failed for good. If it is needed, it also returns when it has finished its work:
// when it has exited, or has closed a turn that was more than its briefing.
func awaitWork(ctx context.Context, c *Change, needed bool) (supervisor.Status, error) {
	return awaitStatus(ctx, c, func(st supervisor.Status) bool {
		return failed(st) || needed && (!live(st) || !busy(st) && hasWorked(st))
	})
}

func awaitStatus(ctx context.Context, c *Change, reached func(supervisor.Status) bool) (supervisor.Status, error) {
	for o, err := range c.client.Changes(ctx) {
		i := slices.IndexFunc(o.Agents, func(st supervisor.Status) bool { return st.Name == c.Name })
		if i < 0 {
			return supervisor.Status{}, cmp.Or(context.Cause(ctx), err, fmt.Errorf("%s has been removed", c.Name))
		}
		if st := o.Agents[i]; reached(st) {
			return st, nil
		}
	}
	return supervisor.Status{}, cmp.Or(context.Cause(ctx), errors.New("belay was shut down"))
}

func hasWorked(st supervisor.Status) bool { return st.Turn != nil && !st.Turn.Briefing }

// whyUnfinished is empty for an agent that has finished well.
func whyUnfinished(st supervisor.Status) string {
	switch j := st.Judge(); {
	case j.Bad():
		return "did not finish well: " + cmp.Or(j.Why, fmt.Sprintf("it ended (%s, code %d)", st.EndReason, j.ExitCode))
	case j.Outcome != run.Done || !st.Finished() && !hasWorked(st):
		return "was stopped before it had done any work"
	}
	return ""
}
