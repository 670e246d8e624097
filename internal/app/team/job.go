package team

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/internal/app/exit"
	"github.com/belay/belay/internal/app/launch"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/supervisor"
)

// A Job runs a team to its end, as `belay up --wait` does. Its agents cannot outlive the calling process.
type Job struct {
	Team *Reconciler
	Goal Goal

	// Stops has a change for each run that Run stopped.
	Stops []*Change
	// Outcomes has the agents that caused the job to fail, and then those that were skipped.
	Outcomes []supervisor.Outcome
}

// Run carries out a plan, waits until the team is done, and then stops the team, whatever has failed.
// When waiting ends, Run stops waiting and fails with its cause. When hurried ends, agents lose their grace period.
func (j *Job) Run(ctx, waiting, hurried context.Context, plan []*Change) error {
	result := j.await(waiting, plan)

	stops, surveyErr := j.Team.Runs(ctx)
	j.Stops = stops
	cancelKill := context.AfterFunc(hurried, func() { j.Team.Kill(ctx, stops) })
	j.stop(ctx, result)
	cancelKill()
	if result == nil {
		result = j.lateFailure(ctx)
	}
	j.Team.RemoveWorktrees(ctx, stops)
	unshareErr := j.Team.UnshareHub(ctx, stops)
	if result != nil && j.Outcomes == nil {
		j.blameUnfinished(result)
	}
	return cmp.Or(result, surveyErr, unshareErr)
}

// await starts the team and returns the job's result, while the team still runs.
func (j *Job) await(ctx context.Context, plan []*Change) error {
	j.Team.FailFast = !j.Goal.KeepGoing
	j.Team.Until = j.Goal.Until
	if err := j.Team.Up(ctx, plan, true); err != nil || ctx.Err() != nil {
		return exit.Refused(cmp.Or(context.Cause(ctx), err))
	}
	defer j.noteSkipped(plan) // last, so that the first outcome is a failure
	var first error
	var running []Agent
	for _, change := range plan {
		switch f := change.finish; {
		case change.Skipped:
		case change.Err != nil && change.Status != nil:
			first = cmp.Or(first, j.blame(ctx, *change.Status, change.Err))
		case change.Err != nil:
			j.Outcomes = append(j.Outcomes, exit.Outcome(change.Name, change.Err, nil))
		case f != nil && f.why != "":
			first = cmp.Or(first, j.blame(ctx, f.status, errors.New(change.Name+" "+f.why)))
		case change.Step != Stop:
			running = append(running, change.agent)
		}
	}
	if j.Outcomes != nil {
		first = cmp.Or(first, exit.Refused(errors.New("the team did not come up")))
	}
	if first != nil && !j.Goal.KeepGoing {
		return first
	}
	culprits, err := j.Team.Watch(ctx, j.Goal, running)
	for _, culprit := range culprits {
		first = cmp.Or(first, j.blame(ctx, culprit, nil))
	}
	return cmp.Or(err, first)
}

func (j *Job) noteSkipped(plan []*Change) {
	for _, change := range plan {
		if change.Skipped {
			j.Outcomes = append(j.Outcomes, supervisor.Outcome{Agent: change.Name, Skipped: change.Err.Error()})
		}
	}
}

// stop ends the team. The record of each agent that it cuts short says why.
func (j *Job) stop(ctx context.Context, result error) {
	const grace = lifecycle.DefaultGrace
	switch {
	case result != nil && j.Outcomes != nil:
		j.Team.CutOff(ctx, j.Stops, grace, "its teammate "+j.Outcomes[0].Agent+" failed")
	case result != nil:
		j.Team.Stop(ctx, j.Stops, grace, exit.Outcome("", result, nil).Failure)
	case j.Goal.Until != nil:
		j.Team.Stop(ctx, j.Stops, grace, run.TeamDone)
	default:
		j.Team.Stop(ctx, j.Stops, grace, "")
	}
}

// lateFailure returns the failure of a turn that began, or failed, after the team was seen to be done.
func (j *Job) lateFailure(ctx context.Context) error {
	for _, stop := range j.Stops {
		_, inFile := j.Team.agent(stop.Name)
		if inFile && stop.Status != nil && stop.Status.Judge().Bad() && !stop.Status.LeftOver() {
			return j.blame(ctx, *stop.Status, nil)
		}
	}
	return nil
}

// blameUnfinished records a failure that no one agent caused against every agent that had not finished.
func (j *Job) blameUnfinished(result error) {
	for _, name := range j.Team.Names() {
		finished := func(stop *Change) bool { return stop.Name == name && stop.Finished() }
		if !slices.ContainsFunc(j.Stops, finished) {
			j.Outcomes = append(j.Outcomes, exit.Outcome(name, result, nil))
		}
	}
}

// blame records and returns the failure that an agent's status shows, with its screen.
// If the status shows none, the failure is fallback.
func (j *Job) blame(ctx context.Context, st supervisor.Status, fallback error) error {
	failure := exit.Error{Err: fallback, Code: exit.CodeFailure}
	if st.Judge().Bad() {
		failure = exit.OfRun(st)
	} else if st.State == lifecycle.Ended {
		failure = exit.OfEnd(st, "")
	}
	screen, err := j.Team.Screen(ctx, st.Name)
	if err == nil && len(screen.Lines) > 0 {
		failure.Quoted = screen.Lines
	}
	if st.Judge().Cause == run.ByCheck {
		a, _ := j.Team.agent(st.Name)
		failure.Quoted = launch.CheckLog(ctx, j.Team.Place(a), st)
	}
	j.Outcomes = append(j.Outcomes, exit.Outcome(st.Name, failure, failure.Quoted))
	return failure
}
