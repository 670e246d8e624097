package local

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/belay/belay/internal/base/fspath"
	"github.com/belay/belay/internal/model/api"
	"github.com/belay/belay/internal/model/lifecycle"
	"github.com/belay/belay/internal/model/run"
	"github.com/belay/belay/internal/store/runlog"
	"github.com/belay/belay/internal/store/statedir"
)

// closePatience is how long a result waits for a turn that is about to be closed.
const closePatience = 3 * time.Second

// Result implements service.Evidence.
func (s *Service) Result(ctx context.Context, q api.TurnQuery) (run.TurnResult, error) {
	// Asking the supervisor also makes sure that a run whose keeper has died is finished.
	overview, err := s.Status(ctx, api.Target{Name: q.Name})
	if err != nil {
		return run.TurnResult{}, err
	}
	if q.Name == "" {
		return run.TurnResult{}, api.ErrNotFound.Errorf("a result needs the name of an agent")
	}
	st := overview.Agents[0]
	q.Generation = cmp.Or(q.Generation, st.Generation)
	if q.Generation == 0 {
		return q.Pick([]run.TurnResult{resultWithoutRun(st)})
	}
	if q.Generation == st.Generation && cmp.Or(q.Turn, st.Turn.Latest()) == st.Turn.Latest() {
		s.awaitClose(ctx, st)
	}
	dir := s.dir.Agent(q.Name).Run(q.Generation)
	if q.Turn > 0 {
		dir = runlog.RunOfTurn(dir, q.Turn)
		q.Generation = dir.Generation()
	}
	if !fspath.MayExist(string(dir)) {
		return run.TurnResult{}, api.ErrNotFound.Errorf("generation %d of %s is not kept", q.Generation, q.Name)
	}
	return s.ResultIn(ctx, dir, q)
}

// ResultIn is Result for a caller that has found the run.
func (s *Service) ResultIn(ctx context.Context, dir statedir.Run, q api.TurnQuery) (run.TurnResult, error) {
	results, err := runlog.Results(dir)
	if err != nil {
		return run.TurnResult{}, fmt.Errorf("cannot read the turns of %s: %w", q.Name, err)
	}
	result, err := q.Pick(results)
	if err == nil && result.Changes != nil && result.Work.Brought() && result.Work.Tree != result.Changes.Head {
		result.Changes = s.changesOfWork(ctx, dir, result, results)
	}
	return result, err
}

// resultWithoutRun is the result of an item of the queue that has not started.
func resultWithoutRun(st run.Status) run.TurnResult {
	result := run.TurnResult{Name: st.Name, Outcome: run.Unknown, Why: "it is starting"}
	if st.State == lifecycle.Queued {
		result.Why = "it is queued: " + st.WaitsFor
	}
	result.TakeOutcome(st)
	return result
}

// awaitClose waits a little if the agent is idle and its turn is not closed, since its answer is about to be recorded.
func (s *Service) awaitClose(ctx context.Context, st run.Status) {
	if st.State != lifecycle.Idle || st.HasFinished(st.Turn.Latest()) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, closePatience)
	defer cancel()
	_, _ = s.Wait(ctx, api.WaitParams{Target: targetOf(st), Turn: st.Turn.Latest()}) // or the result says it is open
}
