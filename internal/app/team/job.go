package team

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/internal/app/exit"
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
	// Outcomes has the agents that caused the job to fail.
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
	if err := j.Team.Up(ctx, plan, true); err != nil || ctx.Err() != nil {
		return exit.Refused(cmp.Or(context.Cause(ctx), err))
	}
	var first error
	for _, change := range plan {
		switch {
		case change.Err == nil:
		case change.Status != nil:
			first = cmp.Or(first, j.blame(ctx, *change.Status, change.Err))
		default:
			j.Outcomes = append(j.Outcomes, exit.Outcome(change.Name, change.Err, nil))
		}
	}
	if j.Outcomes != nil {
		return cmp.Or(first, exit.Refused(errors.New("the team did not come up")))
	}
	culprit, err := j.Team.Watch(ctx, j.Goal)
	if culprit == nil {
		return err
	}
	return j.blame(ctx, *culprit, nil)
}

// stop ends the team. The record of each agent that it cuts short says why.
func (j *Job) stop(ctx context.Context, result error) {
	const grace = lifecycle.DefaultGrace
	switch {
	case j.Outcomes != nil:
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
	j.Outcomes = append(j.Outcomes, exit.Outcome(st.Name, failure, failure.Quoted))
	return failure
}
